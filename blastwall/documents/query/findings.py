"""What a result must say beside its value."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from blastwall.documents.queries import NAME, Gap, Linked, Unmatched
from blastwall.domain.values import shorten

_MOST_QUOTED = 5


@dataclass
class Findings:
    linked: list[Linked] = field(default_factory=list)
    unmatched: list[Unmatched] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def link(self, linked: Linked) -> None:
        if linked not in self.linked:
            self.linked.append(linked)

    def notes(self) -> list[str]:
        sentences = [*map(_unmatched, self.unmatched), *map(_linked, self.linked), *map(_gap, self.gaps)]
        return list(dict.fromkeys([*sentences, *self.remarks]))


def quoted(values: Sequence[str], joiner: str = ", ") -> str:
    more = " and more" if len(values) > _MOST_QUOTED else ""
    return joiner.join(f'"{shorten(value, 100)}"' for value in values[:_MOST_QUOTED]) + more


def _linked(linked: Linked) -> str:
    what = f"the {linked.kind} " if linked.kind != "value" else ""
    how = "to be a typo for" if linked.typo else "to mean"
    return f"Took {what}{quoted([linked.given])} {how} {quoted(linked.stored, ' or ')}."


def _unmatched(unmatched: Unmatched) -> str:
    hint = f" Did you mean {quoted(unmatched.suggestions, ' or ')}?" if unmatched.suggestions else ""
    return f"No {unmatched.field.replace(NAME, 'name')} matches {quoted([unmatched.value])}.{hint}"


def _gap(gap: Gap) -> str:
    verb = "has" if gap.lacking == 1 else "have"
    # Without "value for", "have no discount" would read as a finding.
    field = gap.field.replace(NAME, "name")
    said = f"{gap.lacking:,} of {gap.of:,} {gap.collection} {verb} no value for {field}"
    if gap.undecided == gap.lacking:
        return f"{said}."
    rest = f"{gap.undecided:,}" if gap.undecided else "none"
    return f"{said} ({rest} of them could meet the other conditions)."
