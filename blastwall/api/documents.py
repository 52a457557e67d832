"""The routes of documents and records."""

from functools import partial

from fastapi import Request

from blastwall.api.intake import read_body
from blastwall.api.routing import SignedIn, v1_router
from blastwall.documents.results import Backlog, CollectionInfo, Found, Ingested, Opened
from blastwall.documents.service import ingests, reading
from blastwall.domain import requests
from blastwall_client.views import FileStaged, Page, Run

router = v1_router()
_BYTES = {"requestBody": {"content": {"application/octet-stream": {}}, "required": True}}


@router.post("/ingest/changed")
async def list_changed(caller: SignedIn, request: requests.Ingest) -> Page[requests.FileRef]:
    """Those of an ingest's files whose bytes it would need."""
    return await ingests.changed(caller, request)


@router.put("/files", openapi_extra=_BYTES)
async def stage_file(caller: SignedIn, request: Request) -> FileStaged:
    """Keep a file's bytes for an ingest."""
    return await ingests.stage(caller, partial(read_body, request))


@router.post("/ingest")
async def start_ingest(caller: SignedIn, request: requests.Ingest) -> Run:
    """Each file's outcome is an `ingested` event in the run's trace."""
    return await ingests.start(caller, request)


@router.put("/uploads", openapi_extra=_BYTES)
async def upload(
    caller: SignedIn,
    thread: requests.Name,
    name: requests.Target,
    request: Request,
    encoding: requests.Name | None = None,
) -> Ingested:
    """A file for the caller's runs in one thread. It expires."""
    return await reading.upload(caller, thread, name, partial(read_body, request), encoding)


@router.post("/search")
async def search(caller: SignedIn, request: requests.Search) -> Found:
    return await reading.search(caller, request)


@router.get("/passages/{passage_id}")
async def get_passage(
    caller: SignedIn, passage_id: str, thread: requests.Name | None = None, run: requests.Name | None = None
) -> Opened:
    """What a citation points to, in the version that was cited. `run` is the one that cited it."""
    return await reading.passage(caller, passage_id, thread, run)


@router.get("/collections")
async def list_collections(caller: SignedIn) -> Page[CollectionInfo]:
    return await reading.collections(caller)


@router.get("/index")
async def get_backlog(caller: SignedIn) -> Backlog:
    return await ingests.backlog(caller)


@router.post("/index/rebuild")
async def rebuild_index(caller: SignedIn) -> Backlog:
    """Build the search index anew from PostgreSQL."""
    return await ingests.rebuild(caller)
