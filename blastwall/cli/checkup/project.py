"""Checks of the project's files and of the environment."""

from importlib.util import find_spec

from blastwall.cli import monitoring
from blastwall.cli.checkup.findings import Answer, Status
from blastwall.documents.settings import load_knowledge_settings
from blastwall.engine.vault import check_secrets
from blastwall.infra.keys import KEY_FILE, key_from_environment
from blastwall.infra.settings import Settings
from blastwall.infra.temporal_access import connection_options
from blastwall.local_stack.archives import key_mark
from blastwall.policies.lint import lint
from blastwall.service.controls.publishing import read_policy
from blastwall.service.triggers.settings import Trigger, Webhook, load_triggers
from blastwall.service.triggers.signatures import Verifier
from blastwall.wiring import Project, load_catalog


def config(settings: Settings) -> Answer:
    load_knowledge_settings(settings.knowledge, settings.collections, settings.folder)
    check_secrets(settings)
    connection_options(settings)
    monitoring.metrics_address()
    triggers = load_triggers(settings, Trigger)
    for name, trigger in triggers.items():
        if isinstance(trigger, Webhook):
            Verifier(name, trigger)
    if monitoring.wants_spans() and not find_spec("opentelemetry.sdk"):
        return Status.WARNING, monitoring.NO_EXPORTER
    return f"agents: {len(settings.agents)}, users: {len(settings.users)}, triggers: {len(triggers)}"


def toolkits(settings: Settings) -> Answer:
    catalog = load_catalog(settings.model_copy(update={"connectors": {}}))
    return f"reads: {len(catalog.reads)}, writes: {len(catalog.writes)}"


def agents(settings: Settings) -> Answer:
    Project.load(settings)
    return "their tools and instructions are there"


def policy(settings: Settings, *, tools_load: bool) -> Answer:
    text = read_policy(settings)
    if not tools_load:
        return Status.WARNING, f"{settings.policy} can be read, but was not held against the tools"
    problems = lint(text, load_catalog(settings), settings)
    if not problems:
        return f"{settings.policy} has no problem"
    is_fit = not any(problem.severity.fails_check for problem in problems)
    lines = (f"{settings.policy}, line {problem.line}: {problem.message}" for problem in problems)
    return Status.WARNING if is_fit else Status.FAILED, "\n".join(lines)


def has_secret_key(settings: Settings) -> bool:
    return bool(key_from_environment()) or (settings.state_folder / KEY_FILE).exists()


def secret_key(settings: Settings) -> Answer:
    if not key_from_environment() and settings.database_url:
        return Status.WARNING, "set BLASTWALL_SECRET_KEY, or each machine makes a key of its own"
    if not has_secret_key(settings):
        return "it will be made on first use"
    return f"its mark is {key_mark(settings.state_folder)}, which must be the same for every process"
