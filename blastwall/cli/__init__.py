"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import io
import os
import sys
from typing import Annotated, Any

import typer

from blastwall.cli import (
    attention,
    audit,
    controls,
    decisions,
    documents,
    evals,
    importing,
    local,
    mcp,
    operations,
    runs,
    undos,
)
from blastwall.domain.visible import reveal
from blastwall_client.errors import BlastwallError
from blastwall_client.places import ENV_VARIABLE

app = typer.Typer(
    help="Lets an AI agent act on ticketing, CRM and mail systems with a bounded blast radius.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _choose_env(
    env: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"Lay blastwall.NAME.toml over the config. Or set {ENV_VARIABLE}."),
    ] = None,
) -> None:
    if env is not None:
        os.environ[ENV_VARIABLE] = env


_PANELS: dict[str, list[Any]] = {
    "In the project's folder": [
        local.demo,
        local.init,
        local.up,
        local.serve,
        local.worker,
        local.migrate,
        local.token,
        operations.doctor,
        operations.backup,
        operations.restore,
        operations.quarantine,
    ],
    "Runs": [
        runs.run,
        runs.answer,
        runs.runs,
        runs.show,
        runs.history,
        runs.cancel,
        attention.attention,
        attention.notifications,
        runs.continue_,
    ],
    "Decisions": [
        decisions.approvals,
        decisions.approve,
        decisions.reject,
        decisions.edit,
        attention.resolve,
        attention.propose_again,
        undos.undo,
        undos.dismiss,
    ],
    "Documents": [documents.ingest, documents.search, documents.collections],
    "Evidence": [evals.replay, evals.stats],
    "Controls": [controls.halt, controls.resume, controls.approvers],
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(_command.__name__.rstrip("_").replace("_", "-"), rich_help_panel=_panel)(_command)
app.add_typer(importing.app, name="import", rich_help_panel="In the project's folder")
app.add_typer(mcp.app, name="mcp", rich_help_panel="Runs")
app.add_typer(evals.app, name="eval", rich_help_panel="Evidence")
app.add_typer(audit.app, name="audit", rich_help_panel="Evidence")
app.add_typer(controls.tools, name="tools", rich_help_panel="Controls")
app.add_typer(controls.policy, name="policy", rich_help_panel="Controls")


def main() -> None:
    # A name that the terminal cannot show must not end a command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="blastwall")
    except BlastwallError as error:
        typer.echo(f"error: {reveal(error.message)}", err=True)
        sys.exit(1)
