"""The client's calls about writes: looking them up, deciding and undoing them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from blastwall.client.connection import Connected, path_of
from blastwall.domain.values import JsonObject
from blastwall_client.views import (
    Action,
    ApproverLoad,
    Change,
    Notification,
    Page,
    Run,
)


class ActionCalls(Connected):
    def action(self, action: str) -> Action:
        return self._get(Action, path_of("actions", action))

    def actions(
        self, *, limit: int | None = None, **filters: str | list[str] | datetime | None
    ) -> list[Action]:
        """Newest first, by user, agent, tool, target, run, state, since and until."""
        return self._list(Page[Action], "/actions", limit, **filters)

    def history(self, target: str, *, system: str | None = None) -> list[Change]:
        return self._list(Page[Change], "/history", target=target, system=system)

    def approvals(self, *, limit: int | None = None) -> list[Action]:
        return self._list(Page[Action], "/approvals", limit)

    def approve(self, action: Action, note: str | None = None) -> Action:
        """Takes the Action that was looked at, since the approval binds its digest.

        The result is still `awaiting` if its `quorums` need other people too.
        """
        return self._decide(action, "approve", note=note)

    def reject(self, action: Action, note: str | None = None) -> Action:
        return self._decide(action, "reject", note=note)

    def approve_all(self, run: str, actions: Iterable[Action], note: str | None = None) -> Run:
        """Writes of one run, all or none."""
        return self._post(
            Run, path_of("runs", run, "approve"), digests={a.id: a.digest for a in actions}, note=note
        )

    def reject_all(self, run: str, actions: Iterable[Action], note: str | None = None) -> Run:
        return self._post(
            Run, path_of("runs", run, "reject"), digests={a.id: a.digest for a in actions}, note=note
        )

    def edit(self, action: Action, args: JsonObject, note: str | None = None) -> Action:
        """Replace the payload. The result still needs approving."""
        return self._decide(action, "edit", args=args, note=note)

    def resolve(
        self,
        action: Action,
        outcome: Literal["applied", "failed", "undone"],
        note: str | None = None,
        *,
        receipt: JsonObject | None = None,
    ) -> Action:
        return self._decide(action, "resolve", outcome=outcome, note=note, receipt=receipt)

    def dismiss(self, action: Action, note: str | None = None) -> Action:
        return self._decide(action, "dismiss", note=note)

    def undo(self, *, dry_run: bool = False, force: bool = False, **chosen: str | datetime | None) -> Run:
        """Start an undo by run, action, tool, user, target, system, since and until. It takes a reason."""
        return self._post(Run, "/undo", dry_run=dry_run, force=force, **chosen)

    def notifications(self, *, limit: int | None = None) -> list[Notification]:
        return self._list(Page[Notification], "/notifications", limit)

    def approvers(self, *, days: int = 30) -> list[ApproverLoad]:
        return self._get(Page[ApproverLoad], "/approvers", days=days).items

    def _decide(self, action: Action, verb: str, **body: object) -> Action:
        return self._post(Action, path_of("actions", action.id, verb), digest=action.digest, **body)
