"""Checks of models, connectors and channels. They connect, sign in and read, and write nothing."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, closing
from functools import partial
from typing import Any

from blastwall.cli.checkup.findings import PATIENCE_SECONDS, Answer, Check, Status, ask, reach
from blastwall.cli.checkup.model import round_trip
from blastwall.connectors.hubspot import HubSpotSettings
from blastwall.documents.settings import load_knowledge_settings
from blastwall.infra import mail
from blastwall.infra.settings import (
    NotificationSettings,
    OidcSettings,
    Settings,
    SmtpSettings,
    WebhookSettings,
    secret,
)
from blastwall.infra.signing import standard_webhook
from blastwall.wiring import load_catalog
from blastwall_client.errors import ConfigError, Unavailable
from blastwall_client.places import CONFIG_FILE


def checks(settings: Settings) -> Iterator[tuple[str, Check]]:
    for model in dict.fromkeys(agent.model for agent in settings.agents.values() if agent.model):
        yield f"model {model.name}", partial(round_trip, model, triggered=bool(settings.triggers))
    yield "embeddings", partial(_embeddings, settings)
    if any(agent.model for agent in settings.agents.values()):
        yield "entailment", partial(_entailment, settings)
    if "qdrant_url" in settings.knowledge:
        yield "qdrant", partial(_qdrant, settings)
    for name in settings.connectors:
        yield f"connector {name}", partial(_connector, settings, name)
    if settings.notifications.webhook:
        yield "notifications.webhook", partial(_webhook, settings.notifications)
    if settings.notifications.mail:
        yield "notifications.mail", partial(_smtp, settings.notifications.mail, "notifications.mail")
    for name, agent in settings.agents.items():
        if agent.webhook:
            yield f"agents.{name}.webhook", partial(_agent_webhook, name, agent.webhook)
    if settings.audit.webhook:
        yield "audit.webhook", partial(reach, settings.audit.webhook)
    if settings.slack is not None:
        yield "slack", partial(_slack, settings.slack)
    if settings.oidc:
        yield "sign-in", partial(_oidc, settings.oidc)


async def _embeddings(settings: Settings) -> Answer:
    chosen = load_knowledge_settings(settings.knowledge, settings.collections, settings.folder).embeddings
    if chosen is None:
        return Status.SKIPPED, "they are turned off, so search goes by keywords"
    if not (chosen.base_url or chosen.folder):
        return Status.SKIPPED, f"{chosen.name} is downloaded on first use"
    from blastwall.documents.models.embedder import Embedder  # Slow to import.

    async with aclosing(Embedder(chosen)) as embedder:
        return f"{chosen.name} gives {(await embedder.passages(['ping'])).shape[1]} dimensions"


async def _entailment(settings: Settings) -> Answer:
    chosen = load_knowledge_settings(settings.knowledge, settings.collections, settings.folder).judged_by
    if chosen is None:
        return Status.SKIPPED, "it is off, so answers from documents say that their meaning was not checked"
    if chosen.by == "model":
        return Status.SKIPPED, "each agent's own model judges its answers"
    if not chosen.folder:
        return Status.SKIPPED, f"{chosen.name} is downloaded on first use"
    from blastwall.documents.models.local import Entailment  # Slow to import.

    await Entailment(chosen).chances("It rains.", "It is wet.")
    return f"the model in {chosen.folder.name} judges claims"


def _qdrant(settings: Settings) -> Answer:
    from blastwall.documents.index.server import ServerIndex  # Slow to import.

    knowledge = load_knowledge_settings(settings.knowledge, settings.collections, settings.folder)
    reached = reach(str(knowledge.qdrant_url))
    with closing(ServerIndex(knowledge)) as index:
        return f"{reached}, is version {index.check()}, and lists its collections"


async def _connector(settings: Settings, name: str) -> Answer:
    table = settings.connectors[name]
    alone = settings.model_copy(update={"toolkits": [], "connectors": {name: table}})
    tools = f"tools: {len((await asyncio.to_thread(load_catalog, alone)).cards)}"
    match table["type"]:
        case "calculator":
            return tools
        case "sql":  # Loading it has read the tables' definitions.
            return f"{tools}; the database has their tables and columns"
        case "smtp":
            return f"{tools}; {await asyncio.to_thread(_smtp, _smtp_of(table), f'connectors.{name}')}"
        case "mcp":
            return await _mcp(settings, name, tools)
    urls = _origins(table)
    reached = [await asyncio.to_thread(reach, url) for url in urls]
    return "; ".join([tools, *reached, "no credential was tried"])


def _origins(table: dict[str, Any]) -> list[str]:
    if table["type"] == "http":
        urls = [tool["url"] for tool in table.get("tools", {}).values()]
    else:
        urls = [table.get("url", HubSpotSettings.model_fields["url"].default)]  # The others need theirs.
    return sorted({"/".join(url.partition("?")[0].split("/")[:3]) for url in urls})


async def _mcp(settings: Settings, name: str, tools: str) -> Answer:
    from blastwall.connectors.mcp.review import review  # Slow to import.

    table = settings.connectors[name]
    if "credential" in table and not hasattr(settings.credentials[table["credential"]], "secret_env"):
        reached = f"{await asyncio.to_thread(reach, table['url'])}; " if "url" in table else ""
        return Status.WARNING, f"{tools}; {reached}listing them at the server takes a person's token"
    if (await review(settings, name)).changes:
        raise ConfigError(
            f"the server's tools are not as they were accepted; see `blastwall mcp accept {name}`"
        )
    return f"{tools}; the server offers them as they were accepted"


def _smtp_of(table: dict[str, Any]) -> SmtpSettings:
    port = {"port": secret(table["port_env"], "port_env")} if "port_env" in table else {}
    return SmtpSettings(**{key: table[key] for key in SmtpSettings.model_fields if key in table} | port)


def _smtp(server: SmtpSettings, place: str) -> str:
    mail.check_settings(server, f"{CONFIG_FILE}: {place}")
    mail.try_server(server, PATIENCE_SECONDS)
    signed_in = "takes the token" if server.oauth else "takes the password"
    return f"{server.host}:{server.port} {signed_in if server.username else 'answers'}"


def _webhook(notifications: NotificationSettings) -> Answer:
    if notifications.webhook_secret_env:
        secret(notifications.webhook_secret_env, "notifications.webhook_secret_env")
    return reach(str(notifications.webhook))


def _agent_webhook(agent: str, webhook: WebhookSettings) -> Answer:
    standard_webhook(webhook.secret_env, f"agents.{agent}.webhook.secret_env")
    return reach(str(webhook.url))


async def _slack(table: dict[str, Any]) -> Answer:
    from blastwall.slack.checkup import check  # The SDK is slow to import.
    from blastwall.slack.settings import load_slack_settings

    return await check(load_slack_settings(table))


def _oidc(oidc: OidcSettings) -> Answer:
    secret(oidc.client_secret_env, "oidc.client_secret_env")
    answer = ask("GET", f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration")
    if not (answer.is_success and "authorization_endpoint" in answer.text):
        raise Unavailable(f"{oidc.issuer} gives no OpenID configuration (HTTP {answer.status_code})")
    return f"{oidc.issuer} gives its configuration"
