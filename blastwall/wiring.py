"""Building the parts from the config."""

import asyncio
import sys
import traceback
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError

from blastwall.connectors import People, load_connector
from blastwall.documents.library import Library
from blastwall.documents.plugin import LibraryPlugin
from blastwall.documents.retrieval.planner import RetrievalPlanner
from blastwall.documents.settings import KnowledgeSettings, load_knowledge_settings
from blastwall.documents.tools import knowledge_toolkit
from blastwall.domain import limits
from blastwall.domain.planning import BUILTIN_READS, DOCUMENT_TOOLS, Planner
from blastwall.domain.validation import suggest
from blastwall.engine import questions
from blastwall.engine.engine import Agent, Engine
from blastwall.engine.vault import Vault, check_secrets
from blastwall.infra.background import running
from blastwall.infra.keys import derive_key
from blastwall.infra.model.client import ModelClient
from blastwall.infra.model.settings import ModelSettings
from blastwall.infra.overlays import locating_errors
from blastwall.infra.rate_limits import RateLimits
from blastwall.infra.settings import DEFAULT_AGENT, Settings
from blastwall.infra.temporal_access import connection_options, hint_from
from blastwall.infra.text_files import read_text
from blastwall.ledger import controls
from blastwall.ledger.ledger import open_ledger
from blastwall.planners import ModelPlanner, RulesPlanner
from blastwall.service.controls.publishing import follow_policy, publish, read_policy
from blastwall.service.triggers.settings import Trigger, load_triggers
from blastwall.tools import Toolkit
from blastwall.tools.catalog import Catalog
from blastwall.workflows.starter import WorkflowStarter, task_queue_of
from blastwall_client.errors import ConfigError, Unavailable
from blastwall_client.places import CONFIG_FILE
from blastwall_client.states import PlannerKind

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Project:
    """A config with all that it names loaded and checked. That needs no server, so mistakes show at once."""

    settings: Settings
    knowledge: KnowledgeSettings
    catalog: Catalog
    instructions: dict[str, str]
    """By agent."""
    policy: str
    models: dict[ModelSettings, ModelClient]

    @classmethod
    def load(cls, settings: Settings, *toolkits: Toolkit) -> "Project":
        catalog = load_catalog(settings, *toolkits)
        policy = read_policy(settings, catalog)
        with locating_errors(settings.overlay):
            knowledge = load_knowledge_settings(settings.knowledge, settings.collections, settings.folder)
            check_secrets(settings)
            load_triggers(settings, Trigger)
            connection_options(settings)
            instructions = {name: _check_agent(name, settings, catalog) for name in settings.agents}
        distinct = {agent.model for agent in settings.agents.values() if agent.model}
        return cls(settings, knowledge, catalog, instructions, policy, {m: ModelClient(m) for m in distinct})

    def model_of(self, agent: str) -> ModelClient | None:
        model = self.settings.agents[agent].model
        return self.models[model] if model else None


@dataclass(frozen=True)
class Installation:
    """A project, connected to its servers."""

    settings: Settings
    engine: Engine
    starter: WorkflowStarter


@asynccontextmanager
async def connect(project: Project, database_url: str, temporal_address: str) -> AsyncIterator[Installation]:
    settings = project.settings
    async with AsyncExitStack() as cleanup:
        for model in project.models.values():
            cleanup.push_async_callback(model.aclose)
        pseudonym_key = derive_key(settings.state_folder, "pseudonyms")
        ledger = await cleanup.enter_async_context(
            open_ledger(database_url, pseudonym_key, settings=settings, long_running=True)
        )
        library = Library(
            ledger.database, project.knowledge, settings.state_folder, project.model_of(DEFAULT_AGENT)
        )
        cleanup.push_async_callback(library.aclose)
        catalog = project.catalog.with_builtins(knowledge_toolkit(library)).with_builtins(questions.toolkit)
        engine = Engine(
            ledger=ledger,
            documents=LibraryPlugin(library),
            catalog=catalog,
            agents={name: _agent(name, project, catalog, library) for name in settings.agents},
            settings=settings,
            vault=Vault(ledger, settings),
            rates=RateLimits(settings.limits),
        )
        client = await connect_temporal(temporal_address, settings)
        policy = await publish(engine, settings, project.policy)
        starter = WorkflowStarter(client, task_queue_of((await ledger.read(controls.read)).id))
        await cleanup.enter_async_context(running(ledger.watch.listen()))
        await cleanup.enter_async_context(running(follow_policy(engine, settings, policy)))
        yield Installation(settings, engine, starter)


def load_catalog(settings: Settings, *given: Toolkit) -> Catalog:
    toolkits = {f"toolkit {number}": toolkit for number, toolkit in enumerate(given, start=1)}
    people = People(settings.users, settings.credentials)
    with locating_errors(settings.overlay):
        toolkits |= {name: _import_toolkit(name, settings.folder) for name in settings.toolkits}
        for name, table in settings.connectors.items():
            toolkits[f"connectors.{name}"] = load_connector(name, table, settings.folder, people)
    return Catalog(toolkits)


def _import_toolkit(name: str, folder: Path) -> Toolkit:
    module_name, _, attribute = name.partition(":")
    place = f"{CONFIG_FILE}: toolkits: {name!r}"
    if not module_name or not attribute:
        raise ConfigError(f'{place} must be a module and a name, like "my_tools:crm"')
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = import_module(module_name)
    except ConfigError:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's module may raise anything)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        line = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        raise ConfigError(f"{place} cannot be imported: {type(error).__name__}: {error}{line}") from None
    toolkit = getattr(module, attribute, None)
    if not isinstance(toolkit, Toolkit):
        there = [key for key, value in vars(module).items() if isinstance(value, Toolkit)]
        raise ConfigError(f"{place}: {module_name} has no Toolkit {attribute!r}{suggest(attribute, there)}")
    return toolkit


def _check_agent(name: str, settings: Settings, catalog: Catalog) -> str:
    """Returns its instructions."""
    agent, known = settings.agents[name], [*catalog.cards, *BUILTIN_READS]
    for tool in agent.tools or ():
        if tool not in known:
            hint = suggest(tool, known)
            raise ConfigError(f"{CONFIG_FILE}: agents.{name}.tools: there is no tool {tool!r}{hint}")
    return read_text(settings.folder / agent.instructions, limits.CONFIG_BYTES) if agent.instructions else ""


def _agent(name: str, project: Project, catalog: Catalog, library: Library) -> Agent:
    agent, model = project.settings.agents[name], project.model_of(name)
    budget: dict[str, Any] = {"hops": agent.budget.hops, "seconds": agent.budget.retrieval_seconds}

    def planner_with(client: ModelClient) -> Planner:
        return RetrievalPlanner(ModelPlanner(client), client, judge=library.judge, **budget)

    planners: dict[PlannerKind, Planner] = {
        PlannerKind.RULES: RetrievalPlanner(RulesPlanner(), None, **budget)
    }
    if model:
        planners[PlannerKind.MODEL] = planner_with(model)
    tools = {tool: catalog.cards[tool] for tool in (catalog.cards if agent.tools is None else agent.tools)}
    builtins = {tool: card for tool, card in catalog.cards.items() if card.builtin}
    # With no collections, the built-in tools still serve a thread's uploads.
    names_none = agent.collections is None and not any(
        card.builtin in DOCUMENT_TOOLS for card in tools.values()
    )
    return Agent(
        name=name,
        instructions=project.instructions[name],
        tools=tools | builtins,
        collections=() if names_none else agent.collections,
        planners=planners,
        planner_with=planner_with,
        terms=agent.budget.model_dump()
        | {"on_failure": agent.on_failure.value}
        | ({"webhook": True} if agent.webhook else {}),
    )


async def connect_temporal(address: str, settings: Settings) -> Client:
    options = connection_options(settings)
    namespace = options["namespace"]
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            client = await Client.connect(address, runtime=_runtime(), **options)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=namespace))
            return client
    except RPCError as error:
        raise Unavailable(f"Temporal's namespace {namespace} at {address}: {error.message}") from None
    except (RuntimeError, ValueError, TimeoutError) as error:
        raise Unavailable(f"Temporal at {address} cannot be reached{hint_from(error)}") from None


@cache
def _runtime() -> Runtime:
    # It warns of every workflow task over five seconds, as when a quick tool turns slow.
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="ERROR")))
