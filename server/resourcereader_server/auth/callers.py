"""Who is calling, and what they may see."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

from resourcereader.model.errors import RefusedError
from resourcereader.model.text import quoted


@dataclass(frozen=True, slots=True, kw_only=True)
class Caller:
    """What one caller may do. A `require` method raises `RefusedError` if it may not."""

    only_id: str | None
    """The one cluster id that the caller may read, remove and hear of. None for any."""
    sees_nodes: bool

    def require_id(self, cluster_id: str) -> None:
        if self.only_id is not None and self.only_id != cluster_id:
            message = (
                f"the certificate is for the cluster id {quoted(self.only_id)}, not {quoted(cluster_id)}"
            )
            raise RefusedError(message, "PERMISSION_DENIED")

    def require_operator(self, command: str) -> None:
        if not self.sees_nodes:
            raise RefusedError(
                f"{command} names nodes and other peers, so it needs a certificate listed with --operator, "
                "or a server started with --insecure-explain and a listener that asks for no certificate. "
                "To reach the chart's server under your own rights, "
                + ("give --installed in place of --server" if command == "explain" else "leave --server out"),
                "PERMISSION_DENIED",
            )


class Gate(Protocol):
    """A listener's way to tell who has made a call."""

    def caller(self, context: Any) -> Caller: ...


class OpenGate:
    """For a listener that asks for no certificate, on which anyone can claim any id."""

    def __init__(self, *, insecure_explain: bool) -> None:
        self._anyone = Caller(only_id=None, sees_nodes=insecure_explain)

    def caller(self, context: Any) -> Caller:
        return self._anyone


class CertificateGate:
    """For mutual TLS. gRPC has verified the certificate before any call arrives."""

    def __init__(self, operators: Collection[str]) -> None:
        self._operators = frozenset(operators)

    def caller(self, context: Any) -> Caller:
        certificate = context.auth_context()
        # gRPC gives a missing common name as an empty one.
        names = list(filter(None, certificate.get("x509_common_name", ())))
        names = names or certificate.get("x509_subject_alternative_name", [])
        if len(names) != 1 or not names[0]:
            message = (
                "the certificate must give its identity as its common name, or as its only alternative name"
            )
            raise RefusedError(message, "UNAUTHENTICATED")
        identity = names[0].decode(errors="replace")
        if identity in self._operators:
            return Caller(only_id=None, sees_nodes=True)
        return Caller(only_id=identity, sees_nodes=False)
