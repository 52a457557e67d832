"""`backup`, `restore` and `quarantine`."""

import asyncio
import logging
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import typer

from blastwall.cli.ledger_access import with_ledger
from blastwall.cli.options import confirm
from blastwall.domain.values import JsonObject
from blastwall.infra.database import Database
from blastwall.infra.keys import KEY_FILE
from blastwall.infra.logs import configure_logs
from blastwall.infra.settings import load_settings
from blastwall.ledger.ledger import open_ledger
from blastwall.local_stack import LocalStack, archives, borrow_database, dumps
from blastwall.local_stack.folders import explaining_os_errors, prepare_state_folder, write_private
from blastwall.service.recovery.quarantine import Quarantine, quarantine
from blastwall.service.recovery.restrictions import Restrictions, impose, read_restrictions
from blastwall_client.errors import ConfigError, Unavailable


def back_up(file: Path | None, *, with_key: bool) -> None:
    state = _local_state("Back that up with its own tools, such as pg_dump")
    if not (state / "postgres" / "data").exists():
        raise ConfigError(f"there is no local database in {state} yet; `blastwall up` makes one")
    file = file or Path(f"blastwall-{_stamp()}.zip")
    with borrow_database(state) as url:
        has_key = archives.write_backup(file, url, state, with_key=with_key)
    typer.echo(f"Wrote {file} ({file.stat().st_size:,} bytes).")
    if has_key:
        typer.echo("It holds every payload, and the secret key that opens people's credentials. Guard it.")
    else:
        typer.echo(
            "It holds every payload. Keep the secret key too: a restore needs it, and it is not inside."
        )


def restore(file: Path, *, revoke_tokens: bool, yes: bool) -> None:
    state = _local_state("Restore that with its own tools, and run `blastwall quarantine` before all else")
    with explaining_os_errors():
        prepare_state_folder(state)
    with archives.opened_backup(file, state) as backup:
        taken = f"{backup.manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC"
        confirm(f"Replace the local database with the backup of {taken}?", yes=yes)
        # As the stack's owner, so that nothing runs meanwhile. Temporal's workflows hold nothing to restore.
        with LocalStack(state, temporal=False) as servers:
            assert servers.database_url
            # Made safe aside, so that the old ledger is never in place with its writes still to send.
            with dumps.replacing(servers.database_url, backup.dump) as draft:
                present = _keep_present(servers.database_url, state, backup.manifest.taken_at)
                done = asyncio.run(_quarantine_at(draft, revoke_tokens, present))
            if backup.key:
                write_private(state / KEY_FILE, backup.key)
    typer.echo(f"Restored the backup of {taken}.")
    if archives.key_mark(state) != backup.manifest.key_mark:
        typer.echo(
            "warning: the secret key is not the one of the backup. Until it is, stored credentials do not "
            "open, audit checkpoints get another signer, and totals leave out erased records' writes.",
            err=True,
        )
    _report(done, revoke_tokens, present)


def quarantine_in_place(*, revoke_tokens: bool, yes: bool) -> None:
    confirm("Hand off every open run, make its unfinished writes unknown, and halt?", yes=yes)
    work = partial(quarantine, revoke_tokens=revoke_tokens)
    _report(with_ledger(lambda ledger: ledger.transact(work)), revoke_tokens, None)


def _local_state(advice: str) -> Path:
    configure_logs(logging.WARNING)
    settings = load_settings(Path.cwd())
    if settings.database_url:
        raise ConfigError(f"this is for the local stack, and the project names a database. {advice}")
    return settings.state_folder


async def _quarantine_at(url: str, revoke_tokens: bool, present: Restrictions | None) -> Quarantine:
    async with open_ledger(url) as ledger:
        done = await ledger.transact(partial(quarantine, revoke_tokens=revoke_tokens))
        if present:
            await ledger.transact(partial(impose, present))
        return done


def _keep_present(url: str, state: Path, since: datetime) -> Restrictions | None:
    """It is the only record of what has happened since the backup."""
    if not dumps.has_ledger(url):
        return None
    file = state / f"before-restore-{_stamp()}.zip"
    try:
        archives.write_backup(file, url, state, with_key=True)
    except Unavailable as error:
        raise Unavailable(
            f"nothing was restored, as the present database cannot be saved first: {error.message}\n"
            f"If it is damaged, move {state / 'postgres'} away, and restore again."
        ) from None
    typer.echo(f"Saved the present database as {file}.")
    with closing(Database(url)) as database:
        return database.transact_blocking(partial(read_restrictions, since))


def _report(done: Quarantine, revoked: bool, present: Restrictions | None) -> None:
    tokens = "Tokens that were revoked since the backup " + ("stay revoked." if present else "work again.")
    tokens = f"Tokens revoked: {done.tokens}" if revoked else tokens
    typer.echo(
        f"Open runs handed off: {done.runs}\n"
        f"Writes now unknown: {done.writes}\n"
        f"Undos now in doubt: {done.undos}\n"
        f"{tokens}\n"
        "Writes are halted. Start Blastwall, and have your approvers go through `blastwall attention`, which "
        "shows each only what they may see. `blastwall resolve` takes many writes at once. "
        "Then `blastwall resume`."
    )
    for erasure in present.erasures if present else ():
        typer.echo(f"warning: erased content is back. {_how_to_repeat(erasure)}", err=True)
    if done.processes:
        typer.echo(
            f"warning: Blastwall was running on this database (processes: {done.processes}), so old writes "
            "may have gone out again already. Look at `blastwall runs`.",
            err=True,
        )


def _how_to_repeat(erasure: JsonObject) -> str:
    if "subjects" not in erasure:
        scope = f"--user {erasure['user']}" if "user" in erasure else f"--before {erasure['before']}"
        return f"Run `blastwall audit erase {scope}` again."
    return (
        f"Run `blastwall audit erase --subject ID` again, for the request {erasure.get('reason', '')!r}. "
        f"Its identifiers were not kept. `blastwall audit find` prints these pseudonyms for them: "
        f"{', '.join(erasure['subjects'])}."
    )


def _stamp() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
