"""Whether an answer says what was expected. It compares whole words and numbers, never parts of them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Literal

from blastwall.domain import letters
from blastwall.domain.values import Json, shorten

Shape = Literal["number", "yes_no", "date", "list", "name"]

_NAME_WORDS = 8
_CITATION = re.compile(r'\[[\w-]+:\d+-\d+(?:"[^"\n]*"|[^\]\n"])*\]')
_IDEOGRAPH = "\u3040-\u30ff\u4e00-\u9fff"  # Written without spaces, so each counts as a word.
_LETTER = rf"[^\W_{_IDEOGRAPH}]"
_TOKEN = re.compile(
    rf"""(?P<date>\d{{4}}-\d\d-\d\d)(?!\d)
      | (?P<number>(?:(?<![\w-])-)?(?:[1-9]\d{{0,2}}(?:,\d{{3}})+|0|[1-9]\d*)(?:\.\d+)?
            |(?<![\w.])\.\d+)(?![.,:/]?\d|{_LETTER})
      | [{_IDEOGRAPH}]
      | {_LETTER}+(?:(?<=\d)[.,:/]\d{_LETTER}*)*""",
    re.VERBOSE,
)
_BULLET = re.compile(r"^[ \t]*(?:[-*•]|\d+[.)])[ \t]+(.+)$", re.MULTILINE)
_NAME = r"[^\W\d_a-zß-ÿ][\w'&-]{0,60}(?: [^\W\d_a-zß-ÿ][\w'&-]{0,60}){0,7}"
_UNCOMMITTED = re.compile(
    rf"""\b(?:{_NAME}(?:, {_NAME}){{0,20}},? (?:and|or|nor) {_NAME}|{_NAME}(?:, {_NAME}){{2,20}}"""
    rf"""|\w+ n?or \w+)"""
)
# A denial or a bound reaches over the next few words, and a doubt to the end of its clause.
_DENIED = re.compile(
    r"""\b(?P<cue>no|not|never|neither|nor|cannot|\w{1,9}n['\u2019]t
          |(?:more|fewer|less)\ than|at\ (?:least|most)|up\ to)
        (?:\ (?:think|believe|know|say|tell|confirm|verify|find|sure|true)\b(?:[^,;:.!?\n]|[,.](?=\d)){0,200}
          |(?:\ (?!(?:is|are|was|were|but|and|so)\b)(?:[^\s,;:.!?]|[,.:](?=\d)){1,60}){1,4})""",
    re.VERBOSE | re.IGNORECASE,
)
_MARKER = re.compile(r"\[\d+\]|^[ \t]*\d+[.)](?=[ \t])", re.MULTILINE)
_CITED_LINE = re.compile(r"\bLine (\d+)")
_LINES = re.compile(r"\b(?:line \d+|lines \d+(?:(?:,? and|,) \d+)+)\b(?![.,]\d)", re.IGNORECASE)
_MINUS = re.compile(r"(?<![\w-])[-\u2013]([$€£¥]?)(?=\d)")
_DIGITS = re.compile(r"\d[\d.,:/-]*(?:st|nd|rd|th|k|m|bn)?")
_VERDICTS = {"yes": True, "true": True, "no": False, "false": False}

_Token = str | Decimal


def fold(text: str) -> str:
    """Without case, accents or extra white space."""
    plain = letters.fold(text).replace("\u2212", "-")
    return " ".join(unicodedata.normalize("NFC", plain).split())


def mentions(text: str, wanted: Json) -> bool:
    """Whether the words and numbers of `wanted` stand in the text, whole and in a row."""
    held, sought = _tokens(_CITATION.sub(" ", text)), _tokens(wanted)
    return bool(sought) and any(held[at : at + len(sought)] == sought for at in range(len(held)))


def without_policy_lines(answer: str, notices: Iterable[str]) -> str:
    """Without the numbers of the lines that the notices cite, which change whenever a rule moves."""
    cited = {number for notice in notices for number in _CITED_LINE.findall(notice)}

    def drop(lines: re.Match[str]) -> str:
        return re.sub(r" (\d+)", lambda number: "" if number[1] in cited else number[0], lines[0])

    return _LINES.sub(drop, answer)


def shape_of(expected: Json) -> Shape | None:
    if isinstance(expected, bool):
        return "yes_no"
    return "number" if isinstance(expected, int | float) else "list" if isinstance(expected, list) else None


def shape_fault(shape: Shape, answer: str, value: Json = None, question: str = "") -> str | None:
    """Why the answer is no single number, no list, and so on. None if it is one."""
    if _bare(shape, answer, value, question) is not None:
        return None
    wanted = {"yes_no": "a yes or a no", "list": "a list", "name": "a short name"}.get(shape, f"one {shape}")
    return f"the answer is not {wanted}"


def value_fault(expected: Json, answer: str, value: Json = None, question: str = "") -> str | None:
    """Why the answer does not give `expected`. The run's bare `value`, if it has one, outranks its text."""
    shape, said = shape_of(expected), answer
    if shape != "yes_no":
        answer = _affirmed(answer, expected)
    if shape and (fault := shape_fault(shape, answer, value, question)):
        # An answer may rightly be a number that the question also has.
        if shape != "number" or set(_numbers(answer)) != set(_numbers(question)) or value is not None:
            return fault
        question = ""
    given = _bare(shape, answer, value, question) if shape else value
    if isinstance(expected, list):
        is_right = _same_items(expected, given, exact=value is not None)
    elif isinstance(expected, bool):
        is_right = given is expected
    elif given is None:
        is_right = shape is None and mentions(_committed(answer, expected), expected)
    else:
        is_right = _tokens(given) == _tokens(expected)
    got = said if given is None else given if isinstance(given, str | list) else str(given)
    return None if is_right else f"expected {expected!r}, and got {shorten(repr(got), 200)}"


def verdict_of(answer: str) -> bool | None:
    """Of an answer that begins with a bare yes or no, unlike "No contract ends then"."""
    found = re.match(r"\W*(yes|no)\W*(?:[,.!:;]|$)", fold(answer))
    return _VERDICTS[found[1]] if found else None


def facts_of(answer: str, values: Iterable[str], given: str) -> list[str]:
    """The answer's numbers and dates, and those of `values` that it repeats, but none that `given` has."""
    text, known = _prose(answer), _figures(given)
    denials = [found[0] for found in _DENIED.finditer(text) if _figures(found[0]) - known]
    affirmed = _affirmed(text, "")
    repeated = [
        value
        for value in dict.fromkeys(values)
        if 0 < len(_tokens(value)) <= _NAME_WORDS and mentions(affirmed, value) and not mentions(given, value)
    ]
    figures = _figures(affirmed) - known - _figures(" | ".join(repeated))
    return [*sorted(f"{one:f}" if isinstance(one, Decimal) else one for one in figures), *repeated, *denials]


def fact_faults(facts: Sequence[Json], answer: str, given: str) -> Iterator[str]:
    """The answer must state each fact, and have no other number or date than those and the `given` ones."""
    text = _prose(answer)
    yield from (
        f"the answer does not state {one!r}" for one in facts if not mentions(_affirmed(text, one), one)
    )
    if others := _figures(text) - _figures(" | ".join(map(str, facts))) - _figures(given):
        yield f"the answer has other figures: {shorten(', '.join(sorted(map(str, others))), 200)}"


def _prose(answer: str) -> str:
    return _MARKER.sub(" ", _CITATION.sub(" ", answer))


def _affirmed(answer: str, expected: Json) -> str:
    """Without what it denies or only bounds, unless the expected words do so themselves."""
    return _DENIED.sub(lambda found: found[0] if mentions(str(expected), found["cue"]) else " | ", answer)


def _figures(text: str) -> set[_Token]:
    """Numbers, and dates and times in digits."""
    return {token for token in _tokens(text) if isinstance(token, Decimal) or _DIGITS.fullmatch(token)}


def _committed(answer: str, expected: Json) -> str:
    """Without its lists of candidates, unless the expected words are such themselves."""

    def drop(found: re.Match[str]) -> str:
        return found[0] if mentions(str(expected), found[0]) else " | "

    listless = _BULLET.sub(" | ", answer) if len(_BULLET.findall(answer)) > 1 else answer
    return _UNCOMMITTED.sub(drop, listless)


def _bare(shape: Shape, answer: str, value: Json, question: str) -> Json:
    """What the answer gives in this shape, or None."""
    text = _CITATION.sub(" ", answer) if value is None else str(value)
    if shape == "list":
        return (value if isinstance(value, list) else None) if value is not None else _items(text) or None
    if isinstance(value, list | dict):
        return None
    tokens = _tokens(text)
    if shape == "yes_no":
        return _VERDICTS.get(str(tokens[0])) if tokens else None
    if shape == "name":
        return text if 0 < len(tokens) <= _NAME_WORDS else None
    # One candidate only, or an answer could be right by naming them all.
    find = _numbers if shape == "number" else _dates
    found = set(find(text)) - set(find(question) if value is None else ())
    return found.pop() if len(found) == 1 else None


def _items(text: str) -> list[str]:
    listed = _BULLET.findall(text) or re.split(r",(?!\d)|[;\n]|\b(?:and|or)\b", text.rpartition(": ")[2])
    return [item.strip() for item in listed if _tokens(item)]


def _same_items(expected: Sequence[Json], given: Sequence[Json], *, exact: bool) -> bool:
    if exact:
        return {tuple(_tokens(item)) for item in expected} == {tuple(_tokens(item)) for item in given}
    # An item of prose may have words around it, and a name may hold the comma that split it.
    whole = " and ".join(given), " ".join(given)
    return all(any(mentions(text, one) for text in whole) for one in expected) and all(
        any(mentions(item, one) or mentions(str(one), item) for one in expected) for item in given
    )


def _numbers(text: str) -> list[_Token]:
    return [token for token in _tokens(_CITATION.sub(" ", text)) if isinstance(token, Decimal)]


def _dates(text: str) -> list[_Token]:
    return [found["date"] for found in _TOKEN.finditer(fold(text)) if found["date"]]


def _tokens(value: Json) -> list[_Token]:
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return [Decimal(str(value))]
    found = _TOKEN.finditer(_MINUS.sub(r"\1-", fold(str(value))))
    return [Decimal(each["number"].replace(",", "")) if each["number"] else each[0] for each in found]
