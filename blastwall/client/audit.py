"""The client's calls for auditors."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import httpx2
from pydantic_core import to_jsonable_python

from blastwall.domain import audit
from blastwall_client.connection import Blocking, operation
from blastwall_client.errors import Unavailable
from blastwall_client.exchanges import Exchange, get, given, items, pages, parse, path_of, post, send
from blastwall_client.views import Page

_PATIENT = httpx2.Timeout(None, connect=10)  # For what reads the whole ledger.


class AuditCalls(Blocking):
    def audit_export(self, **chosen: str | datetime | None) -> Iterator[bytes]:
        """The file, piece by piece. Choose a `run`, or `since` and `until`, and a `format`: jsonl or csv."""
        return self._download("GET", "/audit/export", params=to_jsonable_python(given(dict(chosen))))

    def audit_report(self, **chosen: str | datetime | None) -> Iterator[bytes]:
        """One row for each write, piece by piece. It takes what `audit_export` does; csv is the default."""
        return self._download("GET", "/audit/report", params=to_jsonable_python(given(dict(chosen))))

    @operation
    def audit_find(self, *subjects: str) -> Exchange[audit.Findings]:
        """Where one person is named, by any of these whole identifiers."""
        asked = {"subjects": subjects}
        return send(audit.Findings, "POST", "/audit/find", json=asked, timeout=_PATIENT)

    def audit_find_export(self, *subjects: str) -> Iterator[bytes]:
        """All that `audit_find` points to, as JSON Lines, piece by piece."""
        return self._download("POST", "/audit/find/export", json={"subjects": subjects})

    @operation
    def audit_verify(
        self, *, keys: Sequence[str] = (), checkpoints: Sequence[audit.Checkpoint] = ()
    ) -> Exchange[audit.Verification]:
        """The live ledger. `keys` and `checkpoints` are those that you hold."""
        held = to_jsonable_python({"keys": keys, "checkpoints": checkpoints})
        return send(audit.Verification, "POST", "/audit/verify", json=held, timeout=_PATIENT)

    @operation
    def audit_key(self) -> Exchange[str]:
        return (yield from get(audit.SigningKey, "/audit/key")).key

    @operation
    def audit_seal(self) -> Exchange[audit.Checkpoint]:
        return post(audit.Checkpoint, "/audit/seal")

    @operation
    def audit_checkpoints(self, *, after: int = 0) -> Exchange[list[audit.Checkpoint]]:
        return pages(Page[audit.Checkpoint], "/audit/checkpoints", cursor=after)

    @operation
    def audit_controls(self, /, **span: datetime | None) -> Exchange[audit.ControlReport]:
        query = to_jsonable_python(given(dict(span)))
        return send(audit.ControlReport, "GET", "/audit/controls", params=query, timeout=_PATIENT)

    @operation
    def audit_changes(self, /, **chosen: str | datetime | None) -> Exchange[list[audit.ControlChange]]:
        """Halts, standing and policy versions, newest first, by about, tool, since and until."""
        return pages(Page[audit.ControlChange], "/audit/changes", None, **chosen)

    @operation
    def audit_erase(
        self,
        reason: str,
        *,
        user: str | None = None,
        subjects: Sequence[str] | None = None,
        before: datetime | None = None,
        dry_run: bool = False,
        previewed: Sequence[str] | None = None,
    ) -> Exchange[audit.Erasure]:
        chosen = given({"user": user, "subjects": subjects, "before": before, "previewed": previewed})
        asked = to_jsonable_python({"reason": reason, "dry_run": dry_run, **chosen})
        return send(audit.Erasure, "POST", "/audit/erase", json=asked, timeout=_PATIENT)

    @operation
    def audit_hold(
        self, reason: str, *, user: str | None = None, run: str | None = None, everything: bool = False
    ) -> Exchange[audit.Hold]:
        return post(audit.Hold, "/audit/holds", reason=reason, user=user, run=run, everything=everything)

    @operation
    def audit_holds(self) -> Exchange[list[audit.Hold]]:
        return items(get(Page[audit.Hold], "/audit/holds"))

    @operation
    def audit_release(self, hold: str, reason: str) -> Exchange[audit.Hold]:
        return post(audit.Hold, path_of("audit", "holds", hold, "release"), reason=reason)

    def _download(self, method: str, path: str, **options: Any) -> Iterator[bytes]:
        try:
            with self._http.stream(method, path, timeout=_PATIENT, **options) as answer:
                if not answer.is_success:
                    answer.read()
                    parse(audit.Export, answer)
                yield from answer.iter_bytes()
        except httpx2.HTTPError as error:
            raise Unavailable(f"Blastwall at {self.url} did not send the file ({error})") from None
