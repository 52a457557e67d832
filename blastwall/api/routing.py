"""What every route under /v1 shares: the caller, and the shape of its errors."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from blastwall.api.problems import MEDIA_TYPE, Problem
from blastwall.api.slashes import decode_parameters
from blastwall.domain.requests import Name, Target
from blastwall.infra.telemetry import traceparent
from blastwall.ledger.rows import TokenKind
from blastwall.service.access.caller import Caller, sign_in
from blastwall.wiring import Installation
from blastwall_client.places import ENV_HEADER

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_PROBLEM = {"description": "A problem", "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}


def signing_in(request: Request) -> AbstractContextManager[None]:
    """Around the check of a token or a signature, so that a failure counts against the client's address."""
    installation: Installation = request.app.state.installation
    return installation.engine.rates.signing_in(request.client.host if request.client else "")


def _holder_of(kind: TokenKind) -> Any:
    async def caller(request: Request, bearer: _Bearer) -> Caller:
        installation, token = request.app.state.installation, bearer.credentials if bearer else None
        with signing_in(request):
            signed_in = await sign_in(installation.engine, installation.starter, token, kind)
        signed_in.check_env(request.headers.get(ENV_HEADER))
        return replace(signed_in, traceparent=traceparent(request.headers.get("traceparent")))

    return Depends(caller)


SignedIn = Annotated[Caller, _holder_of(TokenKind.API)]
PersonOrAgent = Annotated[Caller, _holder_of(TokenKind.AGENT)]
"""Only for what an outside agent needs to drive a run."""
ThreadName = Annotated[Name, Query(description="One of your threads.")]
FileName = Annotated[Target, Query(description="The file's name.")]


def v1_router() -> APIRouter:
    return APIRouter(
        prefix="/v1",
        dependencies=[Depends(decode_parameters)],
        responses={"4XX": _PROBLEM, "5XX": _PROBLEM},
        generate_unique_id_function=lambda r: r.name,
    )
