"""An environment's file, such as blastwall.staging.toml, laid over blastwall.toml."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blastwall.infra.model.settings import inherit_model
from blastwall_client.errors import ConfigError
from blastwall_client.places import CONFIG_FILE, ENV_NAME, overlay_file

Table = dict[str, Any]
_PROBLEM = re.compile(r"; (?=[\w-]+(?:\.[^;:]+)?: )")


@dataclass(frozen=True)
class Overlay:
    env: str
    files: dict[str, str] = field(default_factory=dict)
    """By dotted key: the file that gives it, or both for a table that both have."""

    def lay(self, base: Table, own: Table, place: str = "") -> Table:
        """Tables are merged, and any other value is replaced."""
        if "base_url" in own and re.fullmatch(r"(agents\..+\.)?model\.", place):
            base = inherit_model(base, {"base_url": own["base_url"]})
        elif (
            "type" in base
            and own.get("type", base["type"]) != base["type"]
            and not place.startswith("users.")
        ):
            base = {}  # The keys of one type mean nothing to another.
        merged = base | own
        for key, value in merged.items():
            if isinstance(base.get(key), dict) and isinstance(own.get(key), dict):
                self.files[place + key] = f"{CONFIG_FILE} with {overlay_file(self.env)}"
                merged[key] = self.lay(base[key], value, f"{place}{key}.")
            else:
                self.files[place + key] = overlay_file(self.env) if key in own else CONFIG_FILE
        return merged

    def locate(self, message: str) -> str:
        """An error about the merged config, with the file that holds each bad key."""
        if not message.startswith(f"{CONFIG_FILE}: "):
            return message
        problems = _PROBLEM.split(message.removeprefix(f"{CONFIG_FILE}: "))
        return "; ".join(f"{self._file_of(problem)}: {problem}" for problem in problems)

    def _file_of(self, problem: str) -> str:
        keys = [key for key in self.files if re.match(rf"{re.escape(key)}([.: ]|$)", problem)]
        return self.files[max(keys, key=len)] if keys else CONFIG_FILE


@contextmanager
def locating_errors(overlay: Overlay | None) -> Iterator[None]:
    """The parts that check their own tables know of one config file only."""
    try:
        yield
    except ConfigError as error:
        if overlay is None:
            raise
        raise ConfigError(overlay.locate(error.message), code=error.code) from None


def environments_in(folder: Path) -> list[str]:
    names = (each.name.split(".", 1)[1].removesuffix(".toml") for each in folder.glob(overlay_file("*")))
    return sorted(name for name in names if re.fullmatch(ENV_NAME, name))


def find_overlay(folder: Path, env: str) -> Path:
    if (path := folder / overlay_file(env)).is_file():
        return path
    known = ", ".join(map(overlay_file, environments_in(folder)))
    there = f"the environments here are {known}" if known else "there is no other environment's file either"
    raise ConfigError(f"there is no {path.name} in {folder} for the environment {env}; {there}")
