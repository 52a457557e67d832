"""Errors as problem+json (RFC 9457)."""

import math
from http import HTTPStatus

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from blastwall.domain.validation import describe_errors
from blastwall.domain.values import well_formed
from blastwall.infra.logs import fault
from blastwall_client.errors import HTTP_STATUS, BlastwallError, InvalidInput, TooManyRequests

MEDIA_TYPE = "application/problem+json"
_log = structlog.get_logger()


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str
    """Stable, for programs."""
    message: str
    """The same as `detail`, under the name that reasons and warnings use."""


def problem_of(error: Exception) -> JSONResponse:
    headers: dict[str, str] = {}
    if isinstance(error, RequestValidationError):
        placed = ({**each, "loc": each["loc"][1:] or each["loc"]} for each in error.errors())
        error = InvalidInput(describe_errors(placed))
    known = next((status for kind, status in HTTP_STATUS.items() if isinstance(error, kind)), None)
    if isinstance(error, HTTPException):
        status, message, headers = HTTPStatus(error.status_code), error.detail, dict(error.headers or {})
        code = status.name.lower()
    elif isinstance(error, BlastwallError) and known:
        status, code, message = HTTPStatus(known), error.code, well_formed(error.message)
    else:
        _log.error("request_failed", **fault(error))
        status, code, message = HTTPStatus(500), "error", "Blastwall failed. Its log says where."
    if status is HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, TooManyRequests):
        headers["Retry-After"] = str(math.ceil(error.retry_after))
    problem = Problem(title=status.phrase, status=status, detail=message, code=code, message=message)
    return JSONResponse(problem.model_dump(), status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    async def handle(_request: Request, error: Exception) -> JSONResponse:
        return problem_of(error)

    for kind in (BlastwallError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)
