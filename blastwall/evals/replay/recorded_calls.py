"""Finding a call in a recording."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

from blastwall.domain.decimals import in_one_spelling
from blastwall.domain.values import JsonObject, as_json, fingerprint
from blastwall.evals.replay.records import Step
from blastwall.tools.catalog import Catalog
from blastwall_client.errors import InvalidInput


def key_of(catalog: Catalog, tool: str, args: JsonObject) -> str:
    """Equal for two calls that differ only in spelling out a default, or in the spelling of a decimal."""
    with suppress(InvalidInput):
        if tool in catalog.reads:
            args = as_json(catalog.reads[tool].parse(args), "the arguments")
        elif tool in catalog.writes:
            args = catalog.writes[tool].payload(args)
    card = catalog.cards.get(tool)
    return fingerprint([tool, in_one_spelling(args, card.schema) if card else args])


class RecordedCalls:
    """The second of two equal calls gets the second recorded outcome, and any further one gets the last."""

    def __init__(self, catalog: Catalog, steps: Iterable[Step]) -> None:
        self._catalog = catalog
        self._recorded: dict[str, list[Step]] = defaultdict(list)
        self._taken: Counter[str] = Counter()
        self.add(steps)

    def add(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if step.kind != "invalid":
                self._recorded[key_of(self._catalog, step.tool, step.args)].append(step)

    def next_was_new(self, key: str) -> bool:
        """Whether the recording has this call once more, and did not take it for a repeat."""
        left = self._recorded[key][self._taken[key] :]
        return bool(left) and not left[0].repeat

    def take(self, key: str) -> Step | None:
        """A repeat within the run has no outcome of its own, so it gives the one that it repeated."""
        self._taken[key] += 1
        so_far = self._recorded[key][: self._taken[key]]
        return next((step for step in reversed(so_far) if step.state or not step.repeat), None)
