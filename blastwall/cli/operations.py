"""Commands for whoever runs Blastwall. They work in the project's folder, without the API."""

from pathlib import Path
from typing import Annotated

import typer

from blastwall.cli.options import Yes

_RevokeTokens = Annotated[
    bool, typer.Option("--revoke-tokens", help="Revoke every token: the backup knows no later revocation.")
]


def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Check the config, the policy, the servers, the model and each connector. It changes nothing."""
    from blastwall.cli.checkup import check_up

    if not check_up(Path.cwd(), as_json=as_json):
        raise typer.Exit(1)


def backup(
    file: Annotated[
        Path | None, typer.Argument(help="The file to write. By default blastwall-DATE-TIME.zip.")
    ] = None,
    key: Annotated[bool, typer.Option(help="Put the secret key in too.")] = True,
) -> None:
    """Save the local stack's database to a file. The stack may be running."""
    from blastwall.cli import backups

    backups.back_up(file, with_key=key)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")],
    revoke_tokens: _RevokeTokens = False,
    yes: Yes = False,
) -> None:
    """Put a backup in place of the local stack's database. Blastwall then starts halted."""
    from blastwall.cli import backups

    backups.restore(file, revoke_tokens=revoke_tokens, yes=yes)


def quarantine(revoke_tokens: _RevokeTokens = False, yes: Yes = False) -> None:
    """After restoring the database by other means: halt, and keep its old writes from going out again."""
    from blastwall.cli import backups

    backups.quarantine_in_place(revoke_tokens=revoke_tokens, yes=yes)
