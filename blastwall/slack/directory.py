"""Which Slack user is which Blastwall user."""

import time

from blastwall.domain.people import Person
from blastwall.ledger import people
from blastwall.ledger.ledger import Ledger
from blastwall.slack.workspace import Workspace
from blastwall_client.errors import Unauthenticated

_REMEMBER_SECONDS = 60


class Directory:
    """By `ids.slack`, or else by mail address. For a click nothing is cached, so a change holds at once."""

    def __init__(self, ledger: Ledger, workspace: Workspace, *, match_email: bool) -> None:
        self._ledger, self._workspace, self._match_email = ledger, workspace, match_email
        self._members: dict[str, tuple[float, str | None]] = {}

    async def slack_id_of(self, user: Person) -> str | None:
        if (email := self._email_of(user)) is None:
            return _given_id(user)
        if email not in self._members or self._members[email][0] < time.monotonic():
            self._members[email] = (
                time.monotonic() + _REMEMBER_SECONDS,
                await self._workspace.member_with(email),
            )
        return self._members[email][1]

    async def user_of(self, slack_id: str) -> Person:
        everybody = await self._ledger.transact(people.everybody)
        found = [user for user in everybody if _given_id(user) == slack_id]
        if not found and self._match_email:
            email = (await self._workspace.profile(slack_id)).get("profile", {}).get("email", "").lower()
            found = [user for user in everybody if self._email_of(user) == email]
            # In a shared channel the profile may be another organisation's, which can claim any address.
            if found and await self._workspace.member_with(email) != slack_id:
                found = []
        if len(found) != 1:
            how_many = "more than one user" if found else "no user"
            hint = "an admin can link it with users.NAME.ids.slack"
            raise Unauthenticated(
                f"your Slack account, {slack_id}, belongs to {how_many} of Blastwall; {hint}",
                code="unknown_user",
            )
        return found[0]

    def _email_of(self, user: Person) -> str | None:
        email = user.fields.get("email")
        return str(email).lower() if email and self._match_email and not _given_id(user) else None


def _given_id(user: Person) -> str | None:
    ids = user.fields.get("ids")
    return str(ids["slack"]) if isinstance(ids, dict) and ids.get("slack") else None
