"""The routes of the audit."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Query
from starlette.responses import StreamingResponse

from blastwall.api.routing import SignedIn, v1_router
from blastwall.domain import audit
from blastwall.domain.requests import Between, TracePaging
from blastwall.service.audit import changes, checkpoints, controls, erasure, exports, holds, report, subjects
from blastwall_client.views import Page

router = v1_router()
_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


@router.get("/audit/export", response_class=StreamingResponse)
async def export_record(caller: SignedIn, request: Annotated[audit.Export, Query()]) -> StreamingResponse:
    """Export one run, or every run with an event in the time span, as a signed file. It seals first."""
    return _download("audit", request.format, await exports.export(caller, request))


@router.get("/audit/report", response_class=StreamingResponse)
async def report_writes(caller: SignedIn, request: Annotated[audit.Report, Query()]) -> StreamingResponse:
    """Download one row for each write that you may audit, oldest first."""
    return _download("writes", request.format, await report.report(caller, request))


@router.post("/audit/find")
async def find_subject(caller: SignedIn, request: audit.Find) -> audit.Findings:
    """Find where one person is named. It is a POST, so that no log of URLs gets their identifiers."""
    return await subjects.find(caller, request)


@router.post("/audit/find/export", response_class=StreamingResponse)
async def export_subject(caller: SignedIn, request: audit.Find) -> StreamingResponse:
    """Download the findings about one person, and after that first line all that they point to."""
    return _download("subject", "jsonl", await subjects.export(caller, request))


@router.post("/audit/verify")
async def verify_record(caller: SignedIn, request: audit.Verify) -> audit.Verification:
    """Check the whole ledger, also against keys and checkpoints that were held elsewhere."""
    return await exports.verify(caller, request)


@router.get("/audit/key")
async def get_signing_key(caller: SignedIn) -> audit.SigningKey:
    """Get the public key that signs checkpoints and exports."""
    return checkpoints.key(caller)


@router.post("/audit/seal")
async def seal_record(caller: SignedIn) -> audit.Checkpoint:
    """Seal the newest events now, and get the newest checkpoint."""
    return await checkpoints.seal(caller)


@router.get("/audit/checkpoints")
async def list_checkpoints(
    caller: SignedIn, paging: Annotated[TracePaging, Query()]
) -> Page[audit.Checkpoint]:
    """List the checkpoints after the number `cursor`, oldest first."""
    return await checkpoints.listed(caller, paging)


@router.get("/audit/controls")
async def check_controls(caller: SignedIn, period: Annotated[Between, Query()]) -> audit.ControlReport:
    """List what should never have happened, such as a write that was sent without its approval."""
    return await controls.controls(caller, period)


@router.get("/audit/changes")
async def list_changes(
    caller: SignedIn, chosen: Annotated[audit.ChangeFilter, Query()]
) -> Page[audit.ControlChange]:
    """List past halts, changes of standing and versions of the policy, newest first."""
    return await changes.changes(caller, chosen)


@router.post("/audit/erase")
async def erase_content(caller: SignedIn, request: audit.Erase) -> audit.Erasure:
    """Erase a user's content, a customer's, or all past a retention period. It cannot be taken back."""
    return await erasure.erase(caller, request)


@router.get("/audit/holds")
async def list_holds(caller: SignedIn) -> Page[audit.Hold]:
    """List the legal holds in force."""
    return await holds.listed(caller)


@router.post("/audit/holds")
async def place_hold(caller: SignedIn, request: audit.PlaceHold) -> audit.Hold:
    """Place a legal hold. Nothing that it covers is erased."""
    return await holds.place(caller, request)


@router.post("/audit/holds/{hold_id}/release")
async def release_hold(caller: SignedIn, hold_id: str, request: audit.ReleaseHold) -> audit.Hold:
    """Lift a legal hold."""
    return await holds.release(caller, hold_id, request)


def _download(name: str, file_format: audit.FileFormat, chunks: Iterator[bytes]) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{file_format}"'}
    return StreamingResponse(chunks, media_type=_MEDIA_TYPES[file_format], headers=headers)
