"""Policy, config and instructions. They are UTF-8 or UTF-16 only: a wrong guess could void a deny."""

import codecs
from pathlib import Path
from typing import TextIO

from blastwall_client.errors import ConfigError

_UTF16_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def read_text(path: Path, max_bytes: int) -> str:
    """The file's text with "\\n" line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise ConfigError(f"{path} is over the limit of {max_bytes:,} bytes")
    encoding = encoding_of(data)
    try:
        text = _with_plain_line_ends(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = _with_plain_line_ends(error.object[: error.start].decode(encoding)).count("\n") + 1
        stray = f"the byte 0x{error.object[error.start]:02X} is not {encoding.removesuffix('-sig').upper()}"
        raise ConfigError(
            f"{path}, line {line}: {stray}; check that line, and save the file as UTF-8"
        ) from None
    if "\0" in text:
        raise ConfigError(f"{path} is not a text file; save it as plain text or CSV, in UTF-8")
    return text


def encoding_of(start: bytes) -> str:
    """By its first bytes. PowerShell's `>` writes UTF-16."""
    return "utf-16" if start[:2] in _UTF16_MARKS else "utf-8-sig"


def open_to_append(path: Path) -> TextIO:
    """In the encoding that the file has."""
    with path.open("a+b") as file:
        file.seek(0)
        return path.open("a", encoding=_UTF16_MARKS.get(file.read(2), "utf-8"))


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
