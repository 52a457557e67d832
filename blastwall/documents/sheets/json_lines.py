"""JSON Lines, or one JSON array of objects."""

import io
import json
from collections.abc import Iterator

from blastwall.documents.files import limits
from blastwall.documents.files.reading import Unreadable
from blastwall.documents.files.text import clean
from blastwall.documents.sheets.grid import Grid, unused_name
from blastwall.documents.sheets.lines import is_fence
from blastwall.documents.sheets.sheet import CellProblem
from blastwall.domain.limits import NESTING
from blastwall.domain.values import Json
from blastwall_client.errors import InvalidInput


def json_grid(text: str) -> Grid:
    grid = Grid()
    names: dict[str, str] = {}
    cells = 0
    for number, record in _records(text, grid.problems):
        cells += len(record) or 1
        limits.check(cells, limits.CELLS, "cells")
        for key, value in record.items():
            if key not in names:
                limits.check(len(names) + 1, limits.COLUMNS, "columns")
                names[key] = unused_name(key, grid.columns)
                grid.columns[names[key]] = {}
            if value is not None and value != "":
                grid.columns[names[key]][number] = value
    if grid.problems and not cells:
        raise Unreadable(f"it is not JSON Lines ({grid.problems[0]})")
    return grid


def _records(text: str, problems: list[CellProblem]) -> Iterator[tuple[int, dict[str, Json]]]:
    whole = text.lstrip().startswith("[")
    for line_number, line in enumerate([text] if whole else io.StringIO(text, newline=None), 1):
        limits.check(line_number, limits.CELLS, "lines")
        if not line.strip() or is_fence(line):
            continue
        try:
            parsed = load_json(line)
        except InvalidInput as error:
            problems.append(CellProblem(line_number, None, clean(line).strip(), error.message))
            continue
        for number, record in enumerate(parsed, 1) if whole else [(line_number, parsed)]:
            if isinstance(record, dict):
                yield number, record
            else:
                fix = 'it is not an object; write each record like {"name": "Acme"}'
                problems.append(CellProblem(number, None, json.dumps(record), fix))


def load_json(text: str) -> Json:
    """Unlike `parse_json`, this mends what PostgreSQL would refuse, so that one value does not lose a row."""
    try:
        return _cleaned(json.loads(text, parse_constant=str, parse_float=_float, strict=False))
    except RecursionError:
        raise InvalidInput(f"it is nested deeper than the limit of {NESTING} levels") from None
    except json.JSONDecodeError as error:
        raise InvalidInput(f"it is not valid JSON at character {error.pos + 1} ({error.msg})") from None
    except ValueError:
        raise InvalidInput("it holds a number with thousands of digits; put that in quotes") from None


def _float(text: str) -> float | str:
    return text if abs(value := float(text)) == float("inf") else value


def _cleaned(value: Json, depth: int = 0) -> Json:
    if depth > NESTING:
        raise RecursionError
    if isinstance(value, dict):
        return {clean(key): _cleaned(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, depth + 1) for item in value]
    return clean(value).strip() if isinstance(value, str) else value
