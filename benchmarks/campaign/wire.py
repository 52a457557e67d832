"""What receivers and their callers agree on: names, times, and how a request is made."""

import json
import os
import time
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from typing import Any

from blastwall import Conflict, Refused, RetryLater
from blastwall.local_stack.ports import HOST

KEYED, SEARCHABLE, PLAIN = RECEIVERS = ("keyed", "searchable", "plain")
"""One drops a repeated key, one can be searched by key after a lag, and one does neither."""

TIMEOUT = 3.0
SEARCH_LAG = 2.0
LONGEST_FREEZE = 13.0
"""Past the ten seconds after which a silent worker loses its runs."""
SETTLE = 25.0
"""Covers the longest freeze and the lag, with room for a busy machine."""

POINTS = 10
"""What `add_points` adds, and a colleague too."""

FIELDS, FIRST_VALUE = ("stage", "owner", "note"), "new"
"""Of the records that are written field by field."""

PORT_VARIABLE = "CAMPAIGN_RECEIVERS_PORT"


def post(port: int, path: str, body: dict[str, Any], timeout: float | None = None) -> tuple[int, Any]:
    # Not httpx: that would cost more than the receiver does, some 50,000 times in a campaign.
    with closing(HTTPConnection(HOST, port, timeout=timeout)) as connection:
        connection.request("POST", path, json.dumps(body).encode())
        answer = connection.getresponse()
        return answer.status, json.loads(answer.read())


def request(receiver: str, operation: str, *, timeout: float | None = None, **body: Any) -> Any:
    """A tool's call of its receiver."""
    port, body = int(os.environ[PORT_VARIABLE]), body | {"pid": os.getpid(), "began": time.time()}
    status, answer = post(port, f"/{receiver}/{operation}", body, timeout)
    if status == HTTPStatus.TEMPORARY_REDIRECT:  # The seam at which a worker is frozen just before it sends.
        status, answer = post(port, f"/{receiver}/{operation}", body | {"resumed": True}, timeout)
    if status == HTTPStatus.PRECONDITION_FAILED:
        raise Conflict(answer)
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        raise RetryLater(answer)
    if status != HTTPStatus.OK:
        raise Refused(answer)
    return answer
