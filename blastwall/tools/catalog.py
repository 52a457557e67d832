"""Every tool of an installation, from all its toolkits."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial

from blastwall.domain.planning import ToolCard
from blastwall.domain.validation import suggest
from blastwall.tools.definitions import ReadTool, WriteTool
from blastwall.tools.running import Runner
from blastwall.tools.toolkit import Toolkit
from blastwall_client.errors import ConfigError


class Catalog:
    def __init__(self, toolkits: Mapping[str, Toolkit]) -> None:
        """`toolkits` is keyed by where each was named, for messages."""
        self.reads: dict[str, ReadTool] = {}
        self.writes: dict[str, WriteTool] = {}
        self.cards: dict[str, ToolCard] = {}
        sources: dict[str, str] = {}
        for source, toolkit in toolkits.items():
            tools: dict[str, ReadTool | WriteTool] = {**toolkit.reads, **toolkit.writes}
            for name, tool in tools.items():
                # Policy rules ignore case, so two names that differ only in it would share their rules.
                if name.lower() in sources:
                    raise ConfigError(f"tool {name} is defined by both {sources[name.lower()]} and {source}")
                sources[name.lower()] = source
                self.cards[name] = tool.card
            runner = partial(Runner, never_blocks=toolkit.never_blocks)
            self.reads |= {name: replace(tool, runner=runner()) for name, tool in toolkit.reads.items()}
            system = toolkit.system or source
            self.writes |= {
                name: replace(tool.in_system(system), runner=runner())
                for name, tool in toolkit.writes.items()
            }
        for card in self.cards.values():
            self._check_links(card)

    def get(self, name: str) -> ReadTool | WriteTool | None:
        return self.reads.get(name) or self.writes.get(name)

    def with_builtins(self, toolkit: Toolkit) -> "Catalog":
        """Blastwall's own reads too. One whose name a user's tool has taken gets a prefix."""
        whole, taken = copy(self), {name.lower() for name in self.cards}
        whole.reads, whole.cards = dict(self.reads), dict(self.cards)
        for kind, tool in toolkit.reads.items():
            name = f"blastwall_{kind}" if kind in taken else kind
            whole.cards[name] = replace(tool.card, name=name, builtin=kind)
            whole.reads[name] = replace(tool, card=whole.cards[name], runner=Runner(never_blocks=True))
        return whole

    def _check_links(self, card: ToolCard) -> None:
        for slot, link in card.links.items():
            place = f"tool {card.name}: link {slot!r}"
            if link.read not in self.reads:
                raise ConfigError(
                    f"{place} names no read tool: {link.read!r}{suggest(link.read, self.reads)}"
                )
            if link.arg not in self.cards[link.read].schema.get("properties", {}):
                raise ConfigError(f"{place}: {link.read} has no argument {link.arg!r}")
