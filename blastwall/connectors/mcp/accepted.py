"""The servers' tools as a person last accepted them. Models see these, not what a server says today."""

import json
from pathlib import Path

from mcp import Client, types
from pydantic import BaseModel, TypeAdapter, ValidationError

from blastwall.domain import limits
from blastwall.domain.validation import describe_errors
from blastwall.domain.values import JsonObject
from blastwall.infra.text_files import read_text
from blastwall_client.errors import ConfigError

FILE = "mcp.lock.json"
_MOST_PAGES = 100


class Definition(BaseModel):
    """It leaves out the annotations: they are the server's own claims, and decide nothing."""

    description: str
    arguments: JsonObject
    result: JsonObject | None

    @classmethod
    def of(cls, tool: types.Tool) -> "Definition":
        return cls(description=tool.description or "", arguments=tool.input_schema, result=tool.output_schema)


Accepted = dict[str, dict[str, Definition]]
"""By connector, and by the server's name for the tool."""
_ACCEPTED = TypeAdapter(Accepted)


def read(folder: Path) -> Accepted:
    path = folder / FILE
    try:
        return _ACCEPTED.validate_json(read_text(path, limits.RESULT_BYTES)) if path.exists() else {}
    except ValidationError as error:
        raise ConfigError(f"{FILE}: {describe_errors(error.errors())}") from None


def write(folder: Path, accepted: Accepted) -> None:
    draft = folder / f"{FILE}.new"
    try:
        draft.write_text(json.dumps(_ACCEPTED.dump_python(accepted), indent=2) + "\n")
        draft.replace(folder / FILE)
    except OSError as error:
        raise ConfigError(f"cannot write {FILE} in {folder}: {error.strerror}") from None


async def offered_by(client: Client) -> dict[str, types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    return tools
