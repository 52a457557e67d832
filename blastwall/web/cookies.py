"""The cookies, and the secrets that are derived from them.

Each secret is an HMAC under a random cookie that only this browser has. So no key is shared between API
processes, and nothing is stored for a visitor who has not signed in.
"""

import hashlib
import hmac
from enum import StrEnum
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response


class Cookie(StrEnum):
    SESSION = "blastwall_session"
    VISITOR = "blastwall_visitor"
    """Guards the sign-in form, which has no session yet."""
    SIGN_IN = "blastwall_sign_in"
    """A sign-in that is under way at the provider."""
    CONNECT = "blastwall_connect"
    RESUME = "blastwall_resume"
    """The page with a form that an ended session could not send."""
    FLASH = "blastwall_flash"
    """What the last form did, for the next page to say."""


class Jar:
    """One request's cookies, and the changes that its response will carry."""

    def __init__(self, request: Request, *, secure: bool) -> None:
        self._sent, self._secure = request.cookies, secure
        self._changes: dict[Cookie, tuple[str, float]] = {}

    def get(self, cookie: Cookie) -> str:
        if cookie in self._changes:
            return self._changes[cookie][0]
        return unquote(self._sent.get(self._name(cookie), ""))

    def set(self, cookie: Cookie, value: str, seconds: float) -> None:
        self._changes[cookie] = value, seconds

    def take(self, cookie: Cookie) -> str:
        if value := self.get(cookie):
            self.set(cookie, "", 0)
        return value

    def apply(self, response: Response) -> None:
        # Lax, as links in Slack and mail must open signed in, and a provider's redirect needs its cookie.
        for cookie, (value, seconds) in self._changes.items():
            response.set_cookie(
                self._name(cookie),
                quote(value, safe=""),
                max_age=int(seconds),
                secure=self._secure,
                httponly=True,
                samesite="lax",
            )

    def _name(self, cookie: Cookie) -> str:
        """The prefix keeps a sibling subdomain from setting the cookie."""
        return f"__Host-{cookie}" if self._secure else cookie.value


def derive(secret: str, *purpose: str) -> str:
    return hmac.new(secret.encode(), "\0".join(purpose).encode(), hashlib.sha256).hexdigest()


def proves(given: str | None, secret: str, *purpose: str) -> bool:
    return bool(secret) and hmac.compare_digest((given or "").encode(), derive(secret, *purpose).encode())
