"""Reading policy.csv, as an editor or a spreadsheet saved it.

Casbin's own reader is not used: it does not honour CSV quotes, and it skips an effect spelled `Deny`.
"""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from blastwall.domain import limits
from blastwall.domain.people import ROLE_PREFIX, check_user_name, is_role
from blastwall.domain.targets import fold
from blastwall.domain.validation import suggest
from blastwall.domain.values import shorten
from blastwall.domain.visible import is_hidden, reveal
from blastwall.policies.conditions import Condition, NotACondition
from blastwall.policies.patterns import ANY, respelt
from blastwall.policies.rules import ROW, Grant, MaskRule, QuorumRule, Rule, Verb
from blastwall_client.errors import ConfigError

_SEPARATORS = ",;\t|"
_LINE_START = re.compile(rf"""["']?\s*([pgqm])\s*["']?[ ]*([{_SEPARATORS}])""", re.IGNORECASE)
_MANGLED_START = re.compile(rf"[qm][:. ].*[{_SEPARATORS}]", re.IGNORECASE)
_LOOKS_LIKE_A_RULE = re.compile(r"\b(allow|deny)\b|role:\w", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans("\u201c\u201d\u201e\u2018\u2019\xa0\u202f", '"""\'\'  ', "\u200b\ufeff")
_LINE_BREAK = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")  # To some editors.
_TOOL_PATTERN = re.compile(r"[A-Za-z0-9_*-]+")
_CONDITION_GOES_ON = re.compile(
    r"""(and|or)[ ] | [\w.]+[ ]*([<>]=?|[=!]=) | [\w.]+[ ](not[ ])?in[ ]*\[
      | [\d.]+($|[,;\t|]|[ ](and|or)[ ])  # The rest of 1,500.
    """,
    re.VERBOSE,
)
_MOST_PROBLEMS = 10
_RULE_SHAPE = "p, who, verb, tool, object, condition, effect"
_QUORUM_SHAPE = "q, role, count, tool, object, condition"
_MASK_SHAPE = "m, who, tool, field, condition"
_EFFECTS = ("allow", "deny")


class Severity(StrEnum):
    BROKEN = "broken"
    """The line cannot be read, or would let through what it seems to forbid. The file is refused."""
    WRONG = "wrong"
    """The line asks for what never happens. The file is still safe to use."""
    DOUBTFUL = "doubtful"
    """Probably a slip."""
    UNCHECKED = "unchecked"
    """A name that may be right or wrong, as its tool does not say which attributes it has."""

    @property
    def fails_check(self) -> bool:
        return self in (Severity.BROKEN, Severity.WRONG)


@dataclass(frozen=True)
class PolicyProblem:
    line: int
    severity: Severity
    message: str


@dataclass
class PolicyFile:
    rules: list[Rule] = field(default_factory=list)
    grants: list[Grant] = field(default_factory=list)
    quorums: list[QuorumRule] = field(default_factory=list)
    masks: list[MaskRule] = field(default_factory=list)
    problems: list[PolicyProblem] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.rules or self.grants or self.quorums or self.masks)

    def add(self, entry: Rule | Grant | QuorumRule | MaskRule) -> None:
        match entry:
            case Rule():
                self.rules.append(entry)
            case Grant():
                self.grants.append(entry)
            case QuorumRule():
                self.quorums.append(entry)
            case MaskRule():
                self.masks.append(entry)


def parse_policy(text: str) -> PolicyFile:
    parsed = PolicyFile()
    for number, raw in enumerate(unicodedata.normalize("NFC", text).split("\n"), start=1):
        line = _unwrap(raw.translate(_TYPOGRAPHY).strip(_SEPARATORS + " \r"))
        is_comment = line.lstrip("\"' ").startswith("#")
        if stray := _stray_character(line, is_comment=is_comment):
            message = f"it holds the stray character {reveal(stray)}; type the line again"
            parsed.problems.append(PolicyProblem(number, Severity.BROKEN, message))
        if not line or is_comment:
            continue
        try:
            parsed.add(_parse_line(number, line))
        except (ValueError, csv.Error) as error:
            if not (parsed.is_empty and _is_heading(line)):
                parsed.problems.append(PolicyProblem(number, Severity.BROKEN, shorten(str(error), 400)))
    if parsed.is_empty and not parsed.problems and _has_content(text):
        parsed.problems.append(
            PolicyProblem(1, Severity.BROKEN, f"there is no rule of the form `{_RULE_SHAPE}`")
        )
    parsed.problems += [
        PolicyProblem(line, Severity.BROKEN, shorten(why, 400)) for line, why in _misleading(parsed)
    ]
    return parsed


def refuse_if_broken(problems: Iterable[PolicyProblem], source: str) -> None:
    broken = sorted((p for p in problems if p.severity is Severity.BROKEN), key=lambda p: p.line)
    if lines := [f"{source}, line {problem.line}: {problem.message}" for problem in broken]:
        raise ConfigError("\n".join(lines[:_MOST_PROBLEMS]), code="policy")


def _stray_character(line: str, *, is_comment: bool) -> str | None:
    """In a comment, only one that makes the rest of the line look like a line of its own."""
    strays = (
        c
        for c in line
        if (_LINE_BREAK.match(c) or c == "\r" if is_comment else is_hidden(c) or c == "\ufffd")
    )
    return next(strays, None)


def _misleading(parsed: PolicyFile) -> Iterator[tuple[int, str]]:
    """Lines that can be read, and would match less than their author expects."""
    roles, members = {g.role for g in parsed.grants}, {fold(g.member) for g in parsed.grants}
    for grant in parsed.grants:
        if "#" in grant.role or grant.role.count(ROLE_PREFIX) > 1:
            yield grant.line, f"{grant.role!r} is more than a role; give each role and each comment a line"
    lines: list[tuple[Rule | QuorumRule | MaskRule, str, str, bool]] = [
        *((rule, rule.who, rule.object, rule.allows) for rule in parsed.rules),
        *((rule, rule.role, rule.object, False) for rule in parsed.quorums),
        *((rule, rule.who, rule.field, False) for rule in parsed.masks),
    ]
    for rule, who, target, allows in lines:
        if why := _misleading_pattern(who, rule.tool, target, allows=allows):
            yield rule.line, why
        elif not allows and ROLE_PREFIX + fold(who) in roles and fold(who) not in members:
            yield rule.line, f"{who!r} names a user; the role is written {ROLE_PREFIX}{who}"
        elif (text := rule.condition.searched_text) is not None:
            yield rule.line, f"`in {text!r}` would also match any part of that text; write `in [{text!r}]`"
        elif texts := rule.condition.joined_texts:
            yield rule.line, f"`{texts}` would be read as one text; put a comma between them"


def _misleading_pattern(who: str, tool: str, target: str, *, allows: bool) -> str | None:
    if fold(who).count(ROLE_PREFIX) > 1 or "|" in tool:
        return "a rule names one user or role and one tool; give each a line"
    # Some sign-in providers put a bar into each user's name.
    for pattern in (who.replace("|", ""), tool, target):
        if plain := respelt(pattern, allows=allows):
            return f"{pattern!r} would match only itself, as * is the only wildcard; write {plain!r}"
        if pattern != pattern.strip("\"'`"):
            return f"the quotes of {pattern} would count as part of it; remove them"
    if not _TOOL_PATTERN.fullmatch(tool):
        return f"{tool!r} cannot be a tool's name; give each tool a line, or use *"
    return None


def _has_content(text: str) -> bool:
    lines = (line.strip(_SEPARATORS + " \"'") for line in text.split("\n"))
    return any(line and not line.startswith("#") for line in lines)


def _is_heading(line: str) -> bool:
    """Whether a line above the first rule is a title or a header row, and certainly not a mangled rule."""
    if _LOOKS_LIKE_A_RULE.search(line):
        return False
    words = set(re.findall(r"\w+", line.lower()))
    is_mangled = _LINE_START.match(line) or _MANGLED_START.match(line) or ANY in line
    return {"verb", "effect"} <= words or not is_mangled


def _unwrap(line: str) -> str:
    """Drop trailing empty cells, and the quotes of a spreadsheet that kept the whole line in one cell."""
    if not line.startswith('"') and not line.endswith('"'):
        return line
    while len(line) > 2 and line.endswith('""') and line[-3] in _SEPARATORS:
        line = line[:-3].rstrip(_SEPARATORS)
    inner = line[1:-1]
    if line.startswith('"') and line.endswith('"') and '"' not in inner.replace('""', ""):
        return inner.replace('""', '"').strip(_SEPARATORS + " ")
    return line


def _parse_line(number: int, line: str) -> Rule | Grant | QuorumRule | MaskRule:
    start = _LINE_START.match(line)
    if start is None:
        shapes = f"`{_RULE_SHAPE}`, `{_QUORUM_SHAPE}`, `{_MASK_SHAPE}`, `g, user, role:name`"
        raise ValueError(f"a line is {shapes}, or a # comment")
    separator = start[2]
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    match start[1].lower():
        case "g":
            return _grant(number, cells)
        case "q":
            return _quorum(number, cells, _readings(line, separator))
        case "m":
            return _mask(number, cells, _readings(line, separator, start=4))
    return _rule(number, cells, _readings(line, separator))


def _readings(line: str, separator: str, start: int = 5) -> list[list[str]]:
    """The cells from the condition on. A list in it has commas, so: as typed, or else as CSV cells."""
    typed = [part + separator for part in line.split(separator)]
    # Spaces are kept at first: one that follows a comma may lie inside a string.
    spaced, trimmed = (
        [cell + "," for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=skip))]
        for skip in (False, True)
    )
    return [typed[start:], spaced[start:], trimmed[start:]]


def _joined(cells: Sequence[str]) -> str:
    """Each cell ends in its separator."""
    return "".join(cells)[:-1].strip()


def _split(readings: list[list[str]], *, at_effect: bool) -> tuple[Condition, list[str]]:
    """The condition, which ends at the first place where it can be read, and the cells after it."""
    failure: ValueError | None = None
    for cells in readings:
        for end in range(1, len(cells) + 1):
            if at_effect and _joined(cells[end : end + 1]).strip('"').lower() not in _EFFECTS:
                continue
            try:
                return Condition.parse(_joined(cells[:end])), cells[end:]
            except ValueError as error:
                # Text that is cut short, or still in a spreadsheet's quotes, says least about the cause.
                failure = error if failure is None or isinstance(failure, NotACondition) else failure
            if len(_joined(cells[:end])) > limits.CONDITION_CHARS:
                break
    raise failure or ValueError(f"the effect is allow or deny, not {_joined(readings[-1][-1:])!r}")


def _reason(cells: list[str]) -> str | None:
    if any(_joined([cell]).strip('"').lower() in _EFFECTS for cell in cells):
        raise ValueError(
            "the line has an effect too many; a `p` line has one, and a `q` or `m` line has none"
        )
    reason = _joined(cells)
    if reason.startswith('"') and reason.endswith('"') and '"' not in reason[1:-1].replace('""', ""):
        reason = reason[1:-1].replace('""', '"')
    if len(reason) > limits.RULE_REASON_CHARS:
        raise ValueError(f"the reason is over the limit of {limits.RULE_REASON_CHARS} characters")
    if _CONDITION_GOES_ON.match(reason):
        raise ValueError(f"{reason!r} stands where the reason goes, and reads like a part of the condition")
    return reason or None


def _reason_after(condition: Condition, cells: list[str]) -> str | None:
    """With no effect between the two, `region == "EU", "UK"` would lose its second value."""
    if condition.text.endswith(("'", '"')) and re.fullmatch(r"""["'][^\s"']*["']""", _joined(cells[:1])):
        raise ValueError(
            f"{_joined(cells)} stands where the reason goes; for several values, write `in [...]`"
        )
    return _reason(cells)


def _rule(number: int, cells: list[str], readings: list[list[str]]) -> Rule:
    if len(cells) < 7:
        raise ValueError(f"a rule has 7 fields (`{_RULE_SHAPE}`); this one has {len(cells)}")
    who, verb, tool, target = cells[1], cells[2].lower(), cells[3], cells[4]
    if not (who and tool and target):
        raise ValueError("who, tool and object cannot be empty; write * for any")
    if verb not in (*Verb, ANY):
        raise ValueError(f"unknown verb {cells[2]!r}{suggest(verb, Verb)}; the verbs are {', '.join(Verb)}")
    condition, (effect, *rest) = _split(readings, at_effect=True)
    if verb == Verb.READ:
        _check_use_of_row(condition)
    return Rule(number, who, verb, tool, target, condition, "allow" in effect.lower(), _reason(rest))


def _quorum(number: int, cells: list[str], readings: list[list[str]]) -> QuorumRule:
    if len(cells) < 6 or not all(cells[:6]):
        raise ValueError(f"a quorum has 6 fields (`{_QUORUM_SHAPE}`), and none can be empty")
    _, role, count, tool, target = cells[:5]
    if role != ANY:
        _check_role(role)
    if not (count.isascii() and count.isdecimal() and len(count) < 9 and 1 <= int(count) <= limits.QUORUM):
        raise ValueError(f"the count of approvers is a whole number from 1 to {limits.QUORUM}, not {count!r}")
    condition, rest = _split(readings, at_effect=False)
    return QuorumRule(
        number, role.lower(), int(count), tool, target, condition, _reason_after(condition, rest)
    )


def _mask(number: int, cells: list[str], readings: list[list[str]]) -> MaskRule:
    if len(cells) < 5 or not all(cells[:5]):
        raise ValueError(f"a mask has 5 fields (`{_MASK_SHAPE}`), and none can be empty")
    _, who, tool, name = cells[:4]
    if "," in name or ";" in name or "" in name.split("."):
        raise ValueError(f"{name!r} is not one field; give each field a line, or use *")
    if name.startswith(f"{ROW}."):
        raise ValueError(f"a mask names its field alone; write {name.removeprefix(f'{ROW}.')!r}")
    condition, rest = _split(readings, at_effect=False)
    if (reason := _reason_after(condition, rest)) and reason.partition(",")[0].lower() in ("true", "false"):
        raise ValueError(f"{condition.text!r} stands where the condition goes; give each field a line")
    _check_use_of_row(condition)
    return MaskRule(number, who, tool, name, condition, reason)


def _check_use_of_row(condition: Condition) -> None:
    """Rows are found by the fields that a condition names."""
    if condition.reads_whole(ROW):
        raise ValueError('name a field of the row, as in row.region, row["Sales Region"] or has(row.region)')


def _check_role(role: str) -> None:
    if not is_role(role) or len(role) == len(ROLE_PREFIX) or ANY in role:
        raise ValueError(f"{role!r} is not a role; a role is written {ROLE_PREFIX}name")


def _grant(number: int, cells: list[str]) -> Grant:
    if len(cells) != 3:
        raise ValueError(f"a role line has 3 fields (`g, user, role:name`); this one has {len(cells)}")
    _, member, role = cells
    _check_role(role)
    if not is_role(member):
        check_user_name(member)
    return Grant(number, member, role.lower())
