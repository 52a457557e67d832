"""Comparisons with a text that can never be so."""

import ast
import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import get_args

from blastwall.domain.planning import BUILTIN_READS
from blastwall.domain.schemas import choices_at, listed_values
from blastwall.domain.validation import suggest
from blastwall.policies.lint.project import Fault, LineInProject
from blastwall.policies.policy_file import Severity
from blastwall.policies.rules import Verb
from blastwall_client.verdicts import Origin

_ORIGINS = (*get_args(Origin.model_fields["kind"].annotation), "none")
_ADDRESS = re.compile(r"[^@*]+@[^@*]+")
_RECIPIENTS = ("to", "cc", "bcc", "recipients")


def literal_faults(line: LineInProject) -> Iterator[Fault]:
    for node in ast.walk(line.rule.condition.tree):
        if isinstance(node, ast.Compare):
            for sign, (left, right) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
                if isinstance(sign, ast.Eq | ast.NotEq):
                    yield from _never_equal(line, left, [right])
                    yield from _never_equal(line, right, [left])
                elif isinstance(sign, ast.In | ast.NotIn):
                    yield from _never_equal(line, left, getattr(right, "elts", []))
                    yield from _never_among(line, left, right)


def _never_equal(line: LineInProject, side: ast.expr, others: list[ast.expr]) -> Iterator[Fault]:
    texts = [text for text in map(_text, others) if text is not None]
    if texts and (possible := _possible(line, side)) is not None:
        for text in (text for text in texts if text not in possible):
            name, hint = ast.unparse(side), suggest(text, possible)
            if name in ("agent", "env") and line.environments:
                yield Severity.DOUBTFUL, f"no {name} {text!r} is known here{hint}"
            else:
                yield Severity.WRONG, f"`{name}` is never {text!r}{hint}"


def _possible(line: LineInProject, side: ast.expr) -> Collection[str] | None:
    """None unless all its values are known."""
    name, *fields = ast.unparse(side).split(".")
    if isinstance(side, ast.Attribute) and side.attr == "tool" and side in line.past_call_fields:
        is_read = line.past_call_fields[side] == "run.reads"
        return [*line.catalog.reads, *BUILTIN_READS] if is_read else [*line.catalog.writes]
    if name not in line.rule.condition.names or not all(map(str.isidentifier, fields)):
        return None
    if name == "agent" and not fields and line.settings:
        return [*line.settings.agents]
    if name == "env" and not fields and line.settings and line.environments:
        return [*line.environments, line.settings.env or ""]
    if name == "origin" and len(fields) == 1 and line.verb != Verb.READ:
        return _ORIGINS
    if name == "args" and fields:
        values = listed_values([each for card in line.cards for each in choices_at(card.schema, fields)])
        # A text also equals a number that it spells.
        if values and all(isinstance(value, str | None) for value in values):
            return [value for value in values if isinstance(value, str)]
    return None


def _never_among(line: LineInProject, item: ast.expr, whole: ast.expr) -> Iterator[Fault]:
    path = ast.unparse(whole)
    if (text := _text(item)) is None:
        return
    if path in ("user.roles", "requester.roles") and (
        fault := line.unheld_role(text, is_wrong_if_misspelt=True)
    ):
        yield fault
    name, *fields = path.split(".")
    choices = (each for card in line.cards for each in choices_at(card.schema, fields))
    if name == "args" and fields and any("array" in each.get("type", ()) for each in choices):
        is_misread = fields[-1] in _RECIPIENTS and "@" in text and not _ADDRESS.fullmatch(text)
        is_domain = fields[-1] in _RECIPIENTS and "." in text and "@" not in text
        if is_misread or is_domain or "*" in text or text.startswith("@"):
            meant = f"any(matches(x, {'*' + text.strip('*') + '*'!r}) for x in {path})"
            why = f"{path} is a list, so `in` looks for a whole item; to look inside each, write {meant}"
            yield Severity.WRONG if is_misread else Severity.DOUBTFUL, why


def _text(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
