"""Runs that name a data subject only in passing: a read listed them among others, and nothing came of it."""

import re
from collections.abc import Collection, Sequence

from sqlalchemy import select

from blastwall.domain.people import SYSTEM
from blastwall.domain.subjects import Subject
from blastwall.domain.values import Json
from blastwall.ledger import runs, search
from blastwall.ledger.audit import erasing
from blastwall.ledger.rows import Content, EventRow, RunRow
from blastwall.ledger.tables import events
from blastwall.ledger.transaction import Transaction

_OF_WRITE = {"args", "target", "before", "after"}
_OF_REMARK = {"note", "reasons"}


def is_in_passing(
    tx: Transaction, subject: Subject, run: RunRow, named: Collection[Content], sampling: Collection[str]
) -> bool:
    """`named` are the run's contents that name the subject. The `sampling` tools list values of fields."""
    tools = {step.outcome: step.tool for step in runs.reads_of(tx, run.id, None)}
    if not all(content in tools for content in named) or not _payload_of(tx, run).isdisjoint(named):
        return False
    if run.continued_as:  # Its successor may act on what it read.
        return False
    theirs: set[str] = set()
    for content in (each for each in named if tools[each] not in sampling):
        result = tx.read_content(content).get("result")
        if not (others := _other_records(subject, result)):
            return False
        common = _folded(_words(others))
        theirs |= {word for word in _words(result) if word.casefold() not in common}
    # What stays may have the subject's name or phone number, and none of the identifiers that were given.
    task = _folded(_words([tx.read_content(content) for content in (run.request, *_payload_of(tx, run))]))
    # A status such as "won" may be theirs alone by chance, and is then no sign where the task asks for it.
    signs = {word for word in theirs if not (word.islower() and word.casefold() in task)}
    return _folded(signs).isdisjoint(task | _folded(_words(_said_in_writes(tx, run))))


def all_but_task_and_writes(tx: Transaction, run: RunRow) -> Sequence[Content]:
    """The planner's words go with the reads, since they may tell of the subject without naming them."""
    kept: set[Content | None] = {content for event in _write_events(tx, run) for content in event.contents}
    for action in runs.actions_of(tx, run.id):
        kept |= {action.proposal, action.verdict, action.note, action.outcome}
    kept |= {told.message for told in search.notifications_of(tx, run.id) if told.action_id}
    kept -= {step.call for step in runs.steps_of(tx, run.id)}  # A call has the planner's reason.
    kept |= {run.request, *_payload_of(tx, run)}
    return [content for content in erasing.all_of(tx, run) if content not in kept]


def _write_events(tx: Transaction, run: RunRow) -> list[EventRow]:
    return tx.rows(EventRow, select(events).where(events.c.chain == run.id, events.c.data.has_key("action")))


def _said_in_writes(tx: Transaction, run: RunRow) -> list[Json]:
    """Every version of each write, and people's notes on them."""
    wanted: dict[Content, set[str]] = {action.proposal: _OF_WRITE for action in runs.actions_of(tx, run.id)}
    for event in _write_events(tx, run):
        wanted |= dict.fromkeys(
            event.contents, _OF_WRITE if event.actor == SYSTEM else _OF_WRITE | _OF_REMARK
        )
    tx.preload(wanted)
    return [tx.read_content(content).get(key) for content, keys in wanted.items() for key in keys]


def _payload_of(tx: Transaction, run: RunRow) -> set[Content | None]:
    """A trigger's payload is stored as the first read, and is a part of the task."""
    first = runs.steps_of(tx, run.id)[:1] if "trigger" in run.terms else []
    return {content for step in first for content in (step.call, step.outcome)}


def _other_records(subject: Subject, value: Json) -> list[Json]:
    """Those that are listed beside one which names the subject."""
    if not isinstance(value, dict | list) or not subject.is_in(value):
        return []
    if isinstance(value, dict):
        return [other for item in value.values() for other in _other_records(subject, item)]
    others = [item for item in value if isinstance(item, dict | list) and not subject.is_in(item)]
    return others or [other for item in value for other in _other_records(subject, item)]


def _words(value: Json) -> set[str]:
    """Of its values, without the names of fields."""
    if isinstance(value, dict | list):
        return set[str]().union(*map(_words, value.values() if isinstance(value, dict) else value))
    if isinstance(value, bool):
        return {str(value).lower()}
    return set() if value is None else set(re.findall(r"\w+", str(value)))


def _folded(words: set[str]) -> set[str]:
    return {word.casefold() for word in words}
