"""The client's calls about writes: looking them up, deciding and undoing them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from blastwall_client.connection import operation
from blastwall_client.exchanges import Exchange, get, items, pages, path_of, patiently, post
from blastwall_client.states import UNSETTLED
from blastwall_client.views import (
    Action,
    ApproverLoad,
    Change,
    JsonObject,
    Notification,
    Page,
    Run,
    Settlement,
    Unread,
)


class ActionCalls:
    @operation
    def action(self, action: str, *, wait: float | None = None) -> Exchange[Action]:
        """With `wait`: as soon as the write is settled, or as it is after that many seconds."""
        return patiently(
            lambda seconds: get(Action, path_of("actions", action), wait=seconds or None),
            lambda seen: seen.state not in UNSETTLED,
            wait or 0,
        )

    @operation
    def actions(
        self, /, *, limit: int | None = None, **filters: str | list[str] | datetime | None
    ) -> Exchange[list[Action]]:
        """Newest first, by user, agent, tool, target, run, state, since and until."""
        return pages(Page[Action], "/actions", limit, **filters)

    @operation
    def history(self, target: str, *, system: str | None = None) -> Exchange[list[Change]]:
        return pages(Page[Change], "/history", target=target, system=system)

    @operation
    def approvals(
        self, /, *, limit: int | None = None, **filters: str | float | None
    ) -> Exchange[list[Action]]:
        """Oldest first, by tool, user, min_amount and max_amount."""
        return pages(Page[Action], "/approvals", limit, **filters)

    @operation
    def decide(
        self,
        *,
        approve: Iterable[Action] = (),
        reject: Iterable[Action] = (),
        approve_note: str | None = None,
        reject_note: str | None = None,
    ) -> Exchange[list[Action]]:
        """Writes of any runs, as they were looked at. All are decided, or none."""
        return items(
            post(
                Page[Action],
                "/approvals/decide",
                approve={each.id: each.digest for each in approve},
                reject={each.id: each.digest for each in reject},
                approve_note=approve_note,
                reject_note=reject_note,
            )
        )

    @operation
    def approve(self, action: Action, note: str | None = None) -> Exchange[Action]:
        """Takes the Action that was looked at, since the approval binds its digest.

        The result is still `awaiting` if its `quorums` need other people too.
        """
        return self._decide(action, "approve", note=note)

    @operation
    def reject(self, action: Action, note: str | None = None) -> Exchange[Action]:
        return self._decide(action, "reject", note=note)

    @operation
    def approve_all(self, run: str, actions: Iterable[Action], note: str | None = None) -> Exchange[Run]:
        """Writes of one run, all or none."""
        return post(
            Run, path_of("runs", run, "approve"), digests={a.id: a.digest for a in actions}, note=note
        )

    @operation
    def reject_all(self, run: str, actions: Iterable[Action], note: str | None = None) -> Exchange[Run]:
        return post(Run, path_of("runs", run, "reject"), digests={a.id: a.digest for a in actions}, note=note)

    @operation
    def edit(
        self, action: Action, args: JsonObject, note: str | None = None, *, merge: bool = False
    ) -> Exchange[Action]:
        """Replace the payload. The result still needs approving.

        With `merge`, what others have changed in other fields since `action` was read is kept.
        """
        return self._decide(action, "edit", args=args, note=note, merge=merge or None)

    @operation
    def resolve(
        self,
        action: Action,
        outcome: Literal["applied", "failed", "undone"],
        note: str | None = None,
        *,
        receipt: JsonObject | None = None,
    ) -> Exchange[Action]:
        return self._decide(action, "resolve", outcome=outcome, note=note, receipt=receipt)

    @operation
    def dismiss(self, action: Action, note: str | None = None) -> Exchange[Action]:
        return self._decide(action, "dismiss", note=note)

    @operation
    def undo(
        self,
        /,
        *,
        dry_run: bool = False,
        force: bool = False,
        merge: bool = False,
        **chosen: str | list[str] | float | datetime | None,
    ) -> Exchange[Run]:
        """Start an undo of run, runs, action or actions, or by tool, user, target, time and so on.

        `preview` takes the id of a dry run in their place, and does just what that showed, or nothing.
        It also takes leave_out and reason.
        """
        return post(Run, "/undo", dry_run=dry_run, force=force, merge=merge or None, **chosen)

    @operation
    def propose_again(self, action: Action, note: str | None = None) -> Exchange[Run]:
        """For a write that was certainly not done. The new run's write needs a new approval."""
        return post(Run, path_of("actions", action.id, "propose-again"), note=note)

    @operation
    def settle(
        self,
        ids: Iterable[str],
        outcome: Literal["applied", "failed", "undone", "dismissed", "proposed_again"],
        note: str | None = None,
    ) -> Exchange[Settlement]:
        """Many of the writes and hand-offs that need attention. Look at `refused` in the answer."""
        return post(Settlement, "/attention/settle", ids=list(ids), outcome=outcome, note=note)

    @operation
    def notifications(
        self, *, limit: int | None = None, unread: bool | None = None, decided: bool | None = None
    ) -> Exchange[list[Notification]]:
        """Newest first. `decided=False` leaves out the requests that no longer wait."""
        return pages(Page[Notification], "/notifications", limit, unread=unread, decided=decided)

    @operation
    def mark_read(self, ids: Iterable[str] | None = None, *, until: str | None = None) -> Exchange[Unread]:
        """These notifications, or those up to and including `until`, or all."""
        return post(Unread, "/notifications/read", ids=None if ids is None else list(ids), until=until)

    @operation
    def approvers(self, *, days: int = 30) -> Exchange[list[ApproverLoad]]:
        return items(get(Page[ApproverLoad], "/approvers", days=days))

    def _decide(self, action: Action, verb: str, **body: object) -> Exchange[Action]:
        return post(Action, path_of("actions", action.id, verb), digest=action.digest, **body)
