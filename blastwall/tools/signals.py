"""Exceptions that say a write was not done. Any other exception from `apply` means "may have been done"."""

from blastwall_client.errors import BlastwallError


class Refused(BlastwallError):
    """Certainly not done, and trying again would not help. The planner is told the message."""

    code = "refused"

    def __init__(self, message: str = "The receiver refused.", *, code: str | None = None) -> None:
        super().__init__(str(message), code=code)


class RetryLater(BlastwallError):
    """Certainly not done; try again, after `seconds` if the receiver named a time."""

    code = "retry_later"

    def __init__(self, message: str = "The receiver is busy.", *, seconds: float | None = None) -> None:
        super().__init__(str(message))
        self.seconds = None if seconds is None else float(seconds)


class Conflict(BlastwallError):
    """The record is no longer as expected, so nothing was written."""

    code = "conflict"

    def __init__(self, message: str = "Someone has changed the record.") -> None:
        super().__init__(str(message))
