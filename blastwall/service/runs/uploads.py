"""Listing and removing the files that a person has attached to their threads."""

from blastwall.ledger import controls
from blastwall.ledger.audit import erasing
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall_client.errors import NotFound, Stale
from blastwall_client.views import Page, Upload


async def uploads(caller: Caller, thread: str | None = None) -> Page[Upload]:
    """Of one thread or of all, oldest first."""
    documents = caller.engine.documents
    return Page(items=await caller.ledger.read(lambda tx: documents.uploads(tx, caller.user.name, thread)))


async def remove(caller: Caller, thread: str, name: str) -> Page[Upload]:
    """Gives those that are left in the thread."""
    documents, user = caller.engine.documents, caller.user.name

    def work(tx: Transaction) -> Page[Upload]:
        if name not in (file.name for file in documents.uploads(tx, user, thread)):
            raise NotFound(f"this thread has no file {name}; it may have expired, or been removed already")
        controls.hold(tx)
        if erasing.why_uploads_kept(tx, user, thread) == "legal_hold":
            raise Stale(f"{name} is under a legal hold, and cannot be removed", code="legal_hold")
        documents.remove_upload(tx, user, thread, name)
        return Page(items=documents.uploads(tx, user, thread))

    return await caller.ledger.transact(work)
