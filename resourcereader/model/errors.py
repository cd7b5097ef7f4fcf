"""Failures that a user can act on. Each carries one plain message."""

from collections.abc import Callable

Warn = Callable[[str], None]
"""Takes a message about input that was used in spite of a flaw."""


class ResourceReaderError(Exception):
    """The base of every error that this project raises on purpose."""


class UnavailableError(ResourceReaderError):
    """No trustworthy answer exists now. Asking again later may work."""


class InputError(ResourceReaderError, ValueError):
    """A file or an argument is wrong. Asking again will not help."""


class RefusedError(ResourceReaderError):
    """A server understood the call and said no."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code
        """The name of the gRPC status, such as `PERMISSION_DENIED`."""


class LoopError(RefusedError):
    """A call came back to a server that it had already passed through."""

    def __init__(self, message: str, closes_at: str) -> None:
        super().__init__(message, "FAILED_PRECONDITION")
        self.closes_at = closes_at
        """That server's id."""
