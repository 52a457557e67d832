"""The client's calls for auditors."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import httpx2
from pydantic_core import to_jsonable_python

from blastwall.client.connection import Connected
from blastwall.domain import audit
from blastwall_client.errors import Unavailable
from blastwall_client.exchanges import given, parse, path_of
from blastwall_client.views import (
    Page,
)

_PATIENT = httpx2.Timeout(None, connect=10)  # For what reads the whole ledger.


class AuditCalls(Connected):
    def audit_export(self, **chosen: str | datetime | None) -> Iterator[bytes]:
        """The file, piece by piece. Choose a `run`, or `since` and `until`, and a `format`: jsonl or csv."""
        return self._download("GET", "/audit/export", params=to_jsonable_python(given(dict(chosen))))

    def audit_report(self, **chosen: str | datetime | None) -> Iterator[bytes]:
        """One row for each write, piece by piece. It takes what `audit_export` does; csv is the default."""
        return self._download("GET", "/audit/report", params=to_jsonable_python(given(dict(chosen))))

    def audit_find(self, *subjects: str) -> audit.Findings:
        """Where one person is named, by any of these whole identifiers."""
        asked = {"subjects": subjects}
        return self._send(audit.Findings, "POST", "/audit/find", json=asked, timeout=_PATIENT)

    def audit_find_export(self, *subjects: str) -> Iterator[bytes]:
        """All that `audit_find` points to, as JSON Lines, piece by piece."""
        return self._download("POST", "/audit/find/export", json={"subjects": subjects})

    def audit_verify(
        self, *, keys: Sequence[str] = (), checkpoints: Sequence[audit.Checkpoint] = ()
    ) -> audit.Verification:
        """The live ledger. `keys` and `checkpoints` are those that you hold."""
        held = to_jsonable_python({"keys": keys, "checkpoints": checkpoints})
        return self._send(audit.Verification, "POST", "/audit/verify", json=held, timeout=_PATIENT)

    def audit_key(self) -> str:
        return self._get(audit.SigningKey, "/audit/key").key

    def audit_seal(self) -> audit.Checkpoint:
        return self._post(audit.Checkpoint, "/audit/seal")

    def audit_checkpoints(self, *, after: int = 0) -> list[audit.Checkpoint]:
        return self._list(Page[audit.Checkpoint], "/audit/checkpoints", cursor=after)

    def audit_controls(self, **span: datetime | None) -> audit.ControlReport:
        query = to_jsonable_python(given(dict(span)))
        return self._send(audit.ControlReport, "GET", "/audit/controls", params=query, timeout=_PATIENT)

    def audit_changes(self, **chosen: str | datetime | None) -> list[audit.ControlChange]:
        """Halts, standing and policy versions, newest first, by about, tool, since and until."""
        return self._list(Page[audit.ControlChange], "/audit/changes", **chosen)

    def audit_erase(
        self,
        reason: str,
        *,
        user: str | None = None,
        subjects: Sequence[str] | None = None,
        before: datetime | None = None,
        dry_run: bool = False,
        previewed: Sequence[str] | None = None,
    ) -> audit.Erasure:
        chosen = given({"user": user, "subjects": subjects, "before": before, "previewed": previewed})
        asked = to_jsonable_python({"reason": reason, "dry_run": dry_run, **chosen})
        return self._send(audit.Erasure, "POST", "/audit/erase", json=asked, timeout=_PATIENT)

    def audit_hold(
        self, reason: str, *, user: str | None = None, run: str | None = None, everything: bool = False
    ) -> audit.Hold:
        return self._post(
            audit.Hold, "/audit/holds", reason=reason, user=user, run=run, everything=everything
        )

    def audit_holds(self) -> list[audit.Hold]:
        return self._get(Page[audit.Hold], "/audit/holds").items

    def audit_release(self, hold: str, reason: str) -> audit.Hold:
        return self._post(audit.Hold, path_of("audit", "holds", hold, "release"), reason=reason)

    def _download(self, method: str, path: str, **options: Any) -> Iterator[bytes]:
        try:
            with self._http.stream(method, path, timeout=_PATIENT, **options) as answer:
                if not answer.is_success:
                    answer.read()
                    parse(audit.Export, answer)
                yield from answer.iter_bytes()
        except httpx2.HTTPError as error:
            raise Unavailable(f"Blastwall at {self.url} did not send the file ({error})") from None
