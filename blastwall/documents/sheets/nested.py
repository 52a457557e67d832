"""Lists and objects that an export has written into cells, as JSON or as Python prints them."""

import ast
import json
import re
from typing import Any

from blastwall.documents.sheets.json_lines import load_json
from blastwall_client.errors import InvalidInput

# Only texts, with only the escapes that Python prints, so that its parser meets nothing surprising.
_ESCAPE = r"""\\[\\'"nrtxuU]"""
_TEXT = rf"""(?:'(?:[^'\\\n]|{_ESCAPE})*+'|"(?:[^"\\\n]|{_ESCAPE})*+")"""
_PRINTED_LIST = re.compile(rf"\[{_TEXT}(?:, {_TEXT})*+\]")
_MOST_CHARS = 1_000_000


def nested_values(cells: dict[int, Any]) -> dict[int, Any]:
    """The cells that are lists or objects. Text counts only where the whole column is such text."""
    native = {row: cell for row, cell in cells.items() if isinstance(cell, list | dict)}
    if native or not all(
        isinstance(cell, str) and cell[0] + cell[-1] in ("[]", "{}") for cell in cells.values()
    ):
        return native
    parsed = {row: _parse(cell) for row, cell in cells.items()}
    unparsed = {row: [cells[row]] for row, value in parsed.items() if value is None}
    return parsed | unparsed if 2 * len(unparsed) < len(parsed) else {}


def _parse(text: str) -> Any:
    try:
        printed = len(text) <= _MOST_CHARS and text.count("'") > 1 and _PRINTED_LIST.fullmatch(text)
        return load_json(json.dumps(ast.literal_eval(text)) if printed else text)
    except (InvalidInput, SyntaxError):
        return None
