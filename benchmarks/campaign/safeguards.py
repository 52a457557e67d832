"""Taking one safeguard out, to show that the harness notices. The product has no such switch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

from benchmarks.campaign.jobs import Twist
from blastwall import Refused
from blastwall.ledger.records import Use
from blastwall.ledger.rows import UndoRow
from blastwall.policies.merging import Split


@dataclass(frozen=True)
class Safeguard:
    promise: str
    """The one that breaks without it."""
    faults: tuple[str, ...]
    """Those that bring it into play."""
    patches: dict[str, Callable[..., Any]]
    """By the name of a function in `blastwall`: what is called instead, with the original first."""
    twists: tuple[Twist, ...] = tuple(Twist)

    def remove(self) -> None:
        for name, instead in self.patches.items():
            _wrap(f"blastwall.{name}", instead)


def _wrap(name: str, instead: Callable[..., Any]) -> None:
    real = resolve_name(name)
    patch(name, lambda *args, **options: instead(real, *args, **options)).start()


_NO_DOUBT: dict[str, Callable[..., Any]] = {
    "activities.delivery._record_error": lambda real, attempt, _, locked: real(attempt, Refused("?"), locked)
}
SAFEGUARDS = {
    "no_blind_resend": Safeguard(
        "duplicate", ("drop_reply",), {"policies.resending.key_is_remembered": lambda *_: True}
    ),
    "settle": Safeguard(
        "duplicate",
        ("drop_reply", "delay_write"),
        {
            "policies.resending.after_miss": lambda real, sent, *rest: real(
                replace(sent, lands_by=None), *rest
            )
        },
    ),
    "doubt": Safeguard("unrecorded", ("drop_reply",), _NO_DOUBT),
    "second_gate": Safeguard(
        "unauthorised",
        (),
        {"activities.send._gate_again": lambda _real, _locked, _judge, _tool, action, *_: action},
    ),
    "digest": Safeguard(
        "unapproved",
        (),
        {"activities.send._check_approval": lambda real, *args, **_: real(*args, changed=False)},
    ),
    "cap": Safeguard("over_limit", (), {"ledger.runs.slots_held": lambda *_: 0}),
    "undo_conflict": Safeguard(
        "overwritten",
        ("edit_under_undo",),
        {
            "compensations.checks.conflict": lambda *_: None,
            "engine.context.StepContext.for_tool": lambda real, *args: replace(real(*args), force=True),
        },
    ),
    "no_blind_undo": Safeguard(
        "doubled_undo",
        ("undo_drop_reply:post_charge", "undo_kill_after_commit:add_points"),
        {
            "policies.resending.after_miss": lambda real, sent, options, *rest: real(
                sent,
                options.model_copy(update={"honours_key": True}) if isinstance(sent, UndoRow) else options,
                *rest,
            )
        },
    ),
    "one_at_a_time": Safeguard(
        "lost_update",
        ("delay_write:set_plan",),
        {
            "ledger.records._use": lambda *_, **__: Use(),
            "engine.engine.names_a_record": lambda *_: False,
        },
    ),
    "quorum_role": Safeguard(
        "short_of_quorum", (), {"policies.quorums.Tally._holds": lambda *_: True}, (Twist.QUORUM,)
    ),
    "merge": Safeguard(
        "lost_edit",
        (),
        {"compensations.examining.split_fields": lambda _real, before, *_: Split(list(before), [])},
        (Twist.MERGE,),
    ),
    "preview": Safeguard(
        "beyond_preview",
        (),
        {
            "compensations.binding._difference": lambda *_: None,
            "service.recovery.undo_selection._leave_out": lambda *_: None,
        },
        (Twist.MERGE,),
    ),
    "agents_doubt": Safeguard("misheard", ("drop_reply",), _NO_DOUBT, (Twist.AGENT,)),
    "outage": Safeguard("dropped", (), {"engine.deferrals.defer": lambda *_, **__: False}, (Twist.AWAY,)),
    "halt": Safeguard(
        "unapproved",
        (),
        {"engine.judging.Judge.is_void": lambda *_: False, "ledger.controls.halt_on": lambda *_: None},
        (Twist.HALT,),
    ),
    "whole_table": Safeguard(
        "unauthorised", (), {"service.approvals.checks._check_all": lambda *_: None}, (Twist.TABLE,)
    ),
}
