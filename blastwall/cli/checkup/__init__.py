"""`doctor`: every check, each with a finding of its own."""

import asyncio
import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

import typer

from blastwall.cli.checkup import outside, project
from blastwall.cli.checkup.findings import Finding, Status, examine
from blastwall.cli.checkup.servers import Servers
from blastwall.cli.options import output
from blastwall.domain.visible import reveal
from blastwall.infra.logs import configure_logs
from blastwall.infra.settings import load_settings
from blastwall_client.errors import ConfigError

_COLOURS = {Status.OK: "green", Status.WARNING: "yellow", Status.FAILED: "red", Status.SKIPPED: None}


def check_up(folder: Path, *, as_json: bool) -> bool:
    """Whether nothing failed."""
    configure_logs(logging.ERROR)
    findings = asyncio.run(_findings(folder))
    output(findings, as_json, _render)
    return all(finding.status is not Status.FAILED for finding in findings)


async def _findings(folder: Path) -> list[Finding]:
    try:
        settings = load_settings(folder)
    except ConfigError as error:
        return [Finding("config", Status.FAILED, error.message)]
    servers = Servers(settings)
    own = [
        await examine("config", partial(project.config, settings)),
        await examine("toolkits", partial(project.toolkits, settings)),
    ]
    # Side by side, so that several silent hosts cost one wait.
    others = await asyncio.gather(*(examine(*check) for check in outside.checks(settings)))
    # Each would only repeat a failure above.
    parts = [*own, *(finding for finding in others if finding.subject.startswith("connector "))]
    loads = all(finding.status is not Status.FAILED for finding in parts)
    policy = await examine("policy", partial(project.policy, settings, tools_load=loads))
    if loads and policy.status is not Status.FAILED:
        agents = await examine("agents", partial(project.agents, settings))
    else:
        agents = Finding("agents", Status.SKIPPED, "mend what has failed first")
    findings = [
        *own,
        policy,
        agents,
        await examine("postgresql", servers.postgresql),
        await examine("secret key", servers.secret_key),
        await examine("temporal", servers.temporal),
        await examine("workers", servers.workers),
        await examine("api", servers.api),
        *others,
    ]
    overlay = settings.overlay
    return [replace(each, message=overlay.locate(each.message)) for each in findings] if overlay else findings


def _render(findings: list[Finding]) -> None:
    width = max(len(finding.subject) for finding in findings)
    for finding in findings:
        status = typer.style(f"{finding.status:<8}", fg=_COLOURS[finding.status])
        message = ("\n" + " " * (width + 11)).join(map(reveal, finding.message.splitlines()))
        typer.echo(f"{status} {reveal(finding.subject):<{width}}  {message}")
