"""Commands about documents and records."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from blastwall.cli import options
from blastwall.cli.options import AsJson, Yes, client, output
from blastwall_client.errors import InvalidInput

_DEFAULT = "documents"


class _DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


def ingest(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Files and folders.")] = None,
    collection: Annotated[str | None, typer.Option(help=f'The collection, if not "{_DEFAULT}".')] = None,
    readers: Annotated[
        str | None,
        typer.Option(
            help='Who may read them, such as "ana,role:legal". For new files, everybody if not given.'
        ),
    ] = None,
    table: Annotated[
        bool, typer.Option("--table", help="Make CSV, XLSX or JSON Lines rows the collection's own records.")
    ] = False,
    encoding: Annotated[
        str | None,
        typer.Option(help='The encoding of every text file, such as "cp1251". Or it is detected for each.'),
    ] = None,
    date_order: Annotated[
        _DateOrder | None, typer.Option(help="Day or month first, if a table's own dates do not show it.")
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(help='The decimal mark, "." or ",", if a table\'s numbers do not show it.')
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(help="With --table: the sheet. The first with rows, if not given.")
    ] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Remove these. With no PATH, the whole --collection.")
    ] = False,
    wait: Annotated[
        bool, typer.Option(help="Wait for the vectors too, and not just for keyword search.")
    ] = True,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Add documents, skipping unchanged ones and replacing changed ones. Exits with 1 if all of them fail."""
    from blastwall.cli.ingesting import Ingest, files_under
    from blastwall.cli.rendering.documents import print_names

    if not paths and not (remove and collection):
        raise InvalidInput(
            "name files or folders; or, to remove a whole collection, --remove --collection NAME"
        )
    job = Ingest(client(), collection or _DEFAULT, quiet=as_json)
    if remove and paths:
        names = list(files_under(paths, must_exist=False))
        question = f"Remove {len(names):,} from {collection or _DEFAULT}?"
        options.confirm(question, yes=yes, preview=lambda: print_names(names))
        job.remove(names)
    elif remove:
        options.confirm(f"Remove all of {collection}?", yes=yes)
        job.remove(None)
    else:
        allowed = None if readers is None else readers.split(",")
        job.add(
            files_under(paths or []),
            readers=allowed,
            table=table,
            encoding=encoding,
            date_order=date_order,
            decimal=decimal,
            sheet=sheet,
        )
        if wait:
            job.wait_for_vectors()
    output({"items": job.files, "counts": job.counts, "runs": job.runs}, as_json, lambda _: job.sum_up())
    if job.stopped or set(job.counts) == {"failed"}:
        raise typer.Exit(1)


def search(
    query: Annotated[str, typer.Argument(help="What to look for.")],
    collection: Annotated[
        str | None, typer.Option(help="One collection. All that you may read, if not given.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most passages to list.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Find passages by keywords and by meaning."""
    from blastwall.cli.rendering.documents import print_found

    output(client().search(query, collection=collection, limit=limit), as_json, print_found)


def collections(
    rebuild: Annotated[bool, typer.Option("--rebuild", help="First build the search index anew.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the collections that you may read, with their fields."""
    from blastwall.cli.rendering.documents import print_collections

    api = client()
    if rebuild:
        api.rebuild_index()
    output(api.collections(), as_json, print_collections)
