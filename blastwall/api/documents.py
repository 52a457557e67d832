"""The routes of documents and records."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request

from blastwall.api.intake import read_body
from blastwall.api.routing import FileName, SignedIn, ThreadName, v1_router
from blastwall.documents.results import Backlog, CollectionInfo, Found, Ingested, Opened
from blastwall.documents.service import ingests, reading
from blastwall.domain import requests
from blastwall_client.views import FileStaged, Page, Run

router = v1_router()
_BYTES = {"requestBody": {"content": {"application/octet-stream": {}}, "required": True}}
_Encoding = Annotated[requests.Name | None, Query(description="A text file's encoding. Or it is detected.")]
_AttachedTo = Annotated[requests.Name | None, Query(description="The thread, for a file attached to one.")]
_CitedBy = Annotated[requests.Name | None, Query(description="The run that cited it.")]


@router.post("/ingest/changed")
async def list_changed(caller: SignedIn, request: requests.Ingest) -> Page[requests.FileRef]:
    """List those of an ingest's files whose bytes it would need, so that you can send just these."""
    return await ingests.changed(caller, request)


@router.put("/files", openapi_extra=_BYTES)
async def stage_file(caller: SignedIn, request: Request) -> FileStaged:
    """Keep a file's bytes for an ingest. The answer has their hash."""
    return await ingests.stage(caller, partial(read_body, request))


@router.post("/ingest")
async def start_ingest(caller: SignedIn, request: requests.Ingest) -> Run:
    """Add or remove documents, in a run. Each file's outcome is an `ingested` event in its trace."""
    return await ingests.start(caller, request)


@router.put("/uploads", openapi_extra=_BYTES)
async def upload(
    caller: SignedIn,
    thread: ThreadName,
    name: FileName,
    request: Request,
    encoding: _Encoding = None,
) -> Ingested:
    """Attach a file to one of your threads, for your runs there. It expires."""
    return await reading.upload(caller, thread, name, partial(read_body, request), encoding)


@router.post("/search")
async def search(caller: SignedIn, request: requests.Search) -> Found:
    """Find passages by keywords and by meaning."""
    return await reading.search(caller, request)


@router.get("/passages/{passage_id}")
async def get_passage(
    caller: SignedIn, passage_id: str, thread: _AttachedTo = None, run: _CitedBy = None
) -> Opened:
    """Open what a citation points to, in the version that was cited."""
    return await reading.passage(caller, passage_id, thread, run)


@router.get("/collections")
async def list_collections(caller: SignedIn) -> Page[CollectionInfo]:
    """List the collections that you may read, with their fields."""
    return await reading.collections(caller)


@router.get("/index")
async def get_backlog(caller: SignedIn) -> Backlog:
    """Count the chunks of text that still lack a vector."""
    return await ingests.backlog(caller)


@router.post("/index/rebuild")
async def rebuild_index(caller: SignedIn) -> Backlog:
    """Build the search index anew from PostgreSQL."""
    return await ingests.rebuild(caller)
