"""Reading text files as editors, spreadsheets and Windows save them."""

import codecs
from pathlib import Path

from blastwall.domain.errors import ConfigError


def read_text(path: Path, max_bytes: int) -> str:
    """The file's text with "\\n" line ends, whatever its encoding."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise ConfigError(f"{path} is over the limit of {max_bytes:,} bytes")
    try:
        text = _decode(data)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{path} is not a text file; save it as plain text or CSV, in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(start: bytes) -> str:
    """By its first bytes. PowerShell's `>` writes UTF-16."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def _decode(data: bytes) -> str:
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError:
        if encoding_of(data) == "utf-16":
            raise
        return data.decode("cp1252")
