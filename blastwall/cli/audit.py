"""Commands that prove the record, check it, and erase from it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blastwall.cli import options
from blastwall.cli.options import AsJson, Since, ToolName, Until, Yes, client, output
from blastwall.infra.private_files import save_private
from blastwall_client.errors import InvalidInput

if TYPE_CHECKING:
    from blastwall.domain.audit import Checkpoint

app = typer.Typer(
    help="Export, verify and report on the record; find and erase a person.", no_args_is_help=True
)

_Reason = Annotated[str, typer.Option("--reason", "--note", help="Why. It goes into the trace, and stays.")]
_SUBJECT = typer.Option(
    "--subject",
    help="A whole identifier of one person, such as an address or a record's name. Repeat it for each.",
)
_POSTED_BYTES = 1_500_000
_KEY_FILE_BYTES = 1_000


class _About(StrEnum):
    HALTS = "halts"
    STANDING = "standing"
    POLICY = "policy"


class _Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


@app.command()
def export(
    to: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The file to write.")],
    run: Annotated[str | None, typer.Argument(help="One run. All of the time span, if not given.")] = None,
    run_option: Annotated[str | None, typer.Option("--run", help="The same as the argument.")] = None,
    since: Since = None,
    until: Until = None,
    file_format: Annotated[
        _Format | None, typer.Option("--format", help="The format. The file's name decides, if not given.")
    ] = None,
) -> None:
    """Write a run, or a time span, to a signed file that can be verified anywhere."""
    from blastwall.cli.rendering.lines import say

    chosen = file_format or (_Format.CSV if to.suffix.lower() == ".csv" else _Format.JSONL)
    span = options.parse_span(since, until)
    save_private(
        to, client().audit_export(run=options.either(run, run_option, "--run"), format=chosen.value, **span)
    )
    say(f"Wrote {to}. To check it: blastwall audit verify {to} --key KEY")


@app.command()
def report(
    run: Annotated[str | None, typer.Argument(help="One run. All of the time span, if not given.")] = None,
    run_option: Annotated[str | None, typer.Option("--run", help="The same as the argument.")] = None,
    since: Since = None,
    until: Until = None,
    to: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="The file to write, if not standard output."),
    ] = None,
    file_format: Annotated[
        _Format | None, typer.Option("--format", help="CSV, unless the file's name ends in .jsonl.")
    ] = None,
) -> None:
    """Write one row for each write: requester, approvers, amount, rule, outcome and undo."""
    chosen = file_format or (_Format.JSONL if to and to.suffix.lower() == ".jsonl" else _Format.CSV)
    span = options.parse_span(since, until)
    chunks = client().audit_report(run=options.either(run, run_option, "--run"), format=chosen.value, **span)
    if to:
        save_private(to, chunks)
        typer.echo(f"Wrote {to}.", err=True)
    else:
        for chunk in chunks:
            typer.echo(chunk, nl=False)


@app.command()
def find(
    subjects: Annotated[list[str], _SUBJECT],
    to: Annotated[
        Path | None,
        typer.Option("--output", "--export", "-o", dir_okay=False, help="Also write it all, as JSON Lines."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List all that is held about one person, such as a customer."""
    from blastwall.cli.rendering.audit import print_findings
    from blastwall.domain.audit import Findings

    if to is None:
        output(client().audit_find(*subjects), as_json, print_findings)
        return
    # The export begins with the findings, which spares a second search.
    chunks, start = client().audit_find_export(*subjects), bytearray()
    for chunk in chunks:
        start += chunk
        if b"\n" in chunk:
            break
    save_private(to, chain([bytes(start)], chunks))
    output(Findings.model_validate_json(start.partition(b"\n")[0]), as_json, print_findings)
    typer.echo(
        f"Wrote {to}. It has whole runs, so take out what is about others before you hand it on.", err=True
    )


@app.command()
def verify(
    file: Annotated[Path | None, typer.Argument(help="An export. The live ledger, if not given.")] = None,
    keys: Annotated[
        list[str] | None, typer.Option("--key", help="A public key that you trust, or a file with it.")
    ] = None,
    held: Annotated[
        list[Path] | None,
        typer.Option("--checkpoint", "--checkpoints", help="A file of checkpoints that you hold."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Name what was edited, dropped, reordered or removed, and exit with 1. A file needs no server."""
    from blastwall.cli.rendering.audit import print_verification
    from blastwall.domain.audit import Verify
    from blastwall.ledger.audit import files, verifier

    trusted = [_key_of(key) for key in keys or ()]
    checkpoints = [checkpoint for path in held or () for checkpoint in files.read_checkpoints(path)]
    if file:
        result = verifier.verify(files.read(file), Verify(keys=trusted, checkpoints=checkpoints))
    else:
        result = client().audit_verify(keys=trusted, checkpoints=_newest(checkpoints))
    output(result, as_json, print_verification)
    if not result.ok:
        raise typer.Exit(1)


@app.command()
def key() -> None:
    """Print the public key that signs checkpoints and exports."""
    typer.echo(client().audit_key())


@app.command()
def seal() -> None:
    """Seal now, and print the newest checkpoint."""
    typer.echo(client().audit_seal().model_dump_json())


@app.command()
def checkpoints(
    after: Annotated[int, typer.Option(min=0, help="The number of the last one that you have.")] = 0,
) -> None:
    """Print the checkpoints, one a line, to keep elsewhere."""
    for checkpoint in client().audit_checkpoints(after=after):
        typer.echo(checkpoint.model_dump_json())


@app.command()
def controls(since: Since = None, until: Until = None, as_json: AsJson = False) -> None:
    """List what should never have happened. Exits with 1 if anything did."""
    from blastwall.cli.rendering.audit import print_controls

    span = options.parse_span(since, until)
    report = client().audit_controls(**span)
    output(report, as_json, print_controls)
    if report.breaches:
        raise typer.Exit(1)


@app.command()
def changes(
    about: Annotated[_About | None, typer.Option(help="Only changes of this kind.")] = None,
    tool: ToolName = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """List past halts, promotions and changes of the policy, newest first."""
    from blastwall.cli.rendering.audit import print_changes

    span = options.parse_span(since, until)
    output(client().audit_changes(about=about, tool=tool, **span), as_json, print_changes)


@app.command()
def erase(
    reason: _Reason,
    user: Annotated[str | None, typer.Option(help="The user whose content goes.")] = None,
    subjects: Annotated[list[str] | None, _SUBJECT] = None,
    before: Annotated[
        str | None,
        typer.Option("--older-than", "--before", help='Runs with no event since, such as "400d" or a date.'),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase a user's content, a customer's, or all past a retention period. The chains still verify."""
    from blastwall.cli.rendering.audit import print_erasure

    cutoff = options.parse_time(before, "--older-than")
    ask = partial(client().audit_erase, reason, user=user, subjects=subjects or None, before=cutoff)
    previewed: list[str] | None = None

    def preview() -> None:
        nonlocal previewed
        print_erasure(shown := ask(dry_run=True))
        previewed = [each.run for each in shown.erased] if subjects else None

    options.confirm(
        "Erase it for good, so that its writes can no longer be undone?",
        yes=yes or dry_run,
        preview=preview,
    )
    output(ask(dry_run=dry_run, previewed=previewed), as_json, print_erasure)


@app.command()
def hold(
    reason: _Reason,
    user: Annotated[str | None, typer.Option(help="Hold a user, with every run in which they acted.")] = None,
    run: Annotated[str | None, typer.Option(help="Hold a run, with its undos.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Hold everything.")] = False,
    as_json: AsJson = False,
) -> None:
    """Place a legal hold. Nothing that it covers is erased."""
    from blastwall.cli.rendering.audit import print_holds

    placed = client().audit_hold(reason, user=user, run=run, everything=everything)
    output(placed, as_json, lambda shown: print_holds([shown]))


@app.command()
def holds(as_json: AsJson = False) -> None:
    """List the legal holds in force."""
    from blastwall.cli.rendering.audit import print_holds

    output(client().audit_holds(), as_json, print_holds)


@app.command()
def release(
    hold_id: Annotated[str, typer.Argument(metavar="HOLD", help="The id of the hold.")],
    reason: _Reason,
    as_json: AsJson = False,
) -> None:
    """Lift a legal hold."""
    from blastwall.cli.rendering.lines import say

    output(client().audit_release(hold_id, reason), as_json, lambda gone: say(f"Released {gone.id}."))


def _key_of(given: str) -> str:
    from blastwall.infra.text_files import read_text

    is_key = re.compile(r"[0-9a-fA-F]{64}").fullmatch
    text = given
    with suppress(OSError):
        if not is_key(given) and Path(given).is_file():
            text = read_text(Path(given), _KEY_FILE_BYTES).strip()
    if not is_key(text):
        raise InvalidInput(f"--key: {given!r} is neither 64 hexadecimal digits nor a file that holds them")
    return text.lower()


def _newest(held: Sequence["Checkpoint"]) -> list["Checkpoint"]:
    """As many as fit in a request. Each vouches for all before it, so the rest would prove no more."""
    kept, room = [], _POSTED_BYTES
    for checkpoint in sorted(held, key=lambda each: each.number, reverse=True):
        if (room := room - len(checkpoint.model_dump_json())) < 0:
            break
        kept.append(checkpoint)
    return kept
