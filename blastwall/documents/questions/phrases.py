"""A question cut into phrases, each with all that it could mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from blastwall.documents.fields import FieldType
from blastwall.documents.queries import Description, Mention
from blastwall.documents.questions import english
from blastwall.documents.questions.english import (
    GENERIC,
    SAME_VALUE,
    SMALL,
    SYNONYMS,
    Kind,
    Sense,
    is_light,
    root,
)
from blastwall.documents.questions.literals import UNIT, Literal, literals_at
from blastwall.documents.questions.schema import Place, Schema, name_words
from blastwall.documents.spelling import WORD, is_typo, stem, words_of

_TOKEN = re.compile(rf"[<>!=]=|[<>=≤≥,;$€£¥]|(?<![\w.])[-.](?=\d)|\d+(?={UNIT})|{WORD.pattern}")
_QUOTED = re.compile("[\"\u201c]([^\"\u201d]+)[\"\u201d]|(?<!\\w)['\u2018]([^'\u2019]+)['\u2019](?!\\w)")
_HYPHENATED = re.compile(r"(?:-\w+|[.,/]\d+)+")
_COMPARED = re.compile(r" +(?:than\b|[$€£]?\d|\w+ \d{4})")
_LONGEST_PHRASE = 5
_PREFIXES = ("un", "non", "in")
LOOSE = 10
"""The rank from which a field was named by a synonym."""


@dataclass(eq=False)
class Phrase:
    start: int
    end: int
    text: str = ""
    kind: Kind = "unknown"
    lead: tuple[str, ...] = ()
    """The small words before it."""
    proper: bool = False
    """It has a capital, in a question where few words do."""
    stranded: bool = False
    """The question ends with it and a preposition, as in "who is it assigned to"."""
    sense: Sense | None = None
    collection: str | None = None
    places: dict[Place, int] = field(default_factory=dict)
    """The fields that it may name, each with a rank: 0 if it is the whole name."""
    mentions: list[Mention] = field(default_factory=list)
    literals: list[Literal] = field(default_factory=list)
    op: str = ""
    about: str = ""
    negated: bool = False
    """By itself, as "unpaid" is."""
    light: bool = False
    """It may be left over."""
    label: "Phrase | None" = None
    """Of a value or a bound: the phrase that says which field it is for."""
    used: bool = False

    @property
    def words(self) -> list[str]:
        return words_of(self.text)

    @property
    def is_plural(self) -> bool:
        last = "".join(self.words[-1:])
        plain = last.endswith("s") and not last.endswith(("ss", "us", "sis")) and not self.is_possessive
        return plain or last in ("people", "staff", "women", "men")

    @property
    def by_name(self) -> bool:
        """Whether its collection is called by its own name, perhaps mistyped, and not by a synonym."""
        typed = "".join(self.words[-1:])
        return any(
            stem(typed) == stem(word) or is_typo(typed, word) for word in name_words(self.collection or "")
        )

    @property
    def is_possessive(self) -> bool:
        return self.text.lower().endswith(("'s", "\u2019s"))


class Doubt(Exception):
    """Some words of the question cannot be turned into a query."""

    def __init__(self, message: str, *phrases: Phrase) -> None:
        """Each {} in the message is for the words of one phrase; text from elsewhere goes through `safe`."""
        self.message = message.format(*(f'"{phrase.text}"' for phrase in phrases))
        super().__init__(self.message)


def safe(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


@dataclass(frozen=True)
class _Token:
    word: str
    start: int
    end: int


def cut(question: str, description: Description, schema: Schema) -> list[Phrase]:
    """From left to right, the longest phrase that means anything."""
    return _Cutter(question, description, schema).phrases()


class _Cutter:
    def __init__(self, question: str, description: Description, schema: Schema) -> None:
        self._question, self._description, self._schema = question, description, schema
        self._tokens = [
            _Token("".join(words_of(match[0])) or match[0], *match.span())
            for match in _TOKEN.finditer(question.replace("_", " "))
        ]
        self._quotes = {match.start() + 1: match.end() - 1 for match in _QUOTED.finditer(question)}
        self._names = {name: name_words(name) for name in schema.collections}
        self._known = {
            root(word) for words in (*schema.words.values(), *self._names.values()) for word in words
        }
        self._stored = {
            word for each in description.mentions if each.match == "exact" for word in words_of(each.text)
        }

    def phrases(self) -> list[Phrase]:
        phrases: list[Phrase] = []
        shouted = not any(word.islower() for word in self._question.split())
        for at, token in enumerate(self._tokens):
            if phrases and token.start < phrases[-1].end:
                continue
            phrase = self._longest(at)
            phrase.text = self._question[phrase.start : phrase.end]
            phrase.proper = bool(phrases) and phrase.text[0].isupper() and phrase.text != "I" and not shouted
            phrases.append(phrase)
        return phrases

    def _longest(self, at: int) -> Phrase:
        token = self._tokens[at]
        mentions = [each for each in self._description.mentions if each.start == token.start]
        if end := self._quotes.get(token.start):
            within = [each for each in mentions if _end(each) == end and each.whole and each.match == "exact"]
            parts = [each for each in mentions if _end(each) == end]
            return Phrase(token.start, end, kind="value" if within else "text", mentions=within or parts)
        found: dict[int, Phrase] = {}

        def ending(end: int) -> Phrase:
            return found.setdefault(end, Phrase(token.start, end))

        for end, sense in self._senses(at):
            ending(end).sense = sense
        for end, literal in literals_at(self._question, token.start, self._description.today):
            ending(end).literals = [literal]
        for end, name in self._collections(at):
            ending(end).collection = name
        for end, place, rank in self._fields(at, token.word):
            ending(end).places[place] = rank
        for mention in filter(self._is_likely, mentions):
            ending(_end(mention)).mentions.append(mention)
        if not found and token.word not in SMALL:
            return self._opposite(at)
        phrase = ending(max(found, default=token.end))
        if phrase.end == token.end and not phrase.mentions:
            phrase.mentions = list(self._values(token.word, token))
        phrase.light = phrase.end == token.end and is_light(token.word)
        return phrase

    def _opposite(self, at: int) -> Phrase:
        """Such as "unpaid", where the collection knows only "paid"."""
        token = self._tokens[at]
        phrase = Phrase(token.start, token.end, light=is_light(token.word))
        phrase.mentions = list(self._values(token.word, token))
        if phrase.mentions:
            return phrase
        rests = [token.word.removeprefix(each) for each in _PREFIXES if token.word.startswith(each)]
        for word in [*(rest for rest in rests if len(rest) > 3), f"un{token.word}"]:
            fields = [each for each in self._fields(at, word) if each[2] < LOOSE]
            values = list(self._values(word, token))
            if fields or values:
                phrase.end = max((end for end, _, _ in fields), default=token.end)
                phrase.places = {place: rank for end, place, rank in fields if end == phrase.end}
                phrase.mentions, phrase.negated = values, True
                return phrase
        if rest := _HYPHENATED.match(self._question, token.end):
            phrase.end, phrase.light = rest.end(), False
        return phrase

    def _values(self, word: str, token: _Token) -> Iterator[Mention]:
        """Among the fields with few values, by the forms of a word that `describe` does not know."""
        if word in SMALL or word in _KEYWORDS - SAME_VALUE.keys():
            return
        text = self._question[token.start : token.end]
        words = [word, *SAME_VALUE.get(word, "").split()]
        for (collection, name), spec in self._schema.fields.items():
            if values := [v for v in spec.values if v.lower() in words or _is_form(v.lower(), word)]:
                place = {"collection": collection, "field": name}
                yield Mention(text=text, start=token.start, values=values, match="form", **place)

    def _is_likely(self, mention: Mention) -> bool:
        """Among many stored values, some will resemble any word of a question."""
        if mention.whole and mention.match == "exact":
            return True
        if not mention.whole and _HYPHENATED.match(self._question, _end(mention)):
            return False
        if mention.match != "typo" and mention.start and mention.text[0].isupper():
            return True
        words = words_of(mention.text)
        if mention.whole and mention.match == "form":
            return not all(word in SMALL or word in english.PHRASES for word in words)
        return not all(self._is_known(word) or word.isdigit() for word in words)

    def _is_known(self, word: str) -> bool:
        return word in SMALL or word in _KEYWORDS or is_light(word) or root(word) in self._known

    def _senses(self, at: int) -> Iterator[tuple[int, Sense]]:
        words = []
        for token in self._tokens[at : at + _LONGEST_PHRASE]:
            word = token.word
            if len(word) > 4 and not (self._is_known(word) or word in self._stored):
                word = next((known for known in _OFTEN_MISTYPED if is_typo(word, known)), word)
            words.append(word)
            sense = english.PHRASES.get(" ".join(words))
            if sense and not (sense.kind == "or_more" and _COMPARED.match(self._question, token.end)):
                yield token.end, sense

    def _collections(self, at: int) -> Iterator[tuple[int, str]]:
        token = self._tokens[at]
        alike, named = [], False
        for name, words in self._names.items():
            tokens = self._tokens[at : at + len(words)]
            if words and len(tokens) == len(words) and all(map(self._is_noun, tokens, words)):
                named = True
                yield tokens[-1].end, name
            elif words and (
                self._is_noun(token, words[-1]) or root(words[-1]) in SYNONYMS.get(root(token.word), ())
            ):
                alike.append(name)
        if len(alike) == 1 and not named and not token.word.endswith("ed"):
            yield token.end, alike[0]

    def _is_noun(self, token: _Token, word: str) -> bool:
        if stem(token.word) == stem(word):
            return (
                token.word == word
                or not token.word.endswith(("ed", "ing", "ion", "ive"))
                or word.startswith(token.word)
            )
        return self._is_slip(token.word, word) or self._is_slip(token.word, word.removesuffix("s"))

    def _is_slip(self, typed: str, word: str) -> bool:
        return is_typo(typed, word) and not self._is_known(typed) and typed not in self._stored

    def _fields(self, at: int, first: str) -> Iterator[tuple[int, Place, int]]:
        """A field may be named by some of its words, in any order."""
        for place, words in self._schema.words.items():
            if first in ("no", "number", "count", "total") and words[:1] != [first]:
                continue  # "No invoices" is not about invoice_no.
            left, end, loose = list(words), 0, False
            for index, token in enumerate(self._tokens[at : at + len(words) + 2]):
                typed = token.word if index else first
                word = next((w for w in left if root(w) == root(typed) or self._is_slip(typed, w)), None)
                if word is None and (not index or self._schema.type_of(place) is FieldType.FLAG):
                    word = next((w for w in left if root(w) in SYNONYMS.get(root(typed), ())), None)
                    loose = loose or word is not None
                if word is not None:
                    left.remove(word)
                    end = end if typed in SMALL else token.end
                if (word is None and typed not in ("of", "on", "is", "are")) or not end:
                    break
            if end:
                unsaid = [
                    word for word in left if word not in GENERIC and stem(word) != stem(place.collection)
                ]
                # "Liability" does not stand for "uncapped liability".
                essence = next((word for word in words if word not in GENERIC), None)
                if not (self._schema.type_of(place) is FieldType.FLAG and essence in unsaid):
                    yield end, place, 2 * len(unsaid) + bool(left) + LOOSE * loose


def _is_form(value: str, word: str) -> bool:
    """Of a verb that stemming misses, as "won" is of "win"."""
    return value in english.IRREGULAR and root(value) == root(word)


def _end(mention: Mention) -> int:
    return mention.start + len(mention.text)


_KEYWORDS = frozenset(word for phrase in english.PHRASES for word in phrase.split())
_OFTEN_MISTYPED = [
    "which",
    "average",
    "before",
    "after",
    "between",
    "highest",
    "lowest",
    "largest",
    "smallest",
    "without",
    "number",
    "cheapest",
    "expensive",
    "earliest",
    "maximum",
    "minimum",
    "total",
]
