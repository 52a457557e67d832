"""Bearer tokens. Whoever can reach the database may make and revoke them, so these take no caller."""

from blastwall.domain.people import check_user_name
from blastwall.domain.validation import suggest
from blastwall.infra.settings import Settings
from blastwall.ledger import people
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.ledger import Ledger
from blastwall.ledger.people import TokenRow
from blastwall.ledger.rows import TokenKind
from blastwall_client.errors import InvalidInput

_LINK_SECONDS = 3600


async def issue(
    ledger: Ledger,
    user: str,
    kind: TokenKind = TokenKind.API,
    seconds: float | None = None,
    agent: str | None = None,
) -> str:
    try:
        check_user_name(user)
    except ValueError as error:
        raise InvalidInput(str(error)) from None
    return await ledger.transact(
        lambda tx: people.issue_token(LockedControls.lock(tx), user, kind, seconds, agent=agent)
    )


async def issue_for_agent(
    ledger: Ledger, settings: Settings, user: str, agent: str | None = None, seconds: float | None = None
) -> str:
    agent = agent or settings.outside_agent
    if agent not in settings.agents:
        raise InvalidInput(f"agent: there is no agent {agent!r}{suggest(agent, settings.agents)}")
    return await issue(ledger, user, TokenKind.AGENT, seconds, agent)


async def sign_in_link(ledger: Ledger, settings: Settings, user: str, seconds: float | None = None) -> str:
    return settings.link(
        f"/signin?link={await issue(ledger, user, TokenKind.LINK, seconds or _LINK_SECONDS)}"
    )


async def revoke(ledger: Ledger, which: str) -> list[TokenRow]:
    return await ledger.transact(lambda tx: people.revoke_tokens(LockedControls.lock(tx), which))


async def in_use(ledger: Ledger) -> list[TokenRow]:
    return await ledger.transact(people.tokens_in_use)
