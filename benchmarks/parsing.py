"""What it costs to parse files in a child process.

uv run python -m benchmarks.parsing
"""

import asyncio
import os
import pickle
import resource
from functools import partial

import psutil
import typer

from benchmarks.speed.timing import medians, timed
from blastwall.documents.parsing.jobs import parse_document, parse_table
from blastwall.documents.parsing.pool import ParserPool
from blastwall.documents.settings import ParsingSettings

_FILES = 200
_ROWS, _COLUMNS = 50_000, 10


def table() -> bytes:
    """Its columns hold numbers and short texts by turns."""
    header = ",".join(f"column{column}" for column in range(_COLUMNS))
    rows = (
        ",".join(f"text {row} {column}" if column % 2 else str(row * column) for column in range(_COLUMNS))
        for row in range(_ROWS)
    )
    return "\n".join([header, *rows]).encode()


def peak_of_parsing(data: bytes) -> float:
    """In megabytes, with the answer as the child would send it."""
    pickle.dumps(parse_table("table.csv", data))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


async def main() -> None:
    parsers = ParserPool(ParsingSettings())
    short = partial(parse_document, "note.txt", b"A short note about an order. " * 20, None)
    await parsers.run(short)
    child = psutil.Process(await parsers.run(os.getpid))
    typer.echo(f"A child's start and first file: {sum(child.cpu_times()[:2]):.2f} s of CPU")

    ways = {"a child": partial(parsers.run, short), "a thread": partial(asyncio.to_thread, short)}
    taken = await medians({name: timed(way) for name, way in ways.items()}, _FILES)
    for name, seconds in taken.items():
        typer.echo(f"A short file in {name}: {seconds * 1000:.2f} ms")

    peak = await parsers.run(partial(peak_of_parsing, table()))
    typer.echo(f"A table of {_ROWS:,} rows and {_COLUMNS} columns: {peak:.0f} MB at the peak")


if __name__ == "__main__":
    from benchmarks import parsing  # A child cannot import a job from `__main__`.

    asyncio.run(parsing.main())
