"""Certificates on disk, which may be rotated at any moment."""

import logging
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from resourcereader.documents.files import naming_file, text_of
from resourcereader.documents.watched_file import file_signature
from resourcereader.model.errors import InputError

log = logging.getLogger(__name__)

_PEM_BLOCK = re.compile(rb"-----BEGIN [A-Z0-9 ]+-----[ -~\s]*?-----END [A-Z0-9 ]+-----")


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
        present_identity(context, pems.current.cert or b"", pems.current.key or b"")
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


def client_context(authorities: bytes | None) -> ssl.SSLContext:
    """With Go's trust: what is named is trusted, root or not, and a common name is no host name."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if authorities is None:
        context.load_default_certs()
        return context
    try:
        context.load_verify_locations(cadata=_blocks(authorities).decode())
    except (OSError, ValueError):
        raise InputError("holds no PEM certificate") from None
    return context


def present_identity(context: ssl.SSLContext, cert: bytes, key: bytes) -> None:
    try:
        with _as_path(_blocks(cert)) as cert_path, _as_path(_blocks(key)) as key_path:
            context.load_cert_chain(cert_path, key_path, password="")
    except OSError:
        raise InputError("are not a PEM certificate and its unencrypted key") from None


def _blocks(pem: bytes) -> bytes:
    return b"".join(block + b"\n" for block in _PEM_BLOCK.findall(text_of(pem).encode()))


@contextmanager
def _as_path(content: bytes) -> Iterator[str]:
    """Python loads a key only by its path. A pipe keeps it off the disk, which may be read-only too."""
    reading, writing = os.pipe()
    try:
        os.set_blocking(writing, False)
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            pipe.write(content)
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)


def _load(tls: Tls) -> Pems:
    """Checks with OpenSSL, because gRPC takes broken files in silence and then fails every handshake."""
    pems = Pems(_read(tls.ca), _read(tls.cert), _read(tls.key))
    if tls.ca:
        with naming_file(tls.ca):
            client_context(pems.ca)
    if tls.cert:
        with naming_file(f"{tls.cert} and {tls.key}"):
            present_identity(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), pems.cert or b"", pems.key or b"")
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
