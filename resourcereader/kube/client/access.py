"""Where a cluster is, and what gets a request in."""

import ssl
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ClusterLocation:
    """With no kubeconfig, the places that kubectl tries, then the pod's service account."""

    kubeconfig: str | None = None
    context: str | None = None
    service_account: str = "/var/run/secrets/kubernetes.io/serviceaccount"

    @property
    def is_named(self) -> bool:
        return bool(self.kubeconfig or self.context)


@dataclass(frozen=True, kw_only=True)
class Access:
    url: str
    tls: ssl.SSLContext
    tls_server_name: str | None = None
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    """Who we are, and whom we act as."""
    proxy: str | None = field(repr=False)
    context: str | None = None
    anonymous: bool = False
    namespace: str
    """Where objects of our own live."""
    origin: str
    """Where the credentials came from, for messages."""
    expires_at: float
    """When to load them again, in seconds since the epoch."""

    @property
    def authorization(self) -> str:
        return dict(self.headers).get("Authorization", "")
