"""Who is asking."""

from dataclasses import dataclass

from blastwall.domain.people import Person
from blastwall.domain.readers import Reader
from blastwall.domain.validation import suggest
from blastwall.engine.engine import Agent, Engine
from blastwall.infra.settings import DEFAULT_AGENT
from blastwall.ledger import people
from blastwall.ledger.ledger import Ledger
from blastwall.ledger.people import TokenRow
from blastwall.ledger.rows import ActionRow, RunRow, TokenKind
from blastwall.tools.definitions import WriteTool
from blastwall.workflows.starter import WorkflowStarter
from blastwall_client.errors import Forbidden, InvalidInput, Unauthenticated


@dataclass(frozen=True)
class Caller:
    """A signed-in person, and the installation that they are asking."""

    engine: Engine
    starter: WorkflowStarter
    user: Person
    token: TokenRow | None = None
    """None for a click in Slack."""
    traceparent: str | None = None

    @property
    def trace_terms(self) -> dict[str, str]:
        """For a run's terms, so that its steps become spans of the caller's trace."""
        return {"traceparent": self.traceparent} if self.traceparent else {}

    @property
    def bound_agent(self) -> str | None:
        """Set if the caller is the person's agent, which can act as no other."""
        if self.token is None or self.token.kind is not TokenKind.AGENT:
            return None
        return self.token.agent or self.engine.settings.outside_agent

    def owns(self, made: RunRow | ActionRow) -> bool:
        return made.requester == self.user.name and self.bound_agent in (None, made.agent)

    async def is_signed_in(self) -> bool:
        """For a request that lasts, such as a stream."""
        token = self.token
        return token is None or await self.ledger.read(lambda tx: people.is_in_force(tx, token.id))

    @property
    def ledger(self) -> Ledger:
        return self.engine.ledger

    async def reader(self, thread: str | None = None) -> Reader:
        return self.engine.reader(
            await self.ledger.read(self.engine.policy), self.user, self.bound_agent, thread
        )

    def agent(self, name: str | None) -> Agent:
        agents, name = self.engine.agents, name or self.bound_agent or DEFAULT_AGENT
        if self.bound_agent not in (None, name):
            raise Forbidden(f"this token acts only as the agent {self.bound_agent}", code="agent_token")
        if name not in agents:
            raise InvalidInput(f"agent: there is no agent {name!r}{suggest(name, agents)}")
        return agents[name]

    def check_env(self, meant: str | None) -> None:
        """A command for staging must not act on production because BLASTWALL_URL still points there."""
        if meant and meant != (env := self.engine.settings.env):
            this = f"the environment {env}" if env else "one with no environment"
            raise InvalidInput(
                f"this is meant for the environment {meant[:32]}, and reached {this}; see BLASTWALL_URL"
            )

    def write_tool(self, name: str) -> WriteTool:
        writes = self.engine.catalog.writes
        if name not in writes:
            raise InvalidInput(f"tool: there is no write tool {name!r}{suggest(name, writes)}")
        return writes[name]


async def sign_in(
    engine: Engine, starter: WorkflowStarter, token: str | None, needed: TokenKind = TokenKind.API
) -> Caller:
    """An API token is also accepted where an agent's token is. Otherwise the kind must match."""
    if not token:
        raise Unauthenticated("a token is needed; `blastwall token USER` makes one")
    found = await engine.ledger.read(lambda tx: people.holder_of(tx, token))
    kind = found[1].kind if found else None
    if (kind, needed) == (TokenKind.AGENT, TokenKind.API):
        raise Forbidden("an agent's token only drives runs; this takes the person's own", code="agent_token")
    if found is None or not (kind is needed or (kind, needed) == (TokenKind.API, TokenKind.AGENT)):
        raise Unauthenticated("the token is unknown, has expired or has been revoked")
    return Caller(engine, starter, *found)
