"""Choosing among an API's operations, by options or at a terminal."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import typer

from blastwall.connectors.openapi.drafts import Draft
from blastwall.domain.validation import suggest
from blastwall.domain.values import shorten
from blastwall.policies.patterns import matches
from blastwall_client.errors import InvalidInput

_SHOWN_AT_ONCE = 60
_NUMBERS = re.compile(r"(\d{1,6})(?:-(\d{1,6}))?")
_HELP = (
    "Pick by number or id (3 7-9), drop with a minus (-8), or type words to search. An empty line ends it."
)


@dataclass(frozen=True)
class Picks:
    operations: Sequence[str]
    tags: Sequence[str]
    everything: bool

    def __bool__(self) -> bool:
        return bool(self.operations or self.tags or self.everything)

    def among(self, drafts: Sequence[Draft]) -> list[Draft]:
        for pattern in self.operations:
            if not any(_is_named(draft, pattern) for draft in drafts):
                hint = suggest(pattern, (name for draft in drafts for name in _names(draft)))
                raise InvalidInput(f"--operation: none is called {pattern!r}{hint}. --list shows them")
        tags = {tag.lower() for draft in drafts for tag in draft.operation.tags}
        for tag in (tag for tag in self.tags if tag.lower() not in tags):
            raise InvalidInput(f"--tag: {tag!r} is not one of: {', '.join(sorted(tags)) or '(none)'}")
        wanted = {tag.lower() for tag in self.tags}
        return [
            draft
            for draft in drafts
            if self.everything
            or any(_is_named(draft, pattern) for pattern in self.operations)
            or any(tag.lower() in wanted for tag in draft.operation.tags)
        ]

    def names_exactly(self, draft: Draft) -> bool:
        return any("*" not in pattern and _is_named(draft, pattern) for pattern in self.operations)


def show(drafts: Sequence[Draft], every: Sequence[Draft]) -> None:
    numbers = {draft.name: number for number, draft in enumerate(every, start=1)}
    for draft in drafts:
        operation = draft.operation
        typer.echo(f"{numbers[draft.name]:>4}  {draft.kind:<12}  {operation.label}  {operation.id}".rstrip())
        if said := draft.unsupported or shorten(operation.summary, 90):
            typer.echo(f"{'':20}{said}")


def ask(drafts: Sequence[Draft]) -> list[Draft]:
    if len(drafts) <= _SHOWN_AT_ONCE:
        show(drafts, drafts)
    else:
        tags = Counter(tag for draft in drafts for tag in draft.operation.tags)
        counts = ", ".join(f"{tag} ({count})" for tag, count in tags.most_common(_SHOWN_AT_ONCE))
        typer.echo(f"There are {len(drafts)} operations. {f'Tags: {counts}.' if counts else ''}")
    typer.echo(_HELP)
    picked: set[str] = set()
    while words := typer.prompt(f"{len(picked)} picked", "", show_default=False).replace(",", " ").split():
        meant = [_meant(drafts, word.removeprefix("-")) for word in words]
        if not all(meant):
            _search(drafts, words)
            continue
        for word, named in zip(words, meant, strict=True):
            usable = {draft.name for draft in named if not draft.unsupported}
            picked = picked - usable if word.startswith("-") else picked | usable
        show([draft for draft in drafts if draft.name in picked], drafts)
        for draft in (draft for named in meant for draft in named if draft.unsupported):
            typer.echo(f"Not picked: {draft.operation.label}, as {draft.unsupported}.")
    return [draft for draft in drafts if draft.name in picked]


def _meant(drafts: Sequence[Draft], word: str) -> Sequence[Draft]:
    if numbers := _NUMBERS.fullmatch(word):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        return drafts[first - 1 : last] if first >= 1 and last <= len(drafts) else []
    return [draft for draft in drafts if _is_named(draft, word)]


def _search(drafts: Sequence[Draft], words: Sequence[str]) -> None:
    def text(draft: Draft) -> str:
        return " ".join([*_names(draft), draft.operation.summary, *draft.operation.tags]).lower()

    found = [draft for draft in drafts if all(word.lower() in text(draft) for word in words)]
    show(found[:_SHOWN_AT_ONCE], drafts)
    if not found:
        typer.echo(f"Nothing matches. The numbers go from 1 to {len(drafts)}.")
    elif len(found) > _SHOWN_AT_ONCE:
        typer.echo(f"{len(found) - _SHOWN_AT_ONCE} more match. Add a word, such as a method.")


def _names(draft: Draft) -> list[str]:
    return [name for name in (draft.operation.id, draft.operation.label, draft.name) if name]


def _is_named(draft: Draft, pattern: str) -> bool:
    """Only a pattern with a space is about methods and paths, so that `get*` is not every GET."""
    names = [draft.operation.label] if " " in pattern else [draft.operation.id, draft.name]
    return any(matches(pattern, name) for name in names if name)
