"""From an HTTP answer to what the planner is told."""

import re

from blastwall.connectors.http.credentials import Credentials
from blastwall.connectors.http.json_paths import ABSENT, only, value_at
from blastwall.connectors.http.settings import ReadSettings
from blastwall.connectors.rest import Answer
from blastwall.domain import limits
from blastwall.domain.values import Json, JsonObject, parse_json, shorten, well_formed
from blastwall.tools import Refused
from blastwall_client.errors import InvalidInput

_QUOTED_CHARS = 300
_TEXTUAL = re.compile(r"$|text/|.*(?:json|xml|yaml|csv)")


def result_of(answer: Answer, settings: ReadSettings, credentials: Credentials) -> JsonObject:
    """`data` for JSON, and else `text`."""
    text = answer.text
    kind = answer.headers.get("content-type", "").partition(";")[0].strip().lower()
    try:
        data = credentials.hide(parse_json(text, f"the answer of {answer.host}", limits.RESULT_BYTES))
    except InvalidInput as error:
        if settings.select or settings.keep or (kind.endswith("json") and text):
            raise Refused(error.message) from None
        if not _TEXTUAL.match(kind):
            raise Refused(f"{answer.host} answered with {shorten(kind, 80)}, which is not text") from None
        return {"text": credentials.hide(well_formed(text))}
    data = selected(data, settings.select, answer.host)
    return {"data": only(data, settings.keep) if settings.keep else data}


def selected(data: Json, path: str | None, host: str) -> Json:
    if (part := value_at(data, path)) is ABSENT:
        raise Refused(f"the answer of {host} has no {path}, only {shorten(str(data), _QUOTED_CHARS)}")
    return part
