"""Commands that work in the project's folder, without the API."""

from pathlib import Path
from typing import Annotated

import typer

from blastwall.cli.options import parse_seconds
from blastwall_client.errors import InvalidInput
from blastwall_client.places import DEFAULT_PORT

_Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on. 0 takes any free one.")]
_Host = Annotated[
    str, typer.Option(help="The address to listen on. Beyond loopback, put a proxy with TLS in front.")
]
_Connectors = Annotated[
    list[str] | None,
    typer.Option(
        "--connector",
        metavar="NAME",
        help="Add a connector's config and policy, also to an existing project: redmine, jira, zendesk, "
        "hubspot, salesforce, http, sql or smtp.",
    ),
]


def demo(yes: Annotated[bool, typer.Option("--yes", "-y", help="Run unattended, and exit.")] = False) -> None:
    """See it work on a sample company, in about a minute. Needs no key.

    It then stays up for your own tasks.
    """
    from blastwall.cli.demo import run_demo

    run_demo(unattended=yes)


def init(
    folder: Annotated[Path, typer.Argument(help="The project's folder. It is created if need be.")] = Path(),
    connectors: _Connectors = None,
) -> None:
    """Write a working config, policy and toolkit."""
    from blastwall.cli.scaffold import initialise

    typer.echo(initialise(folder, connectors or []))


def up(
    port: _Port = DEFAULT_PORT,
    host: _Host = "127.0.0.1",
    temporal_ui: Annotated[
        bool, typer.Option("--temporal-ui", help="Also serve Temporal's web interface, on 127.0.0.1 only.")
    ] = False,
) -> None:
    """Run the API and a worker, with PostgreSQL and Temporal unless the config names existing ones.

    Ctrl-C waits for the writes in flight. A second one does not.
    """
    from blastwall.cli.starting import for_life, own_servers, stoppable
    from blastwall.infra.settings import load_settings

    with stoppable(), own_servers(load_settings(Path.cwd()), temporal_ui=temporal_ui) as (stack, ready):
        with for_life():
            from blastwall.cli import processes
        processes.up(host, port, stack, ready)


def serve(port: _Port = DEFAULT_PORT, host: _Host = "127.0.0.1") -> None:
    """Run the API alone, against existing servers."""
    from blastwall.cli.starting import for_life

    with for_life():
        from blastwall.cli import processes
    processes.serve(host, port)


def worker() -> None:
    """Run a worker alone, against existing servers."""
    from blastwall.cli.starting import for_life

    with for_life():
        from blastwall.cli import processes
    processes.work()


def migrate(
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Take the ledger over from another environment, or from none.")
    ] = False,
) -> None:
    """Bring the database's schema up to date. `up`, `serve` and `worker` do so too."""
    from blastwall.cli.ledger_access import with_ledger
    from blastwall.infra.settings import load_settings
    from blastwall.ledger import controls

    if adopt:
        env = load_settings(Path.cwd()).env
        with_ledger(
            lambda ledger: ledger.transact(lambda tx: controls.LockedControls.lock(tx).adopt(env)),
            of_any_env=True,
        )
        typer.echo(f"The ledger belongs to {f'the environment {env}' if env else 'no environment'}.")
    else:
        with_ledger(lambda ledger: ledger.transact(controls.read))
    typer.echo("The schema is up to date.")


def token(
    user: Annotated[
        str | None, typer.Argument(help="A user. With --revoke, also a token or a token's id.")
    ] = None,
    for_agent: Annotated[
        bool,
        typer.Option("--for-agent", help="For their outside agent: it makes calls, and decides nothing."),
    ] = False,
    agent: Annotated[
        str | None,
        typer.Option(
            help="With --for-agent: the one agent that it acts as. `mcp` if the config has it, or `default`."
        ),
    ] = None,
    link: Annotated[bool, typer.Option("--link", help="Print a link that signs in to the web app.")] = False,
    expires: Annotated[
        str | None,
        typer.Option(
            help='Its lifetime, such as "30d". Or else a token never expires, and a link lasts "1h".'
        ),
    ] = None,
    revoke: Annotated[
        bool, typer.Option("--revoke", help="Revoke that token, or all of that user's.")
    ] = False,
    list_them: Annotated[bool, typer.Option("--list", help="List the tokens in use.")] = False,
) -> None:
    """Print a new token for a user. Only its hash is stored."""
    from blastwall.cli.ledger_access import with_ledger
    from blastwall.infra.settings import load_settings
    from blastwall.service.access import tokens

    if for_agent + link + revoke + list_them > 1 or (expires and (revoke or list_them)):
        raise InvalidInput(
            "give one of --for-agent, --link, --revoke and --list; --expires is for a new token"
        )
    if agent and not for_agent:
        raise InvalidInput("--agent goes with --for-agent")
    seconds = parse_seconds(expires, "--expires")
    if list_them:
        for row in with_ledger(tokens.in_use):
            acts_as = f" as {row.agent}" if row.agent else ""
            until = f"  until {row.expires_at:%Y-%m-%d %H:%M}" if row.expires_at else ""
            typer.echo(
                f"{row.id}  {row.created_at:%Y-%m-%d %H:%M}  {row.kind:7}  {row.holder}{acts_as}{until}"
            )
    elif user is None:
        raise InvalidInput("name the user: blastwall token USER")
    elif revoke:
        for row in with_ledger(lambda ledger: tokens.revoke(ledger, user)):
            typer.echo(f"Revoked {row.id} of {row.holder}.")
    elif link:
        settings = load_settings(Path.cwd())
        typer.echo(with_ledger(lambda ledger: tokens.sign_in_link(ledger, settings, user, seconds)))
    elif for_agent:
        settings = load_settings(Path.cwd())
        typer.echo(with_ledger(lambda ledger: tokens.issue_for_agent(ledger, settings, user, agent, seconds)))
    else:
        typer.echo(with_ledger(lambda ledger: tokens.issue(ledger, user, seconds=seconds)))
