"""Which Slack user is which Blastwall user."""

from blastwall.domain.people import Person
from blastwall.ledger import people
from blastwall.ledger.ledger import Ledger
from blastwall.slack.workspace import Workspace
from blastwall_client.errors import Unauthenticated


class Directory:
    """By `ids.slack`, or else by mail address. Nothing is cached, so a change holds at once."""

    def __init__(self, ledger: Ledger, workspace: Workspace, *, match_email: bool) -> None:
        self._ledger, self._workspace, self._match_email = ledger, workspace, match_email

    async def slack_id_of(self, user: Person) -> str | None:
        email = self._email_of(user)
        return await self._workspace.member_with(email) if email else _given_id(user)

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
                f"the Slack account {slack_id} belongs to {how_many} of Blastwall; {hint}",
                code="unknown_user",
            )
        return found[0]

    def _email_of(self, user: Person) -> str | None:
        email = user.fields.get("email")
        return str(email).lower() if email and self._match_email and not _given_id(user) else None


def _given_id(user: Person) -> str | None:
    ids = user.fields.get("ids")
    return str(ids["slack"]) if isinstance(ids, dict) and ids.get("slack") else None
