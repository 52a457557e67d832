"""A question as one table within a file reads it. Its words may name a row, a column or the title."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from blastwall.documents.fields import FieldType
from blastwall.documents.queries import (
    NAME,
    CollectionSummary,
    Condition,
    Description,
    Measure,
    Mention,
    Query,
)
from blastwall.documents.questions.english import GENERIC, PHRASES, SMALL, SYNONYMS, is_link_verb, root
from blastwall.documents.questions.interpreter import read_collections
from blastwall.documents.questions.literals import MONTHS
from blastwall.documents.questions.outcomes import Understood, Unsure
from blastwall.documents.questions.schema import name_words
from blastwall.documents.spelling import WORD, words_of

_YEAR = re.compile(r"(?:19|20)\d\d")
_FOOTNOTE = re.compile(r"\([a-z\d]\)")
_THE_ASKER = re.compile(r"\b(?:(?:to|by|for) me|(?:do|did|have|am) i)\b", re.IGNORECASE)
_ASKING = SMALL | {"what", "which", "show", "give", "find", "according", "much", "many", "how"}
_ROWS = frozenset(map(root, ("row", "record", "entry", "line")))
_FILE_WORDS = "file sheet spreadsheet workbook table column csv attached attachment uploaded"
_FILE = frozenset(map(root, _FILE_WORDS.split()))
_PEOPLE = SYNONYMS[root("people")]
_COUNTING = ("many", "count", "number")
_MEASURES: dict[str, Measure] = {
    "total": "sum",
    "sum": "sum",
    "many": "sum",
    "much": "sum",
    "average": "average",
}
_MONTHS = frozenset(map(root, MONTHS))
_OPERATORS = frozenset(
    phrase.split()[-1]
    for phrase, sense in PHRASES.items()
    if sense.kind in ("not", "compare", "or", "between")
)
_LEVELS = frozenset(map(root, ("balance", "price", "rate")))
"""A column with one of these words is added up only if the question asks for its total."""
_KEYS = frozenset(["id", "no", "nr", "number", "code"])
_BEFORE_A_NOUN = ("which", "what", "many", "each", "per", "all")
_MOST_NAMED = 20


@dataclass(frozen=True)
class Fit:
    reading: Understood | Unsure
    cost: tuple[int, ...]
    """The table with the least is the one that is meant."""
    is_pointed_at: bool
    """It is attached to the thread, or the question has its file's name."""


@dataclass(frozen=True)
class _Word:
    text: str
    start: int
    end: int

    @property
    def root(self) -> str:
        return root(self.text)

    def is_in(self, mention: Mention) -> bool:
        return mention.start <= self.start < mention.start + len(mention.text)


class TableQuestion:
    def __init__(self, question: str, summary: CollectionSummary, description: Description) -> None:
        assert summary.table is not None
        self._summary, self._table, self._today = summary, summary.table, description.today
        self._mentions = [each for each in description.mentions if each.collection == summary.name]
        self._question, self._named = _without_name(question, summary.name, self._table.file)
        self._words = [
            _Word(word, *match.span())
            for match in WORD.finditer(self._question.replace("_", " "))
            for word in words_of(match[0])
        ]
        self._counts = any(word.text in _COUNTING for word in self._words)
        self._columns = {name: _roots(name) for name in summary.fields}
        years = _years(" ".join([self._table.title, *summary.fields]))
        asked, titled = _years(self._question), _years(self._table.title)
        self.has_the_year = bool(asked & titled)
        self.has_another_year = bool(asked and titled and not asked & years)
        # The name "results-2023.xlsx" says nothing of a table that has its own years.
        name = [word for word in name_words(summary.name) if not (years and _YEAR.fullmatch(word))]
        self._titled = self._title_words([*name_words(self._table.title), "", *name])

    def read(self) -> Fit | None:
        """None if the question is not about this table."""
        reading, misfit = self._cell()
        if reading is None:
            reading, misfit = self._by_grammar(), 2
        if reading is None:
            return None
        if isinstance(reading, Understood):
            reading = replace(reading, title=self._table.title)
        else:
            misfit = len(self._unexplained())
        title = _roots(self._table.title or self._table.file.rpartition(".")[0])
        is_titled = bool(title) and title <= {word.root for word in self._words}
        cost = (-self._named, isinstance(reading, Unsure), not self._table.attached, misfit, not is_titled)
        return Fit(reading, cost, self._table.attached or bool(self._named))

    def _title_words(self, title: list[str]) -> set[_Word]:
        """The question's words that only say which table is meant."""
        roots, pairs = set(map(root, title)), set(pairwise(title))
        has_dates = any(
            spec.type is FieldType.DATE or root("year") in self._columns[name]
            for name, spec in self._summary.fields.items()
        )
        found, before = set(), ""
        edge = _Word("", 0, 0)
        for last, word, after in zip(
            [edge, *self._words], self._words, [*self._words[1:], edge], strict=False
        ):
            if _YEAR.fullmatch(word.text):  # Where the rows have dates, a year is a condition on those.
                fits = word.text in roots and not has_dates
            elif word.text.isdigit():  # As in "table 2".
                fits = (last.text, word.text) in pairs
            elif word.text in PHRASES:  # As in "Members since 99". "Total" keeps its meaning, title or not.
                fits = after.text.isdigit() and (word.text, after.text) in pairs
            else:
                fits = word.root in roots or (word.root in _PEOPLE and root("staff") in roots)
            is_value = any(word.is_in(each) for each in self._mentions if each.whole)
            if fits and not is_value and (before not in _OPERATORS or last in found):
                found.add(word)
            before = before if word.text in SMALL else word.text
        return {word for word in found if not self._halves_period(_roots(self._table.title), word)}

    def _halves_period(self, roots: frozenset[str], word: _Word) -> bool:
        """A figure for "January to June" is none for June."""
        return word.root in _MONTHS and not roots & _MONTHS <= {each.root for each in self._words}

    def _cell(self) -> tuple[Understood | Unsure | None, int]:
        """One column, in the rows that are named or added up. Its words may stand in any order."""
        whole = self._values(whole=True)
        if whole is None or _THE_ASKER.search(self._question):
            return None, 0
        measures = {_MEASURES[word.text] for word in self._words if word.text in _MEASURES}
        left = self._left(whole)
        readings = {
            name: found for name in self._columns if (found := self._in_column(name, left, whole)) is not None
        }
        # Of "Net income" and "Adjusted net income", the plain one is meant.
        said = {word.root for word in self._words}
        unsaid = {name: self._columns[name] - said for name in readings}
        names = [name for name in readings if not any(other < unsaid[name] for other in unsaid.values())]
        if not names or len(measures) > 1:
            return None, 0
        name, rows = names[0], readings[names[0]]
        is_number = self._summary.fields[name].type is FieldType.NUMBER
        if measures and (not is_number or self._identifies(name)):
            return None, 0
        if measures == {"sum"} and self._is_no_sum(name):
            measures = set()
        if not measures and (not rows or (not is_number and self._is_said_in_plural(name))):
            return None, 0  # It asks for records.
        if self._counts and not rows and unsaid[name]:
            return None, 0  # "How many sales regions" is no sum of the sales tax.
        if len(names) > 1:
            listed = " or ".join(f'"{each}"' for each in names[:_MOST_NAMED])
            return Unsure(message=f"In {self._summary.name}, that could be {listed}. Name the column."), 0
        where = [Condition(field=each.field, value=each.values[0]) for each in rows]
        query = Query(
            collection=self._summary.name, where=where, field=name, measure=min(measures or {"list"})
        )
        guessed = [each for each in rows if not each.whole or each.match != "exact"]
        notes = [f'Took "{each.text}" to mean "{each.values[0]}".' for each in guessed]
        is_vague = bool(unsaid[name] - _MONTHS or any(_roots(each.values[0]) - said for each in guessed))
        return Understood(query=query, single=True, notes=notes), is_vague

    def _in_column(self, name: str, left: list[_Word], rows: list[Mention]) -> list[Mention] | None:
        """The rows that are asked for, if the column, the title and they account for every word."""
        own = self._columns[name]
        spelt = set(map(root, name_words(name)))
        rest = [word for word in left if word.root not in spelt or self._halves_period(own, word)]
        parts = [each for each in self._values(whole=False) or [] if any(word.is_in(each) for word in rest)]
        if not rows:
            if any(word.is_in(each) for word in rest for each in self._mentions if word in self._titled):
                return None  # The word may mean some rows as well as the table.
            rows = parts[:1]
        rest = [word for word in rest if word not in self._titled and not any(map(word.is_in, rows))]
        naming = [word for word in self._words if word.root in own and not any(map(word.is_in, rows))]
        # In "the amount of order A-1", the value comes with its column's name.
        labels = frozenset[str]().union(*(map(root, name_words(each.field)) for each in rows))
        rest = [word for word in rest if not (rows and is_link_verb(word.text))]
        if any(word.root not in labels for word in rest) or any(each.field == name for each in rows):
            return None
        # A year or a word of the title does not stand for a longer name.
        is_spelt_out = own - _MONTHS <= {word.root for word in naming}
        is_named = any(word not in self._titled and not word.text.isdigit() for word in naming)
        return rows if naming and (is_spelt_out or is_named) else None

    def _values(self, *, whole: bool) -> list[Mention] | None:
        """The longest that the question names, whole or by a part that only they have. None on a clash."""
        found = [
            each for each in self._mentions if each.field != NAME and each.whole == whole and each.count == 1
        ]
        kept: list[Mention] = []
        for each in sorted(found, key=lambda each: (-len(each.text), each.match != "exact")):
            words = {word for word in self._words if word.is_in(each)}
            rival = next((other for other in kept if any(word.is_in(other) for word in words)), None)
            if rival and (rival.text, rival.match) == (each.text, each.match):
                return None
            if words and not rival:
                kept.append(each)
        return kept if len({each.field for each in kept}) == len(kept) else None

    def _left(self, rows: list[Mention]) -> list[_Word]:
        return [
            word
            for word in self._words
            if not (word.text in _ASKING or word.text in _MEASURES or word.root in _FILE)
            if not any(map(word.is_in, rows))
        ]

    def _identifies(self, column: str) -> bool:
        """Whether its numbers name things, as those of "order_id" do, or of "order" in "how many orders"."""
        counts = self._is_said_in_plural(column) and self._counts
        return counts or not _KEYS.isdisjoint(name_words(column)[-1:])

    def _is_said_in_plural(self, column: str) -> bool:
        return any([word.text] == [f"{own}s" for own in name_words(column)] for word in self._words)

    def _by_grammar(self) -> Understood | Unsure | None:
        """As a collection that has the name by which the question calls the rows."""
        fields = self._summary.fields
        columns = frozenset[str]().union(*self._columns.values())
        amounts = {
            word for name in fields if fields[name].type is FieldType.NUMBER for word in name_words(name)
        }
        heads = {word for last, word in pairwise(self._words) if last.text in _BEFORE_A_NOUN}
        # "Which product" does not mean the row "Paper products".
        mentions = [each for each in self._mentions if each.whole or not any(w.is_in(each) for w in heads)]
        free = [word for word in self._words if not any(map(word.is_in, mentions))]
        if not self._titled.issubset(free):
            return None  # A word may mean some rows as well as the table.
        nouns = [
            word
            for word in free
            if word.text.endswith("s") or (word in heads and word.root not in columns)
            if word.text not in amounts and word.text.isalpha()
            if word in self._titled or (word.root in _ROWS and word.root not in columns)
        ]
        if not nouns and not self._counts:  # A count is of that column's values, which may repeat.
            key = [
                f"{word}s" for name in list(fields)[:1] for word in name_words(name)[:1] if word in amounts
            ]
            nouns = [word for word in free if word.text in key]
        noun = nouns[0].text if nouns else "records"
        qualifiers = {word for word, after in pairwise(self._words) if after in nouns[:1]}
        letters = list(self._question)
        for word in free:
            is_column = word.root in columns and word not in qualifiers
            if (word in self._titled or word.root in _FILE) and not is_column and word not in nouns[:1]:
                letters[word.start : word.end] = " " * (word.end - word.start)
        alone = Description(
            collections=[self._summary.model_copy(update={"name": noun})],
            mentions=[each.model_copy(update={"collection": noun}) for each in mentions],
            today=self._today,
        )
        reading = read_collections("".join(letters), alone)
        if isinstance(reading, Understood):
            if reading.query.measure == "sum" and self._is_a_guess(reading.query.field or "", qualifiers):
                return None
            change: dict[str, str] = {"collection": self._summary.name}
            if reading.query.measure == "sum" and self._identifies(reading.query.field or ""):
                change["measure"] = "count"
            return replace(reading, query=reading.query.model_copy(update=change))
        # A word or two that a sheet happens to have must not keep a question from the other documents.
        unexplained, meaningful = self._unexplained(), self._left([])
        if not isinstance(reading, Unsure) or (2 * len(unexplained) > len(meaningful) and not self._named):
            return None
        return replace(reading, message=reading.message.replace(f" of {noun} ", f" of {self._summary.name} "))

    def _is_a_guess(self, column: str, qualifiers: set[_Word]) -> bool:
        """Whether the question asks for something else than the column's sum: "how much did it sell"."""
        own = self._columns.get(column, frozenset())
        is_named = any(word.root in own for word in self._words)
        # "Total costs" may be one of the table's own subtotals.
        if self._is_no_sum(column) or (self._table.cautions and not is_named):
            return True
        naming = {word for word in self._words if own & {word.root, *SYNONYMS.get(word.root, ())}}
        if naming:
            return self._counts and naming <= qualifiers
        return any(is_link_verb(word.text) for word in self._words)

    def _is_no_sum(self, column: str) -> bool:
        said, levels = {word.root for word in self._words}, self._columns.get(column, frozenset()) & _LEVELS
        return bool(levels) and not (levels & said and said & {root("total"), root("sum")})

    def _unexplained(self) -> list[_Word]:
        known = _ROWS.union(*self._columns.values())
        words = (word for word in self._left(self._mentions) if word not in self._titled)
        return [word for word in words if word.root not in known and word.text not in PHRASES]


def _without_name(question: str, *names: str) -> tuple[str, int]:
    """The question with spaces for the first of these names that it has, and that name's rank."""
    for at, name in enumerate(names):
        if found := re.search(rf"(?<![\w.-]){re.escape(name)}(?!\w)", question, re.IGNORECASE):
            return question[: found.start()] + " " * len(found[0]) + question[found.end() :], len(names) - at
    return question, 0


def _roots(text: str) -> frozenset[str]:
    words = name_words(_FOOTNOTE.sub("", text))
    telling = [word for word in words if word not in GENERIC and word not in _ASKING]
    return frozenset(map(root, telling or words))


def _years(text: str) -> set[str]:
    return set(filter(_YEAR.fullmatch, words_of(text)))
