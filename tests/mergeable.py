"""A receiver whose records have several fields, and a mergeable tool that updates them."""

from blastwall import Conflict, Preview, Toolkit, Write
from blastwall.testing import call
from tests.receiver import DECLARED
from tests.world import POLICY

CRM_POLICY = POLICY + "p, role:sales, use, set_fields, *, owner == user, allow\n"
OLD = {"stage": "lead", "region": "north", "owner": "ana"}


def set_fields(number, **fields):
    return call("set_fields", number=number, fields=fields)


class Crm:
    def __init__(self):
        self.records, self.undone, self.kit = {}, [], Toolkit()
        self.before_undo = self.after_apply = lambda: None
        records, crm = self.records, self

        @self.kit.write(tier=2, cap=20, rate="999/hour", mergeable=True, **DECLARED)
        class SetFields(Write):
            number: int
            fields: dict[str, str]

            def preview(self, ctx):
                attributes = {"owner": records[self.number]["owner"]}
                before = self.current(ctx, {})
                return Preview(
                    target=f"deal/{self.number}", attributes=attributes, before=before, after=self.fields
                )

            def apply(self, ctx):
                records[self.number] |= self.fields
                crm.after_apply()

            def current(self, ctx, receipt):
                return {name: records[self.number][name] for name in self.fields}

            def undo(self, ctx, receipt):
                crm.before_undo()
                ctx.check_as_seen(self.current(ctx, receipt))
                if not (ctx.force or ctx.after.items() <= records[self.number].items()):
                    raise Conflict
                records[self.number] |= ctx.before
                crm.undone.append((self.number, ctx.before))

    def add(self, count):
        numbers = range(len(self.records) + 1, len(self.records) + count + 1)
        self.records |= {number: dict(OLD) for number in numbers}
        return list(numbers)

    def read(self, *numbers):
        return [(self.records[number]["stage"], self.records[number]["region"]) for number in numbers]
