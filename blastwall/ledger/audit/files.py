"""The audit's files, as JSON Lines and as CSV. An export has the same records in both, so both verify."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Annotated, TextIO, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from blastwall.domain.audit import Checkpoint, FileFormat, Flaw
from blastwall.domain.validation import describe_errors
from blastwall.domain.values import Json, JsonObject
from blastwall.domain.visible import reveal
from blastwall.infra.text_files import encoding_of
from blastwall.ledger.audit.records import Entry, Record
from blastwall_client.errors import InvalidInput

_Raw = TypeVar("_Raw")

_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])
_COLUMNS = (
    "type", "chain", "seq", "at", "kind", "step", "actor", "tool", "data", "contents", "version", "hash",
)  # fmt: skip
_JSON_COLUMNS = ("data", "contents")
_PLAIN = re.compile(r"\w[\w .:@+-]*")
# Where lists are split at semicolons, a spreadsheet would start a cell there.
_SEMICOLON_BEFORE_FORMULA = re.compile(r";(?=[\s\\\"]*[-=+@])")
_BEFORE_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-=+@\uff0b\uff0d\uff1d\uff20])")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_CHUNK_BYTES = 256_000
_LONGEST_CELL = 2**31 - 1


def write(records: Iterable[Record], file_format: FileFormat) -> Iterator[bytes]:
    if file_format == "csv":
        return _chunks(_csv_lines(_COLUMNS, map(_to_row, records)))
    return _chunks(map(line_of, records))


def write_objects(objects: Iterable[JsonObject]) -> Iterator[bytes]:
    return _chunks(json.dumps(each) + "\n" for each in objects)


def write_table(columns: Sequence[str], rows: Iterable[JsonObject]) -> Iterator[bytes]:
    """CSV for people to read, which need not give the values back."""
    return _chunks(_csv_lines(columns, ([_readable_cell(row[name]) for name in columns] for row in rows)))


def _chunks(lines: Iterable[str]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line.encode(errors="backslashreplace")  # Half a surrogate pair becomes its JSON escape.
        if len(chunk) > _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def line_of(record: Record) -> str:
    return json.dumps(record.model_dump(), separators=(",", ":")) + "\n"


def read(path: Path) -> Iterator[Record | Flaw]:
    """A flaw stands for each line that is no record."""
    with _opened(path) as file:
        first = file.readline()
        if first.replace('"', "").strip() != ",".join(_COLUMNS):
            for number, line in enumerate(chain([first], file), start=1):
                if line.strip():
                    yield _parsed(_loads, line, number)
            return
        csv.field_size_limit(_LONGEST_CELL)
        rows = csv.reader(file)
        for row in filter(None, rows):
            yield _parsed(_from_row, row, rows.line_num + 1)


def read_checkpoints(path: Path) -> list[Checkpoint]:
    """Those of a file of checkpoints, or of an earlier export."""
    found = []
    for record in read(path):
        if isinstance(record, Flaw):
            raise InvalidInput(f"{path}: {record.message}")
        if isinstance(record, Checkpoint):
            found.append(record)
    if not found:
        raise InvalidInput(f"{path} holds no checkpoint")
    return found


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open("rb") as file:
            encoding = encoding_of(file.peek(2))
            yield io.TextIOWrapper(file, encoding, errors="replace", newline="")
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    except csv.Error as error:
        raise InvalidInput(f"{path} is not valid CSV: {error}") from None


def _parsed(parse: Callable[[_Raw], Json], raw: _Raw, number: int) -> Record | Flaw:
    try:
        return _RECORD.validate_python(parse(raw))
    except ValidationError as error:
        cause = describe_errors(error.errors())
    except (ValueError, RecursionError) as error:
        cause = str(error)
    return Flaw(code="file", message=f"Line {number} cannot be read: {cause}")


def _loads(text: str) -> Json:
    return json.loads(text, object_pairs_hook=_object, parse_constant=_finite, parse_float=_finite)


def _object(pairs: list[tuple[str, Json]]) -> JsonObject:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("a key occurs twice, so that two readers could see different values")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number")
    return number


def _csv_lines(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield "\ufeff"  # Without it, Excel does not take the file for UTF-8.
    for row in chain([columns], rows):
        line = io.StringIO()
        csv.writer(line).writerow(row)
        yield line.getvalue()


def _to_row(record: Record) -> list[str]:
    fields = record.model_dump()
    if isinstance(record, Entry):
        fields["tool"] = _tool_in(record.data)
    else:
        fields = {"type": fields.pop("type"), "data": fields}
    return [_cell(name, fields.get(name)) for name in _COLUMNS]


def _from_row(row: list[str]) -> JsonObject:
    if len(row) != len(_COLUMNS):
        raise ValueError(f"it has {len(row)} cells, not {len(_COLUMNS)}")
    fields = {name: _value(name, cell) for name, cell in zip(_COLUMNS, row, strict=True)}
    if fields["type"] == "event":
        if fields.pop("tool") != _tool_in(fields["data"]):
            raise ValueError("its tool is not that of its data")
        return fields
    if not isinstance(fields["data"], dict) or sum(map(bool, row)) != 2:
        raise ValueError("a row that is no event has a type and data, and nothing else")
    return {**fields["data"], "type": fields["type"]}


def _tool_in(data: Json) -> str | None:
    return str(data["tool"]) if isinstance(data, dict) and "tool" in data else None


def _cell(column: str, value: Json) -> str:
    """It begins with a letter, a digit, a bracket or an apostrophe, so no spreadsheet runs it."""
    if value is None:
        return ""
    if column not in _JSON_COLUMNS and _PLAIN.fullmatch(str(value)):
        return str(value)
    text = _SEMICOLON_BEFORE_FORMULA.sub(r"\\u003b", json.dumps(value, ensure_ascii=False))
    return text if isinstance(value, dict | list) else f"'{text}"


def _readable_cell(value: Json) -> str:
    """One line, with an apostrophe wherever a spreadsheet could begin a formula."""
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
    text = reveal(", ".join(value) if isinstance(value, list) else str(value))
    text = text.replace("\n", " ").replace("\t", " ")
    return text if _NUMBER.fullmatch(text) else _BEFORE_FORMULA.sub(r"\1'", text)


def _value(column: str, cell: str) -> Json:
    if cell.startswith("'") or (cell and column in _JSON_COLUMNS):
        return _loads(cell.removeprefix("'"))
    return cell or None
