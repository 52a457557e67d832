"""`import openapi`, from its options to what it tells the user."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import typer

from blastwall.cli import picking
from blastwall.cli.options import can_ask
from blastwall.connectors.openapi.access import base_url, described_url
from blastwall.connectors.openapi.additions import Additions, Choices, prepare
from blastwall.connectors.openapi.description import Description, words_of
from blastwall.connectors.openapi.drafts import Draft, drafts_of, filled
from blastwall.connectors.openapi.operations import operations_of
from blastwall.domain.people import ROLE_PREFIX
from blastwall_client.errors import InvalidInput
from blastwall_client.places import CONFIG_FILE

_FILLERS = ("the", "a", "an", "api", "openapi", "swagger", "rest")


@dataclass(frozen=True, kw_only=True)
class Request:
    name: str | None
    url: str | None
    credential: str | None
    anonymous: bool
    role: str | None
    approver: str | None


def import_openapi(
    file: Path, picks: picking.Picks, request: Request, *, listing: bool, dry_run: bool
) -> None:
    api = Description(file)
    operations = operations_of(api)
    name = _checked("--name", request.name or _name_of(api), r"[a-z][a-z0-9_-]{0,29}", "lower-case letters")
    every = drafts_of(operations, name)
    drafts = picks.among(every) if picks else every
    if listing:
        picking.show(filled(drafts, operations, "", ""), every)
        return
    if not (picks or can_ask()):
        raise InvalidInput(
            "there is no terminal to pick at. Add --operation, --tag or --all; --list shows them"
        )
    choices = _choices(api, name, request)
    drafts = filled(drafts, operations, str(choices.url).rstrip("/"), choices.approver)
    picked = drafts if picks else picking.ask(drafts)
    additions = prepare(Path.cwd(), api, picked, choices)
    unsupported = [draft for draft in picked if draft.unsupported]
    for draft in unsupported:
        typer.echo(f"Left out: {_title(draft)}, as {draft.unsupported}.", err=True)
    for draft in additions.present:
        typer.echo(f"Left as it is: {draft.name}, which {CONFIG_FILE} has already.", err=True)
    if any(map(picks.names_exactly, unsupported)):
        raise InvalidInput("an operation that you named cannot be imported, so nothing was added")
    if not (additions.added or additions.present):
        raise InvalidInput("no operation that can be imported was picked, so nothing was added")
    if additions.added and dry_run:
        typer.echo(f"# For {CONFIG_FILE}\n{additions.config_text}")
        typer.echo(f"# For {additions.settings.policy.name}\n{additions.policy_text}", nl=False)
    elif additions.added:
        additions.write()
        typer.echo("\n".join(_report(additions)))


def _choices(api: Description, name: str, request: Request) -> Choices:
    if request.anonymous and request.credential:
        raise InvalidInput("give either --credential or --anonymous")
    url = request.url
    if url is None and can_ask():  # A description often names a sample host, and tokens will go there.
        described = described_url(api)
        url = typer.prompt("Where is the API", described if "://" in described else None)
    role, approver = (
        ROLE_PREFIX + _checked(option, given.removeprefix(ROLE_PREFIX), r"[\w.@-]+", "letters")
        for option, given in (
            ("--role", request.role or f"{name}_users"),
            ("--approver", request.approver or f"{name}_leads"),
        )
    )
    credential = request.credential and _checked(
        "--credential", request.credential, r"[A-Za-z0-9_-]{1,64}", "letters"
    )
    return Choices(
        name=name,
        url=base_url(api, url),
        credential=credential,
        anonymous=request.anonymous,
        role=role,
        approver=approver,
    )


def _checked(option: str, value: str, pattern: str, letters: str) -> str:
    if not re.fullmatch(pattern, value):
        raise InvalidInput(f"{option}: {value!r} must be a short name of {letters}, digits, _ and -")
    return value


def _name_of(api: Description) -> str:
    info = api.root.get("info")
    title = str(info.get("title") or "") if isinstance(info, dict) else ""
    words = words_of(f"{title} {api.path.stem}".lower())
    return next((word[:30] for word in words if word not in _FILLERS and word[0].isalpha()), "api")


def _title(draft: Draft) -> str:
    operation = draft.operation
    return f"{operation.id} ({operation.label})" if operation.id else operation.label


def _report(additions: Additions) -> Iterator[str]:
    choices, policy = additions.choices, additions.settings.policy.name
    added: Sequence[Draft] = additions.added
    files = f"{CONFIG_FILE} and {policy}" if additions.rules else CONFIG_FILE
    yield f"Added to {files}, for {str(choices.url).rstrip('/')}:"
    for draft in added:
        yield f"  {'read, closed' if additions.starts_closed(draft) else draft.kind:<12}  {draft.name}"
    yield "\nNext:"
    yield f"  read the new tables of {CONFIG_FILE}, and check that no read changes anything"
    if not all(draft.is_read for draft in added):
        lines = " and ".join(f"`g, USER, {role}`" for role in (choices.role, choices.approver))
        yield f"  in {policy}, give people their roles: {lines}"
    if any(map(additions.starts_closed, added)):
        yield f"  in {policy}, open the reads that start closed: they do not act as the person"
    yield "  blastwall policy check"
    yield "  blastwall up"
    if additions.as_the_person:
        yield f"  each person connects their own account at /connect/{additions.credential}"
