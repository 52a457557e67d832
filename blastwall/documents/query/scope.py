"""The readable records of a collection, joined to those of others as far as a request needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import (
    Boolean,
    ColumnElement,
    FromClause,
    FunctionElement,
    Numeric,
    Select,
    Text,
    and_,
    case,
    cast,
    func,
    or_,
    select,
    true,
)

from blastwall.documents.fields import FieldType
from blastwall.documents.queries import NAME, Condition, Gap
from blastwall.documents.query.conditions import Clause, Test, compile_test
from blastwall.documents.query.findings import Findings
from blastwall.documents.query.holdings import Holdings, text_of
from blastwall.documents.query.paths import Path, Step
from blastwall.documents.tables import documents
from blastwall_client.errors import InvalidInput

Term = tuple[Path, Condition]
_Route = tuple[Step, ...]


@dataclass(frozen=True)
class _Requirement:
    test: Test
    paths: Sequence[Path] = ()


class Scope:
    """Each join keeps one row for each record, and each joined table passes `may_read`."""

    def __init__(self, holdings: Holdings, collection: str, findings: Findings) -> None:
        self.holdings = holdings
        self.collection = collection
        self.findings = findings
        self.table = holdings.source(collection).alias()
        self._from: FromClause = self.table
        self._tables: dict[_Route, FromClause] = {(): self.table}
        self._counts: dict[_Route, ColumnElement[Any]] = {}
        self._required: list[_Requirement] = []
        self._needed: dict[Path, None] = {}
        self._linked: list[Scope] = []

    @property
    def unmatched(self) -> bool:
        """A value that had to match is not stored, so a count of zero would mislead."""
        return any(each.test.unmatched for each in self._required)

    def matches(self) -> Clause:
        return and_(true(), *(each.test.clause for each in self._required))

    def select(self, *columns: Any) -> Select[Any]:
        """From the matching records. Ask for every column first, as that may add a join."""
        return self._select_all(*columns).where(self.matches())

    def narrow(self, clause: Clause, path: Path) -> None:
        self._required.append(_Requirement(Test(clause), [path]))

    def require(self, terms: Sequence[Term], counted: Sequence[Path] = ()) -> None:
        """A record stays with none of the linked records that a path in `counted` counts."""
        self._required += self._requirements(terms, counted)

    def exclude(self, terms: Sequence[Term]) -> None:
        if terms:
            clause = and_(*(each.test.clause for each in self._requirements(terms, ())))
            self._required.append(_Requirement(Test(clause.is_not(True)), [path for path, _ in terms]))

    def need(self, path: Path) -> ColumnElement[Any]:
        """The path's column. The records that lack it will be counted."""
        if path.field is not None and (path.steps or path.field != NAME):
            self._needed[replace(path, part=None)] = None
        return self.column(path)

    def column(self, path: Path) -> ColumnElement[Any]:
        if path.turn is not None:
            if path.field is not None or path.turn < len(path.steps) - 1:
                raise InvalidInput(
                    f"a record of {self.collection} has many {path}; query {path.collection} instead"
                )
            if path.steps not in self._counts:
                self._counts[path.steps] = self._count(path.steps, [])[0]
            return self._counts[path.steps]
        assert path.field is not None
        table = self._follow(path.steps)
        text = text_of(table, path.field)
        if path.type in (FieldType.NUMBER, FieldType.FLAG):
            # A value of another type counts as missing: a field's type can change after a load.
            stored = func.jsonb_typeof(table.c.fields.op("->")(cast(path.field, Text)))
            if path.type is FieldType.NUMBER:
                return case((stored == "number", cast(text, Numeric)))
            return case((stored == "boolean", cast(text, Boolean)))
        if path.type is FieldType.DATE:
            return func.left(text, {"year": 4, "month": 7}.get(path.part or "", 10), type_=Text).collate("C")
        return text

    def label(self, path: Path) -> ColumnElement[Any]:
        """The column as people know it: for a link by some key, the name of the record that it leads to."""
        column = self.need(path)
        if path.link is None or path.link.target_field == NAME:
            return column
        return func.coalesce(self._follow((*path.steps, path.link)).c.name, column)

    def measure(self, *aggregates: Any) -> tuple[int, list[Any]]:
        """In one scan: how many records match, these aggregates over them, and the gaps for `findings`."""
        gaps = []
        for path in self._needed:
            lacks = self.column(path).is_(None)
            others = [
                each.test.clause.is_not(False)
                for each in self._required
                if path not in [replace(used, part=None) for used in each.paths]
            ]
            gaps += [func.count().filter(lacks), func.count().filter(lacks, *others)]
        derived = {path: test for path in self._needed if (test := self._is_derived(path)) is not None}
        # An expression of several aggregates has filtered each of them itself.
        over_matches = [
            each.filter(self.matches()) if isinstance(each, FunctionElement) else each
            for each in (func.count(), *aggregates)
        ]
        over_matches += [func.count().filter(self.matches(), test) for test in derived.values()]
        statement = self._select_all(func.count(), *gaps, *over_matches)
        row: Sequence[Any] = self.holdings.connection.execute(statement).one()
        everything, *counts = row
        for index, path in enumerate(self._needed):
            lacking, undecided = counts[2 * index : 2 * index + 2]
            gap = Gap(
                collection=self.collection,
                field=str(path),
                lacking=lacking,
                of=everything,
                undecided=undecided,
            )
            if lacking and gap not in self.findings.gaps:
                self.findings.gaps.append(gap)
        for linked in self._linked:
            if linked._needed or linked._linked:
                linked.measure()
        total, *values = counts[len(gaps) :]
        for path, count in zip(derived, values[len(aggregates) :], strict=True):
            if count:
                share = f"{count:,} of {total:,} matching {self.collection}"
                self.findings.remarks.append(f"{path} is derived, and not stated, in {share}.")
        return total, values[: len(aggregates)]

    def _is_derived(self, path: Path) -> ColumnElement[bool] | None:
        """None for a table within a file. A value that a table's row has replaced has no span."""
        table = self._follow(path.steps).c
        if "extracted" not in table:
            return None
        return and_(table.extracted["derived"].has_key(path.field), table.spans.has_key(path.field))

    def _select_all(self, *columns: Any) -> Select[Any]:
        readable = self.holdings.readable(self.collection, self.table)
        return select(*columns).select_from(self._from).where(readable)

    def _requirements(self, terms: Sequence[Term], counted: Sequence[Path]) -> list[_Requirement]:
        choices: dict[object, list[Term]] = {}
        for index, term in enumerate(terms):
            choices.setdefault(index if term[1].either is None else str(term[1].either), []).append(term)
        requirements = []
        # Conditions behind one step backwards speak of the same linked record.
        behind: dict[_Route, list[Term]] = {}
        for choice in choices.values():
            routes = {_route(path) for path, _ in choice}
            counts = any(path.steps == _route(path) and path.field is None for path, _ in choice)
            if len(routes) == 1 and (route := routes.pop()) and not (counts and len(choice) > 1):
                behind.setdefault(route, []).extend(choice)
                continue
            tests = [self._through(_route(t[0]), [t]) if _route(t[0]) else self._test(t) for t in choice]
            either = Test(or_(*(test.clause for test in tests)), all(test.unmatched for test in tests))
            requirements.append(_Requirement(either, [path for path, _ in choice]))
        for route, shared in behind.items():
            optional = any(path.steps == route and path.field is None for path in counted)
            requirements += [
                _Requirement(self._through(route, part, optional)) for part in _satisfiable(shared)
            ]
        return requirements

    def _test(self, term: Term) -> Test:
        path, condition = term
        column = self.column(path) if condition.value is None else self.need(path)
        return compile_test(self.holdings, path, column, condition, self.findings)

    def _through(self, route: _Route, terms: Sequence[Term], optional: bool = False) -> Test:
        on_count = [term for term in terms if term[0].steps == route and term[0].field is None]
        inner = [(path.after(len(route)), each) for path, each in terms if (path, each) not in on_count]
        count, unmatched = self._count(route, inner)
        if optional:
            self._counts[route] = count
        tests = [compile_test(self.holdings, path, count, each, self.findings) for path, each in on_count]
        return Test(
            and_(*(test.clause for test in tests)) if tests else count >= int(not optional), unmatched
        )

    def _count(self, route: _Route, terms: Sequence[Term]) -> tuple[ColumnElement[Any], bool]:
        step = route[-1]
        linked = Scope(self.holdings, step.target, self.findings)
        linked.require(terms)
        self._linked.append(linked)
        key = _key(linked.table, step.target_field).label("key")
        counts = linked.select(key, func.count().label("records")).group_by(key).subquery()
        source = _key(self._follow(route[:-1]), step.source_field)
        self._from = self._from.outerjoin(counts, counts.c.key == source)
        return func.coalesce(counts.c.records, 0), linked.unmatched

    def _follow(self, steps: _Route) -> FromClause:
        if steps not in self._tables:
            step = steps[-1]
            source = _key(self._follow(steps[:-1]), step.source_field)
            keyed, target = documents.alias(), documents.alias()
            key = _key(keyed, step.target_field).label("key")
            # A key that two records share leads to neither: a sum would count twice, or guess.
            keys = (
                select(key, func.min(keyed.c.id).label("id"))
                .where(self.holdings.readable(step.target, keyed))
                .group_by(key)
                .having(func.count() == 1)
                .subquery()
            )
            on = and_(target.c.id == keys.c.id, self.holdings.readable(step.target, target))
            self._from = self._from.outerjoin(keys.join(target, on), keys.c.key == source)
            self._tables[steps] = target
        return self._tables[steps]


def _key(table: FromClause, field: str) -> ColumnElement[Any]:
    return func.lower(text_of(table, field))


def _route(path: Path) -> _Route:
    """Up to and with the first step backwards."""
    return () if path.turn is None else path.steps[: path.turn + 1]


def _satisfiable(terms: list[Term]) -> list[list[Term]]:
    """No order is of two products, so "product = A and product = B" asks for one order of each."""
    equal = [term for term in terms if term[1].op == "=" and term[1].either is None and term[0].field]
    repeated = [term for term in equal if sum(other[0] == term[0] for other in equal) > 1]
    rest = [term for term in terms if term not in repeated]
    return [[term, *rest] for term in repeated] or [rest]
