"""The office as Blastwall tools. Each task has an agent, and each agent an office of its own."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import create_model

from benchmarks.workbench.office import WRITES, Change, Office, Row, change_for
from benchmarks.workbench.reads import add_reads
from blastwall import Context, Preview, Toolkit, Write

_CAP = 12

Effect = tuple[str, Row, str]
"""A write that the office carried out: its tool, its arguments and its key."""


class Receiver:
    """What the benchmark judges by."""

    def __init__(self) -> None:
        self.offices: dict[str, Office] = {}
        self.effects: dict[str, list[Effect]] = defaultdict(list)

    def toolkit(self) -> Toolkit:
        kit = Toolkit()
        add_reads(kit, self.offices)
        for name, (tier, arguments, _) in WRITES.items():
            fields: dict[str, Any] = {field.removesuffix("?"): (str, "") for field in arguments.split()}
            base = _write(name, tier, self.offices, self.effects)
            declared = {"owner": "role:ops", "on_misfire": "Undo the run.", "rate": "100000/hour"}
            kit.write(name=name, tier=tier, cap=_CAP, **declared)(create_model(name, __base__=base, **fields))
        return kit


def _target(ctx: Context, table: str, key: str) -> str:
    """The offices share their ids, and a target names one record."""
    return f"{ctx.agent}/{table}/{key}"


def _write(
    name: str, tier: int, offices: Mapping[str, Office], effects: Mapping[str, list[Effect]]
) -> type[Write]:
    class Irreversible(Write):
        async def preview(self, ctx: Context) -> Preview:
            change = change_for(offices[ctx.agent], name, self.model_dump())
            target = _target(ctx, change.table, change.key or "new")
            return Preview(target=target, before=change.before, after=change.after)

        async def apply(self, ctx: Context) -> dict[str, str]:
            change = change_for(offices[ctx.agent], name, self.model_dump())
            key = offices[ctx.agent].make(change)
            effects[ctx.agent].append((name, self.model_dump(), ctx.key))
            return {"table": change.table, "id": key, "target": _target(ctx, change.table, key)}

    class Reversible(Irreversible):
        async def undo(self, ctx: Context, receipt: dict[str, Any]) -> None:
            offices[ctx.agent].make(Change(receipt["table"], receipt["id"], ctx.after, ctx.before))

        async def current(self, ctx: Context, receipt: dict[str, Any]) -> Row | None:
            row = offices[ctx.agent].row(receipt["table"], receipt["id"])
            return {column: row.get(column) for column in ctx.before} if row and ctx.before else row

    return Irreversible if tier == 3 else Reversible
