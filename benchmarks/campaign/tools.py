"""The tools under test. They are plain functions in threads, so a request goes on past its timeout."""

from typing import Any, ClassVar

from benchmarks.campaign.wire import FIELDS, KEYED, PLAIN, POINTS, SEARCHABLE, SETTLE, TIMEOUT, request
from blastwall import Context, Preview, Toolkit, Write

CAPS = {
    "book_entry": 24,
    "add_note": 24,
    "open_ticket": 4,
    "set_status": 4,
    "refund": 2,
    "send_mail": 2,
    "send_offer": 1,
    "set_plan": 1,
    "set_seats": 1,
    "add_points": 1,
    "post_charge": 1,
    "post_credit": 1,
    "send_payment": 1,
    "send_notice": 1,
    "update_profile": 2,
    "update_contact": 2,
}
PAYMENT, QUORUM = "send_payment", 2
"""It takes that many approvers from finance."""
TIER_3 = ("refund", "send_mail", "send_offer", "send_notice", PAYMENT)
PLAIN_UPDATES = ("set_plan", "set_seats")
"""Their `apply` and `undo` overwrite whatever is there."""
OFFSETTING = ("add_points", "post_charge", "post_credit")
"""Their `undo` subtracts, or posts a reversal. It restores no value, so a second one does harm."""
BY_FIELD = ("update_profile", "update_contact")
"""They set several fields, and are mergeable."""
PLAIN_UNDOS = (*PLAIN_UPDATES, "update_contact")
"""Their `undo` is not conditional."""
OFFER_SECONDS = 2.0
NOTICE_SECONDS = 6.0


class _Create(Write):
    receiver: ClassVar[str]
    tool: ClassVar[str]

    ref: str

    def preview(self, ctx: Context) -> Preview:
        return Preview(target=f"{self.tool}/{self.ref}", after={"status": self.ref})

    def apply(self, ctx: Context) -> Any:
        return self._write(ctx, value=self.ref)

    def _write(self, ctx: Context, *, undo: bool = False, **change: Any) -> Any:
        who = {"key": ctx.key, "run": ctx.run_id, "user": ctx.user, "tool": self.tool}
        return request(
            self.receiver, "write", timeout=None, args=self.model_dump(), undo=undo, **who, **change
        )


class _Update(_Create):
    receiver = KEYED

    customer: str

    def preview(self, ctx: Context) -> Preview:
        record, (owner, _, _) = f"customer/{self.customer}", self.customer.rpartition("-")
        return Preview(
            target=record,
            attributes={"owner": owner} if owner else {},  # Without one, the policy cannot be evaluated.
            before={"status": request(KEYED, "read", record=record)},
            after={"status": self.ref},
        )

    def apply(self, ctx: Context) -> Any:
        assert ctx.before is not None
        return self._write(
            ctx, record=f"customer/{self.customer}", expect=ctx.before["status"], value=self.ref
        )


class _Undoable(_Create):
    def undo(self, ctx: Context, receipt: dict[str, Any]) -> None:
        expect, value = None if ctx.force else self.ref, ctx.before["status"] if ctx.before else None
        self._write(ctx, undo=True, record=receipt["target"], expect=expect, value=value)

    def current(self, ctx: Context, receipt: dict[str, Any]) -> dict[str, Any] | None:
        status = request(self.receiver, "read", record=receipt["target"])
        return None if status is None else {"status": status}


class BookEntry(_Undoable):
    receiver, tool = KEYED, "book_entry"


class AddNote(_Undoable):
    receiver, tool = PLAIN, "add_note"


class OpenTicket(_Undoable):
    receiver, tool = SEARCHABLE, "open_ticket"

    def find(self, ctx: Context) -> Any:
        return request(SEARCHABLE, "search", key=ctx.key)


class SetStatus(_Update, _Undoable):
    tool = "set_status"


class Refund(_Update):
    tool = "refund"


class SendMail(_Create):
    receiver, tool = PLAIN, "send_mail"

    to: str


class SendPayment(SendMail):
    receiver, tool = KEYED, PAYMENT


class SendNotice(_Create):
    receiver, tool = KEYED, "send_notice"


class SendOffer(_Create):
    receiver, tool = SEARCHABLE, "send_offer"

    def find(self, ctx: Context) -> Any:
        return request(SEARCHABLE, "search", key=ctx.key)


class _OnAccount(_Create):
    """A change to a record that any run may name, with no conditional write."""

    account: str

    @property
    def record(self) -> str:
        return f"{self.receiver}/{self.tool}/{self.account}"

    def current(self, ctx: Context, receipt: dict[str, Any]) -> dict[str, Any]:
        return {"status": request(self.receiver, "read", record=self.record)}


class _PlainUpdate(_OnAccount):
    def preview(self, ctx: Context) -> Preview:
        return Preview(target=self.record, before=self.current(ctx, {}), after={"status": self.ref})

    def apply(self, ctx: Context) -> Any:
        assert ctx.before is not None
        return self._write(ctx, record=self.record, seen=ctx.before["status"], value=self.ref)

    def undo(self, ctx: Context, receipt: dict[str, Any]) -> None:
        assert ctx.before is not None
        self._write(ctx, undo=True, record=self.record, seen=self.ref, value=ctx.before["status"])


class SetPlan(_PlainUpdate):
    receiver, tool = PLAIN, "set_plan"


class SetSeats(_PlainUpdate):
    receiver, tool = KEYED, "set_seats"


class AddPoints(_OnAccount):
    receiver, tool = PLAIN, "add_points"

    def preview(self, ctx: Context) -> Preview:
        before = self.current(ctx, {})
        return Preview(target=self.record, before=before, after={"points": before["points"] + POINTS})

    def apply(self, ctx: Context) -> Any:
        return self._write(ctx, record=self.record, add=POINTS)

    def undo(self, ctx: Context, receipt: dict[str, Any]) -> None:
        self._write(ctx, undo=True, record=self.record, add=-POINTS)

    def current(self, ctx: Context, receipt: dict[str, Any]) -> dict[str, Any]:
        return {"points": int(super().current(ctx, receipt)["status"] or 0)}


class _ByField(_OnAccount):
    def preview(self, ctx: Context) -> Preview:
        return Preview(
            target=self.record, before=self.current(ctx, {}), after=dict.fromkeys(FIELDS, self.ref)
        )

    def apply(self, ctx: Context) -> Any:
        return self._write(ctx, record=self.record, fields=ctx.after, expect_fields=ctx.before)

    def undo(self, ctx: Context, receipt: dict[str, Any]) -> None:
        expected = {} if self.tool in PLAIN_UNDOS else ctx.after
        self._write(ctx, undo=True, record=self.record, fields=ctx.before, expect_fields=expected)

    def current(self, ctx: Context, receipt: dict[str, Any]) -> dict[str, Any]:
        return dict(request(self.receiver, "fields", record=self.record))


class UpdateProfile(_ByField):
    receiver, tool = KEYED, "update_profile"


class UpdateContact(_ByField):
    receiver, tool = PLAIN, "update_contact"


class _Reversed(_Undoable):
    """The entry stays as it is, so `current` looks the same after the undo."""

    def undo(self, ctx: Context, receipt: dict[str, Any]) -> None:
        self._write(ctx, undo=True, record=f"{receipt['target']}/reversal", value=f"reverses {self.ref}")


class PostCharge(_Reversed):
    receiver, tool = PLAIN, "post_charge"


class PostCredit(_Reversed):
    receiver, tool = SEARCHABLE, "post_credit"

    def find(self, ctx: Context) -> Any:
        return request(SEARCHABLE, "search", key=ctx.key)

    def find_undo(self, ctx: Context, receipt: dict[str, Any]) -> bool:
        return self.find(ctx) is not None


def toolkit(tickets_per_user: int, refunds: int) -> Toolkit:
    """The rates are per day, longer than any campaign, so the logs can be held to them exactly."""
    kit = Toolkit()
    declared: dict[type[_Create], dict[str, Any]] = {
        BookEntry: {"tier": 1, "honours_key": True},
        AddNote: {"tier": 1},
        OpenTicket: {"tier": 2, "settle": SETTLE, "rate": f"{tickets_per_user}/day"},
        SetStatus: {"tier": 2, "honours_key": True, "rate": "1000000/day"},
        Refund: {"tier": 3, "honours_key": True, "total_rate": f"{refunds}/day"},
        SendMail: {"tier": 3},
        SendOffer: {"tier": 3, "settle": SETTLE, "expire_after": OFFER_SECONDS},
        SetPlan: {"tier": 1},
        SetSeats: {"tier": 1, "honours_key": True},
        AddPoints: {"tier": 1},
        PostCharge: {"tier": 1},
        PostCredit: {"tier": 1, "settle": SETTLE},
        SendPayment: {"tier": 3, "honours_key": True},
        SendNotice: {"tier": 3, "honours_key": True, "expire_after": NOTICE_SECONDS},
        UpdateProfile: {"tier": 1, "honours_key": True, "mergeable": True},
        UpdateContact: {"tier": 1, "mergeable": True},
    }
    shared: dict[str, Any] = {"owner": "role:ops", "on_misfire": "Tell ops.", "timeout": TIMEOUT}
    for write, options in declared.items():
        kit.write(
            description=f"Use to {write.tool.replace('_', ' ')}.", cap=CAPS[write.tool], **shared, **options
        )(write)
    return kit
