"""The collections as a question sees them: the words of their fields, and the paths from one to another."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from blastwall.documents.fields import FieldType
from blastwall.documents.queries import MOST_LINK_STEPS, NAME, Description, FieldSummary
from blastwall.documents.questions.english import root
from blastwall.documents.spelling import words_of

ORDERED = (FieldType.NUMBER, FieldType.DATE)
_MOST_ROUTES = 200


class Place(NamedTuple):
    collection: str
    field: str


@dataclass(frozen=True)
class Step:
    name: str
    link: Place
    target: str
    forward: bool


Route = tuple[Step, ...]


@dataclass(frozen=True)
class Ref:
    """A field as seen from the collection that is queried. With no field, a number of linked records."""

    route: Route
    place: Place | None = None

    def __str__(self) -> str:
        return ".".join([*(step.name for step in self.route), *([self.place.field] if self.place else [])])

    @property
    def many(self) -> Route:
        """Up to and with the first step backwards, if there is one."""
        turn = next((at for at, step in enumerate(self.route) if not step.forward), -1)
        return self.route[: turn + 1]


def name_words(name: str) -> list[str]:
    return words_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def families(description: Description) -> list[Description]:
    """The collections that links join, each family with its own mentions."""
    groups: list[set[str]] = []
    for each in description.collections:
        linked = {each.name, *(spec.to for spec in each.fields.values() if spec.to)}
        groups = [*(g for g in groups if not g & linked), linked.union(*(g for g in groups if g & linked))]
    return [
        Description(
            collections=[each for each in description.collections if each.name in group],
            mentions=[each for each in description.mentions if each.collection in group],
            today=description.today,
        )
        for group in groups
    ]


class Schema:
    def __init__(self, description: Description) -> None:
        self.collections = {each.name: each for each in description.collections}
        self.fields: dict[Place, FieldSummary] = {
            Place(each.name, field): spec
            for each in description.collections
            for field, spec in each.fields.items()
        }
        self.words = {place: name_words(place.field) for place in self.fields}
        self._routes: dict[str, list[Route]] = {}

    def type_of(self, place: Place) -> FieldType:
        return self.fields[place].type if place in self.fields else FieldType.TEXT

    def target_of(self, place: Place) -> str | None:
        return self.fields[place].to if place in self.fields else None

    def is_key(self, place: Place) -> bool:
        return place.field == NAME or self.words[place][-1:] in (["id"], ["no"], ["number"], ["code"])

    def is_year(self, place: Place) -> bool:
        years = {"year", "founded", "established", "released", "published", "born", "built", "season"}
        return self.type_of(place) is FieldType.NUMBER and not years.isdisjoint(self.words[place])

    def of_type(self, collection: str, *types: FieldType) -> list[Place]:
        own = [place for place in self.fields if place.collection == collection and not self.is_key(place)]
        return [place for place in own if self.type_of(place) in types]

    def about(self, words: str, places: Iterable[Place]) -> list[Place]:
        """Those that are named by the first of these words to name any."""
        roots = {place: set(map(root, self.words.get(place, ()))) for place in places}
        named = ([place for place in roots if root(word) in roots[place]] for word in words.split())
        return next(filter(None, named), [])

    def routes(self, start: str, end: str, named: Collection[Place] = ()) -> list[Route]:
        """The best ways: by the most `named` links, then the shortest, then forwards."""
        found = [route for route in self._from(start) if (route[-1].target if route else start) == end]

        def cost(route: Route) -> tuple[int, int, int]:
            by_name = any(step.link in named for step in route)
            return not by_name, len(route), sum(not step.forward for step in route)

        best = min(map(cost, found), default=None)
        return [route for route in found if cost(route) == best]

    def _from(self, start: str) -> list[Route]:
        if start not in self._routes:
            routes: list[Route] = [()]
            for route in routes:
                if len(route) < MOST_LINK_STEPS and len(routes) < _MOST_ROUTES:
                    seen = [start, *(step.target for step in route)]
                    routes.extend(
                        (*route, step)
                        for step in self._steps(seen[-1])
                        if step.target not in seen or (step.forward and seen == [step.target])
                    )
            self._routes[start] = routes
        return self._routes[start]

    def _steps(self, name: str) -> list[Step]:
        summary = self.collections[name]
        steps = [
            Step(field, Place(name, field), spec.to, forward=True)
            for field, spec in summary.fields.items()
            if spec.to
        ]
        for step, link in summary.linked_from.items():
            other, _, field = link.partition(".")
            steps.append(Step(step, Place(other, field), other, forward=False))
        return [step for step in steps if step.target in self.collections]
