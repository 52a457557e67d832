"""Limits on one file. docs/reference/file-formats.md lists them for users."""

from blastwall.documents.files.reading import Unreadable

FILE_BYTES = 100_000_000
UNPACKED_BYTES = 200_000_000
ZIP_MEMBERS = 10_000
TEXT_CHARS = 20_000_000
PAGES = 10_000
CELLS = 10_000_000
COLUMNS = 1_000
ATTACHMENTS = 100


def check(count: int, most: int, unit: str) -> None:
    if count > most:
        raise Unreadable(f"it is over the limit of {most:,} {unit}", code="too_large")
