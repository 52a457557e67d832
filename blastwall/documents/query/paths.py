"""From the names in a request to collections, links and fields."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from blastwall.documents.fields import FieldSpec, FieldType
from blastwall.documents.queries import MOST_LINK_STEPS, NAME, Linked
from blastwall.documents.query.findings import Findings
from blastwall.documents.spelling import is_typo, stem, words_of
from blastwall.domain.values import shorten
from blastwall_client.errors import InvalidInput

Schemas = dict[str, dict[str, FieldSpec]]

_NAME_SPELLINGS = (NAME, "name", "document")
_DATE_PARTS = ("year", "month")
_MOST_NAMES = 60


@dataclass(frozen=True)
class Step:
    """One link, followed from `source` to `target`."""

    name: str
    source: str
    source_field: str
    target: str
    target_field: str
    forward: bool

    def turned(self) -> "Step":
        name = self.source if self.forward else self.target_field
        return Step(name, self.target, self.target_field, self.source, self.source_field, not self.forward)


@dataclass(frozen=True)
class Path:
    steps: tuple[Step, ...]
    collection: str
    """Where the steps end."""
    field: str | None
    """None after a step backwards, for the number of records that it reaches."""
    type: FieldType
    part: str | None = None
    """Of a date."""
    link: Step | None = None
    """Where the field leads, if it is a link."""

    def __str__(self) -> str:
        return ".".join(filter(None, [*(step.name for step in self.steps), self.field, self.part]))

    @property
    def turn(self) -> int | None:
        """The index of the first step backwards."""
        return next((index for index, step in enumerate(self.steps) if not step.forward), None)

    def after(self, steps: int) -> "Path":
        return replace(self, steps=self.steps[steps:])


def steps_from(schemas: Schemas, collection: str) -> dict[str, Step]:
    """By name. A link to a collection in which the reader may read nothing is plain text."""
    steps = {
        field: Step(field, collection, field, spec.to, spec.key or NAME, forward=True)
        for field, spec in schemas[collection].items()
        if spec.to in schemas
    }
    for other, fields in schemas.items():
        links = {field: spec for field, spec in fields.items() if spec.to == collection}
        plain = len(links) == 1 and other != collection and other not in schemas[collection]
        for field, spec in links.items():
            name = other if plain else f"{other}_by_{field}"
            steps.setdefault(name, Step(name, collection, spec.key or NAME, other, field, forward=False))
    return steps


def find_collection(schemas: Schemas, given: str, findings: Findings) -> str:
    name = _closest(given, schemas)
    if name is None:
        known = f"these can be read: {_listed(schemas)}" if schemas else "none can be read"
        raise InvalidInput(f"no collection {shorten(given, 80)!r}; {known}", code="unknown_collection")
    if name != given:
        findings.link(Linked(kind="collection", given=given, stored=[name]))
    return name


def find_path(schemas: Schemas, collection: str, given: str, findings: Findings) -> Path:
    path = _walk(schemas, collection, given, ())
    if str(path).replace(NAME, "name") != given.replace(NAME, "name"):
        findings.link(Linked(kind="field", given=given, stored=[str(path)]))
    return path


def _walk(schemas: Schemas, collection: str, rest: str, taken: tuple[Step, ...]) -> Path:
    if len(taken) > MOST_LINK_STEPS:
        raise InvalidInput(f"a field may follow at most {MOST_LINK_STEPS} links")
    fields, steps = schemas[collection], steps_from(schemas, collection)
    # A field's own name may hold a dot.
    dotted = [name for name in (*fields, *steps) if f"{rest}.".startswith(f"{name}.")]
    head = max(dotted, key=len) if dotted else rest.partition(".")[0]
    tail = rest[len(head) + 1 :]
    name = _find_name(schemas, collection, head, steps)
    if name is None and tail and _closest(head, [collection]):  # As in SQL: "orders.total".
        return _walk(schemas, collection, tail, taken)
    if name is None:
        known = _listed([*fields, *(step for step in steps if step not in fields), NAME])
        raise InvalidInput(
            f"{collection} has no field {shorten(head, 80)!r}; it has: {known}", code="unknown_field"
        )
    step = steps.get(name)
    if step and tail:
        return _walk(schemas, step.target, tail, (*taken, step))
    if step and not step.forward:
        return Path((*taken, step), step.target, None, FieldType.NUMBER)
    kind = fields[name].type if name in fields else FieldType.TEXT
    if tail and not (kind is FieldType.DATE and tail.lower() in _DATE_PARTS):
        raise InvalidInput(
            f"{collection}.{name} is no link to readable records, so it has no {shorten(tail, 80)!r}",
            code="unknown_field",
        )
    return Path(taken, collection, name, kind, tail.lower() or None, step)


def _find_name(schemas: Schemas, collection: str, given: str, steps: dict[str, Step]) -> str | None:
    fields = schemas[collection]
    if given in _NAME_SPELLINGS and given not in fields:
        return NAME
    if name := _closest(given, {**fields, **steps}):
        return name
    leading = [name for name, step in steps.items() if _closest(given, [step.target])]
    return leading[0] if len(leading) == 1 else None


def _closest(given: str, names: Iterable[str]) -> str | None:
    """The one name that is spelt alike, but for case, punctuation, word forms or a typo."""
    known = {name: words_of(name) for name in names}
    if given in known:
        return given
    typed = words_of(given)
    same = [name for name, words in known.items() if "".join(words) == "".join(typed)]
    pairs = {
        name: list(zip(typed, words, strict=True))
        for name, words in known.items()
        if len(words) == len(typed)
    }
    forms = [name for name in pairs if all(stem(a) == stem(b) for a, b in pairs[name])]
    typos = [name for name in pairs if all(a == b or is_typo(a, b) for a, b in pairs[name])]
    best = same or forms or typos
    return best[0] if len(best) == 1 else None


def _listed(names: Iterable[str]) -> str:
    known = list(names)
    return ", ".join(known[:_MOST_NAMES]) + (", …" if len(known) > _MOST_NAMES else "")
