"""The pages of the reference, each with its generated parts between marks."""

import re
from pathlib import Path

from manual import api, cli, config

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
_PART = re.compile(r"^<!-- generated: (.+?) -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)


def renewed() -> dict[Path, str]:
    """The text that each page should have."""
    parts = {"cli.md": cli.parts(), "config.md": config.parts(), "api.md": api.parts()}
    return {FOLDER / name: fill((FOLDER / name).read_text("utf-8"), own) for name, own in parts.items()}


def fill(page: str, parts: dict[str, str]) -> str:
    if unmatched := sorted(parts.keys() ^ set(_PART.findall(page))):
        raise ValueError(f"each needs both a part in manual/ and a mark in its page: {', '.join(unmatched)}")
    return _PART.sub(lambda mark: f"<!-- generated: {mark[1]} -->\n\n{parts[mark[1]]}\n\n<!-- end -->", page)
