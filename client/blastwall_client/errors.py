"""Errors that Blastwall reports to people. Each has a stable code and a message that names its cause."""


class BlastwallError(Exception):
    """The root of every error that Blastwall raises on purpose."""

    code = "error"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code


class ConfigError(BlastwallError):
    """The config, the policy or a tool's definition is wrong."""

    code = "config"


class InvalidInput(BlastwallError):
    """A request or a call is malformed, or past a limit."""

    code = "invalid"


class TooLarge(InvalidInput):
    """Input is past a stated limit of size."""

    code = "too_large"


class Unauthenticated(BlastwallError):
    """The token is missing, unknown or revoked."""

    code = "unauthenticated"


class Forbidden(BlastwallError):
    """The caller may see the thing, but not do this to it."""

    code = "forbidden"


class NotFound(BlastwallError):
    """The thing does not exist, or the caller may not see it."""

    code = "not_found"


class Stale(BlastwallError):
    """The request no longer fits the state: already decided, changed since, or an id reused."""

    code = "stale"


class TooManyRequests(BlastwallError):
    """The caller is past a rate. Nothing was done."""

    code = "too_many_requests"

    def __init__(self, message: str, *, code: str | None = None, retry_after: float = 1) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after
        """Seconds."""


class Unavailable(BlastwallError):
    """A server that Blastwall needs cannot be reached, installed or started."""

    code = "unavailable"


class PlannerError(BlastwallError):
    """The planner cannot go on, and its own retries are spent."""

    code = "planner"


HTTP_STATUS: dict[type[BlastwallError], int] = {
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Stale: 409,
    InvalidInput: 422,
    TooManyRequests: 429,
    Unavailable: 503,
}
"""The API answers with these, and the client raises the same errors again from them."""
