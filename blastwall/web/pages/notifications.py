"""A person's notifications."""

from starlette.responses import Response

from blastwall.domain.requests import MarkRead, NotificationFilter
from blastwall.service.access import abilities
from blastwall.service.notifications import listing
from blastwall.web.page_request import PageRequest
from blastwall.web.routing import Pages

pages = Pages()
_A_PAGE = 50


@pages.get("/notifications")
async def show(request: PageRequest) -> Response:
    shown = request.query.get("show", "")
    chosen = request.parse(
        NotificationFilter, "cursor", limit=_A_PAGE, unread=shown == "unread", decided=shown == "all"
    )
    found = await listing.notifications(request.caller, chosen)
    # Somebody who is both requester and owner is told twice.
    notes = {(note.kind, note.run, note.action, note.subject, note.at): note for note in found.items}
    can = await abilities.over_actions(request.caller, [note.action for note in found.items if note.action])
    return request.page("notifications", notes=list(notes.values()), found=found, can=can, shown=shown)


@pages.get("/notifications/{notification_id}")
async def open_one(request: PageRequest, notification_id: str) -> Response:
    return request.go(await listing.open_one(request.caller, notification_id))


@pages.post("/notifications/read")
async def mark_read(request: PageRequest) -> Response:
    """One that has come since the page was shown stays unread."""
    await listing.mark_read(request.caller, request.parse(MarkRead, until=request.form.get("until")))
    return request.go(request.back("/notifications"))
