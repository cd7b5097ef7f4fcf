"""Certificates on disk, which may be rotated at any moment."""

import logging
import ssl
from dataclasses import dataclass
from pathlib import Path

from resourcereader.documents.files import text_of
from resourcereader.documents.watched_file import file_signature
from resourcereader.model.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Tls:
    """Paths of PEM files. A client without `ca` trusts gRPC's default roots."""

    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    server_name: str | None = None
    """The name to expect in the server's certificate, if it is not the host that is dialled."""

    def __post_init__(self) -> None:
        if bool(self.cert) != bool(self.key):
            raise InputError("a TLS certificate and its key must be given together")


@dataclass(frozen=True, repr=False)
class Pems:
    ca: bytes | None
    cert: bytes | None
    key: bytes | None


class RotatingPems:
    """The last usable content of a set of TLS files."""

    def __init__(self, tls: Tls) -> None:
        """Raises `InputError` if the files cannot be used."""
        self._tls = tls
        self._signature = self._look()
        self.current = _load(tls)

    def refresh(self) -> bool:
        """Whether `current` changed. A half-finished rotation leaves the last good set in force."""
        if (signature := self._look()) == self._signature:
            return False
        self._signature = signature
        try:
            pems = _load(self._tls)
        except InputError as error:
            log.error("%s. The last good certificates stay in force.", error)
            return False
        # If they changed again, what was checked may not be what was read. The next look sees to it.
        if self._look() != signature or pems == self.current:
            return False
        log.info("reloaded the TLS files %s", ", ".join(self._paths()))
        self.current = pems
        return True

    def _paths(self) -> list[str]:
        return [str(path) for path in (self._tls.ca, self._tls.cert, self._tls.key) if path]

    def _look(self) -> list[object]:
        return [file_signature(path) for path in self._paths()]


def rotating_server_context(cert: str, key: str) -> ssl.SSLContext:
    """Each handshake uses the last usable content of the files."""
    pems = RotatingPems(Tls(cert=cert, key=key))

    def load() -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(cert, key, password="")
        return context

    first = current = load()

    # Loading into the same context would keep an old certificate whose key is of another type.
    def choose(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal current
        if pems.refresh():
            current = load()
        connection.context = current

    first.sni_callback = choose
    return first


def _load(tls: Tls) -> Pems:
    """Checks with OpenSSL, because gRPC takes broken files in silence and then fails every handshake."""
    pems = Pems(_read(tls.ca), _read(tls.cert), _read(tls.key))
    checker = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if tls.ca:
            checker.load_verify_locations(tls.ca)
    except OSError:
        raise InputError(f"{tls.ca}: holds no PEM certificate") from None
    try:
        if tls.cert:
            checker.load_cert_chain(tls.cert, tls.key, password="")
    except OSError:
        raise InputError(
            f"{tls.cert} and {tls.key}: are not a PEM certificate and its unencrypted key"
        ) from None
    return pems


def _read(path: str | None) -> bytes | None:
    if not path:
        return None
    if file_signature(path) is None:
        raise InputError(f"{path}: cannot be read: no such file")
    try:
        return text_of(Path(path).read_bytes()).encode()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
