"""Past halts, changes of standing, and versions of the policy."""

import re
from difflib import SequenceMatcher

from blastwall.domain.audit import ChangeFilter, ControlChange
from blastwall.domain.people import SYSTEM
from blastwall.domain.values import JsonObject
from blastwall.ledger import controls, search
from blastwall.ledger.controls import ALL_TOOLS
from blastwall.ledger.rows import EventRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.rights import may_oversee
from blastwall.service.access.caller import Caller
from blastwall_client.errors import Forbidden
from blastwall_client.views import Page

_KINDS = {
    "halts": ["halted", "resumed"],
    "standing": ["promoted", "supervised"],
    "policy": ["policy_published"],
}
_COMPENSATION = re.compile(r"(Undo|Roll-back of) (run_[0-9a-f]+)")
"""The reason that `compensations.listing.supervise` records."""
_TEXTS = {
    "halted": "{by} halted {tool}.",
    "resumed": "{by} lifted the halt of {tool}.",
    "promoted": "{by} promoted {tool} for the agent {agent}, which ended its supervision.",
    "supervised": "{by} put {tool} under supervision for the agent {agent}.",
    "policy_published": "Version {version} of the policy came into force.",
}


async def changes(caller: Caller, chosen: ChangeFilter) -> Page[ControlChange]:
    """Newest first."""

    def find(tx: Transaction) -> Page[ControlChange]:
        if not may_oversee(caller.engine.policy(tx), caller.user):
            raise Forbidden("past halts, promotions and policies take `audit` or `admin` on every tool")
        kinds = [kind for about, each in _KINDS.items() if chosen.about in (None, about) for kind in each]
        tools = [chosen.tool.lower(), ALL_TOOLS] if chosen.tool else None
        found = search.system_events(tx, kinds, tools, chosen, int(chosen.cursor or 0), chosen.limit + 1)
        page = found[: chosen.limit]
        tx.preload(event.contents[0] for event in page)
        cursor = str(page[-1].seq) if len(found) > len(page) else None
        return Page(items=[_show(tx, event) for event in page], next=cursor)

    return await caller.ledger.transact(find)


def _show(tx: Transaction, event: EventRow) -> ControlChange:
    data, said = event.data, tx.read_content(event.contents[0])
    by, tool = None if event.actor == SYSTEM else event.actor, data.get("tool")
    words = data | {"by": by or "Blastwall", "tool": "all writes" if tool == ALL_TOOLS else tool}
    fields: JsonObject = {
        "seq": event.seq,
        "at": event.at,
        "kind": event.kind,
        "by": by,
        "text": _TEXTS[event.kind].format_map(words),
        "why": said.get("reason"),
        "tool": tool,
        "agent": data.get("agent"),
    }
    if event.kind == "supervised" and (cause := _COMPENSATION.fullmatch(said.get("reason") or "")):
        after = f"{words['by']} asked for an undo" if cause[1] == "Undo" else "a run's roll-back"
        text = f"{tool} is under supervision for the agent {data['agent']}, after {after}."
        fields |= {"text": text, "why": None, "run": cause[2]}
    if version := data.get("version"):
        earlier = controls.policy_source(tx, version - 1)[0]
        fields |= {"policy_version": version, **_difference(earlier, said.get("policy", ""))}
    return ControlChange.model_validate(fields)


def _difference(old: str, new: str) -> JsonObject:
    before, after = ([line for line in text.splitlines() if line.strip()] for text in (old, new))
    edits = [edit for edit in SequenceMatcher(None, before, after).get_opcodes() if edit[0] != "equal"]
    return {
        "removed": [line for _, start, end, _, _ in edits for line in before[start:end]],
        "added": [line for *_, start, end in edits for line in after[start:end]],
    }
