"""How a call to the API server can fail."""

from http import HTTPStatus

from resourcereader.model.errors import ResourceReaderError, UnavailableError


class AccessError(ResourceReaderError):
    """The credentials, the trust in the server or the RBAC rules need fixing."""


class ConnectionLostError(UnavailableError):
    """The connection failed, or what came through it was not a whole answer."""

    def __init__(self, message: str, *, silent_seconds: float = 0) -> None:
        super().__init__(message)
        self.silent_seconds = silent_seconds


class StatusError(UnavailableError):
    """The API server refused, in its reply's status line or inside a watch."""

    def __init__(self, code: int, message: str, *, retry_after: float = 0) -> None:
        super().__init__(f"the API server answered {code}: {message[:300]}")
        self.code = code
        self.retry_after = retry_after

    @property
    def version_expired(self) -> bool:
        return self.code == HTTPStatus.GONE

    @property
    def version_unreached(self) -> bool:
        """The server waited in vain for a version that is ahead of its own."""
        return self.code == HTTPStatus.GATEWAY_TIMEOUT


class MissingKindError(StatusError):
    """The kind's CustomResourceDefinition is not installed."""

    def __init__(self, message: str) -> None:
        super().__init__(HTTPStatus.NOT_FOUND, message)
        self.args = (message,)
