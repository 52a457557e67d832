"""A write as a person saw it, which its digest names, and how it differs from that now."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from blastwall.domain.values import Json, JsonObject, canonical, shorten
from blastwall.domain.verdicts import Proposal
from blastwall.ledger import runs, search
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.runs.showing import show_action
from blastwall_client.errors import Stale
from blastwall_client.views import Action

_VALUE_CHARS, _MOST_FIELDS = 120, 5


@dataclass(frozen=True)
class Comparison:
    action: Action
    has_changed: bool
    can_be_decided: bool
    seen: JsonObject
    """The values that differ, as they were. Empty if the digest names no version of the write."""
    now: JsonObject


async def compare(caller: Caller, digests: Mapping[str, str]) -> list[Comparison]:
    """For each of these writes that the caller may see, in the order given."""

    def find(tx: Transaction) -> list[Comparison]:
        access, rows = Access(caller, tx), runs.actions_by_id(tx, list(digests))
        tx.preload(row.proposal for row in rows.values())
        return [
            Comparison(
                show_action(access, row),
                not is_present(access, row, digest),
                row.can_be_decided(tx.now),
                *_differing(access, row, digest),
            )
            for action_id, digest in digests.items()
            if (row := rows.get(action_id)) and access.sees_action(row)
        ]

    return await caller.ledger.transact(find)


async def args_seen(caller: Caller, action_id: str, digest: str) -> JsonObject | None:
    def find(tx: Transaction) -> JsonObject | None:
        access = Access(caller, tx)
        seen = named_by(access, access.action(action_id), digest)
        return seen.args if seen else None

    return await caller.ledger.transact(find)


def is_present(access: Access, action: ActionRow, digest: str | None) -> bool:
    return digest in (None, action.digest) or digest == access.tx.keyed_digest(action.digest)


def named_by(access: Access, action: ActionRow, digest: str) -> Proposal | None:
    tx = access.tx
    if is_present(access, action, digest):
        return runs.proposal_of(tx, action)
    stored = every_version(tx, action)
    return next((each for each in stored if digest in (each.digest, tx.keyed_digest(each.digest))), None)


def every_version(tx: Transaction, action: ActionRow) -> list[Proposal]:
    """Each is in the trace, with the event that made it."""
    contents = [content for event in search.events_about(tx, action) for content in event.contents]
    tx.preload(contents)
    return [Proposal(**each) for each in map(tx.read_content, contents) if {"tier", "args"} <= each.keys()]


def changed_since(access: Access, action: ActionRow, digest: str) -> Stale:
    """It quotes values as this caller may see them, so it must not go into the trace."""
    seen, now = _differing(access, action, digest)
    parts = [f"{name} was {spelled(seen, name)} and is now {spelled(now, name)}" for name in seen | now]
    more = [f"and {len(parts) - _MOST_FIELDS} more"] * (len(parts) > _MOST_FIELDS)
    how = f" ({'; '.join(parts[:_MOST_FIELDS] + more)})" if parts else ""
    return Stale(f"the write has changed since you saw it{how}; look at it again", code="stale_digest")


def spelled(record: JsonObject, name: str) -> str:
    return (
        shorten(json.dumps(record[name], ensure_ascii=False), _VALUE_CHARS) if name in record else "not given"
    )


def _differing(access: Access, action: ActionRow, digest: str) -> tuple[JsonObject, JsonObject]:
    seen = named_by(access, action, digest)
    if seen is None:
        return {}, {}
    was, now = (_shown(access, action, each) for each in (seen, runs.proposal_of(access.tx, action)))
    same = {name for name in was.keys() & now.keys() if canonical(was[name]) == canonical(now[name])}
    return {k: v for k, v in was.items() if k not in same}, {k: v for k, v in now.items() if k not in same}


def _shown(access: Access, action: ActionRow, proposal: Proposal) -> JsonObject:
    """All that a digest binds, in one record."""
    before: Json = access.masked(action, proposal.before) or {}
    after: Json = access.masked(action, proposal.after) or {}
    return (
        proposal.args
        | {"the record": proposal.target, "the tier": proposal.tier}
        | {f"the record's {name}": value for name, value in before.items()}
        | {f"the new {name}": value for name, value in after.items() if proposal.args.get(name) != value}
    )
