"""Signing in to Salesforce as the person, and reading its errors."""

import time
from collections.abc import Mapping

import httpx2

from blastwall.connectors.rest import Answer, Api
from blastwall.connectors.rest.answers import sort_failure
from blastwall.domain.redaction import remember
from blastwall.tools import Credential, Refused, RetryLater
from blastwall_client.errors import BlastwallError
from blastwall_client.http import new_client

_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"
_ASSERTION_SECONDS = 180
_LOGIN_SECONDS = 10
_PASSING = ("REQUEST_LIMIT_EXCEEDED", "UNABLE_TO_LOCK_ROW")


class SalesforceApi(Api):
    def __init__(
        self, url: str, credential: str, version: str, login_url: str, consumer_key: str | None
    ) -> None:
        super().__init__(url, credential)
        self.root = f"/services/data/v{version}"
        self._login_url, self._consumer_key = login_url, consumer_key
        self._impersonates = False
        self._sessions: dict[str | None, str] = {}
        """By username. Salesforce does not say when one ends, except with a 401."""

    def headers(self, credential: Credential) -> Mapping[str, str]:
        # Without this header, assignment rules would give the record an owner whom nobody approved.
        return {"Authorization": f"Bearer {self._token(credential)}", "Sforce-Auto-Assign": "FALSE"}

    def _token(self, credential: Credential) -> str:
        if credential.kind != "impersonate":
            return credential.secret
        self._impersonates = True
        token = self._sessions.get(credential.subject) or self._log_in(credential)
        self._sessions[credential.subject] = token
        remember(token)
        return token

    def complaint(self, answer: Answer) -> str:
        try:
            return " ".join(f"{error['errorCode']}: {error['message']}" for error in answer.json())
        except (Refused, KeyError, TypeError):
            return super().complaint(answer)

    def failure(self, answer: Answer, message: str, *, writes: bool) -> BlastwallError:
        if answer.status == httpx2.codes.UNAUTHORIZED and self._impersonates:
            self._sessions.clear()
            return RetryLater(message)
        if httpx2.codes.is_client_error(answer.status) and self.complaint(answer).startswith(_PASSING):
            return RetryLater(message, seconds=answer.retry_after)
        return super().failure(answer, message, writes=writes)

    def _log_in(self, credential: Credential) -> str:
        form = {"grant_type": _GRANT, "assertion": self._assertion(credential)}
        try:
            with new_client(httpx2.Client, timeout=_LOGIN_SECONDS) as client:
                response = client.post(f"{self._login_url}/services/oauth2/token", data=form)
        except httpx2.TransportError as error:
            raise RetryLater(
                f"The connection to {self._login_url} failed ({type(error).__name__})."
            ) from None
        answer = Answer(response.url.host, response.status_code, response.headers, response.content)
        if not answer.is_success:
            message = (
                f"Salesforce does not let Blastwall act as {credential.subject}: {self.complaint(answer)}"
            )
            raise sort_failure(answer, message, writes=False)
        return str(answer.json()["access_token"])

    def _assertion(self, credential: Credential) -> str:
        # Imported at the first login, since start-up time counts.
        from joserfc import jwt
        from joserfc.errors import JoseError
        from joserfc.jwk import RSAKey

        expires = int(time.time()) + _ASSERTION_SECONDS
        claims = {
            "iss": self._consumer_key,
            "sub": credential.subject,
            "aud": self._login_url,
            "exp": expires,
        }
        try:
            return jwt.encode({"alg": "RS256"}, claims, RSAKey.import_key(credential.secret))
        except (JoseError, ValueError, TypeError):
            raise Refused(
                f"The secret of credentials.{self.credential} is no private RSA key in PEM."
            ) from None
