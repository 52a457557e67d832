"""`blastwall mcp`: serving MCP on stdio, and accepting the tools of a server behind the gate."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blastwall.cli.options import Yes, client, confirm
from blastwall.domain.visible import reveal
from blastwall_client.errors import BlastwallError, ConfigError

if TYPE_CHECKING:
    from blastwall.infra.settings import Settings
    from blastwall.tools import Toolkit

app = typer.Typer()


@app.callback(invoke_without_command=True)
def serve(
    context: typer.Context,
    run: Annotated[
        str | None,
        typer.Option(
            envvar="BLASTWALL_RUN", help="Put the calls in a run of this name, such as a ticket's id."
        ),
    ] = None,
) -> None:
    """Serve your tools over MCP on stdio, as the holder of BLASTWALL_TOKEN."""
    if context.invoked_subcommand is None:
        with client() as api, suppress(KeyboardInterrupt):
            from blastwall.mcp import stdio

            asyncio.run(stdio.serve(api.url, os.environ["BLASTWALL_TOKEN"].strip(), run))


@app.command()
def accept(
    connector: Annotated[str, typer.Argument(help="The connector's name in blastwall.toml.")],
    token_env: Annotated[
        str | None,
        typer.Option(help="The variable that holds your own token for the server, if it needs one."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Accept nothing, and fail if any has changed.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Show how an MCP server's listed tools have changed, and accept them as they are now."""
    from blastwall.connectors.mcp import accepted, review
    from blastwall.infra.settings import load_settings

    settings = load_settings(Path.cwd())
    seen = asyncio.run(review.review(settings, connector, token_env))
    for line in seen.changes:
        typer.echo(reveal(line))
    if seen.hidden:
        typer.echo(reveal(f"Not listed, so hidden: {', '.join(seen.hidden)}."))
    for tool in seen.doubtful:
        typer.echo(reveal(f"warning: {tool} is listed as a read, and the server says that it is not one."))
    _check_start(settings, connector, review.toolkit_of(settings, connector, seen))
    if not seen.changes:
        typer.echo("Nothing has changed.")
    elif check:
        raise typer.Exit(1)
    else:
        confirm("Accept these?", yes=yes)
        review.accept(settings, connector, seen)
        typer.echo(f"Wrote {accepted.FILE}. It takes effect when Blastwall next starts.")


def _check_start(settings: "Settings", connector: str, toolkit: "Toolkit") -> None:
    """Its tools must also go with the project's others, which may have faults of their own."""
    from blastwall.connectors.mcp import accepted
    from blastwall.wiring import load_catalog

    ready = accepted.read(settings.folder)
    others = {
        name: table
        for name, table in settings.connectors.items()
        if name != connector and (table.get("type") != "mcp" or name in ready)
    }
    rest = settings.model_copy(update={"connectors": others})

    def fault_with(*toolkits: "Toolkit") -> str | None:
        try:
            load_catalog(rest, *toolkits)
        except BlastwallError as error:
            return error.message.replace("toolkit 1", f"connectors.{connector}")
        return None

    if (fault := fault_with(toolkit)) and fault != fault_with():
        raise ConfigError(fault)
    if fault:
        typer.echo(
            reveal(f"warning: the rest of the project does not load, so Blastwall will not start: {fault}")
        )
