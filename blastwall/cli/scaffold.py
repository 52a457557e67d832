"""What `init` writes: a starter project, and each connector's sample config and policy."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from blastwall.domain import limits
from blastwall.domain.validation import suggest
from blastwall.infra.settings import load_settings
from blastwall.infra.text_files import open_to_append, read_text
from blastwall_client.errors import ConfigError, InvalidInput
from blastwall_client.places import CONFIG_FILE

_STARTER = Path(__file__).parent / "starter"
_STARTER_FILES = (CONFIG_FILE, "policy.csv", "policy_cases.toml", "my_tools.py")
_CONNECTORS = Path(__file__).parents[1] / "connectors"
_VARIABLE = re.compile(r'^\w+_env\s*=\s*"(\w+)"', re.MULTILINE)
_NEXT = """
Next, in that folder:
  blastwall up
and in a second terminal:
  export BLASTWALL_TOKEN=$(blastwall token ana)
  blastwall run "mark Acme as active"\
"""


def connector_names() -> list[str]:
    """Those whose package ships sample.toml, and beside it sample_policy.csv."""
    return sorted(sample.parent.name for sample in _CONNECTORS.glob("*/sample.toml"))


def initialise(folder: Path, connectors: Sequence[str]) -> str:
    """Returns what to tell the user."""
    known, connectors = connector_names(), list(dict.fromkeys(connectors))
    for name in connectors:
        if name not in known:
            raise InvalidInput(
                f"--connector: {name!r} is not one of: {', '.join(known)}{suggest(name, known)}"
            )
    try:
        told = [] if connectors and (folder / CONFIG_FILE).exists() else [_write_starter(folder)]
        told.append(_add_connectors(folder, connectors) if connectors else _NEXT)
    except OSError as error:
        raise ConfigError(f"cannot write to {error.filename or folder}: {error.strerror}") from None
    return "\n".join(told)


def _write_starter(folder: Path) -> str:
    if taken := [name for name in _STARTER_FILES if (folder / name).exists()]:
        raise ConfigError(f"{folder.resolve()} has {' and '.join(taken)} already, so nothing was written")
    folder.mkdir(parents=True, exist_ok=True)
    for name in _STARTER_FILES:
        (folder / name).write_bytes((_STARTER / name).read_bytes())
    return f"Wrote {', '.join(_STARTER_FILES)} in {folder.resolve()}."


def _add_connectors(folder: Path, names: Sequence[str]) -> str:
    """It only appends, so the user's comments and layout stay."""
    policy_file = load_settings(folder, env="").policy_file
    config, blocks, rules = read_text(folder / CONFIG_FILE, limits.CONFIG_BYTES), "", ""
    for name in names:
        block = "\n\n" + (_CONNECTORS / name / "sample.toml").read_text(encoding="utf-8").rstrip()
        _check_fits(config + blocks, block, name)
        blocks += block
        lines = (_CONNECTORS / name / "sample_policy.csv").read_text(encoding="utf-8").rstrip()
        rules += f"\n\n# The {name} connector's tools\n{lines}"
    # Both are opened first, so that a file which cannot be written leaves the other as it was.
    with open_to_append(policy_file) as policy, open_to_append(folder / CONFIG_FILE) as toml:
        toml.write(blocks.removeprefix("\n" if config.endswith("\n") else "") + "\n")
        policy.write(rules + "\n")
    steps = [f"put your own addresses and names in the new tables of {CONFIG_FILE}"]
    if variables := dict.fromkeys(_VARIABLE.findall(blocks)):
        steps.append(f"set {', '.join(variables)} in the environment")
    steps += [
        f"read the new lines of {policy_file.name}: they give rights to role:sales",
        "blastwall policy check",
    ]
    added = f"Added {', '.join(names)} to {CONFIG_FILE} and {policy_file.name}."
    return "\n  ".join([f"{added}\n\nNext, before `blastwall up`:", *steps])


def _check_fits(config: str, block: str, connector: str) -> None:
    if taken := sorted(_names(tomllib.loads(config)) & _names(tomllib.loads(block))):
        raise ConfigError(
            f"{CONFIG_FILE} has {taken[0]} already, as the {connector} sample does; nothing was added"
        )
    try:
        tomllib.loads(config + block)
    except tomllib.TOMLDecodeError as error:  # As when `connectors` is an inline table.
        raise ConfigError(f"the {connector} sample cannot be appended to {CONFIG_FILE}: {error}") from None


def _names(config: dict[str, Any]) -> set[str]:
    tables = {f"[{kind}.{name}]" for kind in ("connectors", "credentials") for name in config.get(kind, {})}
    listed = (table.get("tools") for table in config.get("connectors", {}).values())
    return tables | {f"the tool {tool}" for tools in listed if isinstance(tools, dict) for tool in tools}
