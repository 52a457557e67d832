"""`blastwall import`: config and policy lines from a description of an outside system."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Write tools and policy lines for review, from an API's description.", no_args_is_help=True
)


@app.command()
def openapi(
    file: Annotated[Path, typer.Argument(help="OpenAPI 2, 3.0 or 3.1, in JSON or YAML.")],
    operations: Annotated[
        list[str] | None,
        typer.Option("--operation", "-o", help='An operation id, or "GET /path". * matches anything.'),
    ] = None,
    tags: Annotated[list[str] | None, typer.Option("--tag", help="All operations with this tag.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every operation.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="Show what each would become, and stop.")] = False,
    name: Annotated[
        str | None, typer.Option(help="The connector's name, with which each tool's name starts.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Where the API is, if not as described.")] = None,
    credential: Annotated[
        str | None, typer.Option(help="A credential of the config. A new name makes one for personal tokens.")
    ] = None,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Send no credential. Reads start closed.")
    ] = False,
    role: Annotated[
        str | None, typer.Option(help="The role that may use the writes. By default NAME_users.")
    ] = None,
    approver: Annotated[
        str | None, typer.Option(help="The role that approves and owns them. By default NAME_leads.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the additions, and write nothing.")
    ] = False,
) -> None:
    """Append picked operations to this folder's config and policy. At a terminal, it asks which."""
    from blastwall.cli.openapi_import import Request, import_openapi
    from blastwall.cli.picking import Picks

    picks = Picks(operations or [], tags or [], everything)
    request = Request(
        name=name, url=url, credential=credential, anonymous=anonymous, role=role, approver=approver
    )
    import_openapi(file, picks, request, listing=listing, dry_run=dry_run)
