"""From a kubeconfig or a pod's account to what gets a request in. Blocking."""

import os
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from resourcereader.documents.files import naming_file, read_token
from resourcereader.kube.client.access import Access, ClusterLocation
from resourcereader.kube.client.exec_plugin import Issued, run_exec_plugin
from resourcereader.kube.client.kubeconfig import Cluster, Entry, Kubeconfigs, Selection, User
from resourcereader.kube.failures import AccessError
from resourcereader.model.errors import InputError
from resourcereader.net.address import Address
from resourcereader.net.proxies import proxy_for
from resourcereader.net.tls import client_context, present_identity

_REREAD_SECONDS = 60


def load_access(location: ClusterLocation, now: float) -> Access:
    """Looks where kubectl does: the given file, $KUBECONFIG, ~/.kube/config, then the pod's account."""
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    usual = (Path(path).expanduser() for path in listed.split(os.pathsep) if path)
    paths = [location.kubeconfig] if location.kubeconfig else [str(path) for path in usual if path.exists()]
    files, own_namespace = Kubeconfigs(paths), _pods_namespace(location.service_account)
    if not (location.is_named or files.current_context) and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _in_cluster(location.service_account, own_namespace, now)
    if not paths:
        raise AccessError(
            f"found no kubeconfig at {listed}, and this is not a pod; pass --kubeconfig or --snapshot"
        )
    origin = f"kubeconfig {os.pathsep.join(paths)}"
    return _from_kubeconfig(files.select(location.context), origin, own_namespace, now)


def _pods_namespace(folder: str) -> str:
    try:
        return Path(folder, "namespace").read_text().strip()
    except OSError:
        return ""


def _in_cluster(folder: str, namespace: str, now: float) -> Access:
    origin, host = "the pod's service account", os.environ["KUBERNETES_SERVICE_HOST"]
    with naming_file(origin):
        port = os.environ.get("KUBERNETES_SERVICE_PORT", "")
        url = f"https://{Address.parse(f'[{host}]:{port}' if ':' in host else f'{host}:{port}')}"
        token = read_token(f"{folder}/token")
        try:
            tls = client_context(Path(folder, "ca.crt").read_bytes())
        except (OSError, InputError):
            raise InputError(f"{folder}/ca.crt: is missing, or holds no PEM certificate") from None
    return Access(
        url=url,
        tls=tls,
        headers=(("Authorization", f"Bearer {token}"),),
        proxy=_usable(proxy_for(url, os.environ), origin),
        namespace=namespace or "default",
        origin=origin,
        expires_at=now + _REREAD_SECONDS,
    )


def _from_kubeconfig(chosen: Selection, origin: str, own_namespace: str, now: float) -> Access:
    cluster, user = chosen.cluster, chosen.user
    url, basic = _server(cluster)
    authorities = cluster.content(
        "certificate-authority", cluster.value.certificate_authority, cluster.value.certificate_authority_data
    )
    tls, is_secure = _trust(cluster, authorities), url.startswith("https:")
    # Like kubectl, we send no credentials in the clear.
    issued = (
        _credentials(user, cluster, authorities, now) if is_secure else Issued(expiry=now + _REREAD_SECONDS)
    )
    if issued.cert:
        with user.at("client-certificate and client-key"):
            present_identity(tls, issued.cert, issued.key or b"")
    if is_secure and user.value.username:
        basic = basic or f"{user.value.username}:{user.value.password}"
    authorization = (
        f"Basic {b64encode(basic.encode()).decode()}"
        if basic
        else issued.token and f"Bearer {issued.token.strip()}"
    )
    headers = (*([("Authorization", authorization)] if authorization else []), *_impersonation(user.value))
    if not all(value.isprintable() for _, value in headers):
        raise AccessError(f"{origin}: the token or an `as` field holds a line break or a control character")
    return Access(
        url=url,
        tls=tls,
        tls_server_name=(is_secure and cluster.value.tls_server_name) or None,
        headers=headers,
        proxy=_usable(cluster.value.proxy_url or proxy_for(url, os.environ), origin),
        context=chosen.context,
        anonymous=not (authorization or issued.cert),
        namespace=own_namespace or chosen.namespace or "default",
        origin=origin,
        # Early enough that a call never starts with a credential about to end.
        expires_at=now + 0.9 * (issued.expiry - now),
    )


def _server(cluster: Entry[Cluster]) -> tuple[str, str]:
    """The address, and the `user:password` that it held."""
    server = cluster.value.server
    with cluster.at("server"):
        with suppress(ValueError):
            parts = urlsplit(server if "://" in server else f"http://{server}")
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                basic, _, place = parts.netloc.rpartition("@")
                return f"{parts.scheme}://{place}{parts.path.rstrip('/')}", unquote(basic)
        raise InputError("is not an HTTP address")


def _trust(cluster: Entry[Cluster], authorities: bytes | None) -> ssl.SSLContext:
    with cluster.at("certificate-authority"):
        tls = client_context(authorities)
    if cluster.value.insecure_skip_tls_verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return tls


def _credentials(
    entry: Entry[User], cluster: Entry[Cluster], authorities: bytes | None, now: float
) -> Issued:
    user, expiry = entry.value, now + _REREAD_SECONDS
    token, cert, key = _written_token(entry), None, None
    if user.has_certificate:
        cert = entry.content("client-certificate", user.client_certificate, user.client_certificate_data)
        key = entry.content("client-key", user.client_key, user.client_key_data)
    if user.exec and not (token or cert or user.username):
        return run_exec_plugin(user.exec, entry, cluster, authorities)
    if user.auth_provider and not (token or user.username):
        # Few kubeconfigs need it, and it brings in a second HTTP client.
        from resourcereader.kube.client.oidc import oidc_token

        provided = oidc_token(entry, now)
        token, expiry = provided.token, min(expiry, provided.expiry)
    return Issued(token, cert, key, expiry)


def _written_token(entry: Entry[User]) -> str:
    """The file comes first. `token` stands in for one that cannot be read."""
    if entry.value.token_file:
        with suppress(*([InputError] if entry.value.token else [])), entry.at("tokenFile"):
            return read_token(entry.beside(entry.value.token_file))
    return entry.value.token


def _impersonation(user: User) -> Iterator[tuple[str, str]]:
    yield from (
        (name, value)
        for name, value in (("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid))
        if value
    )
    yield from (("Impersonate-Group", group) for group in user.as_groups)
    for key, values in user.as_user_extra.items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values or ())


def _usable(proxy: str | None, origin: str) -> str | None:
    if proxy and not proxy.startswith(("http://", "https://")):
        raise AccessError(f"{origin}: only HTTP proxies are supported; see proxy-url and HTTPS_PROXY")
    return proxy
