"""Gets an address and credentials from the `kubernetes` package. Blocking, and slow to import."""

import binascii
import os
import ssl
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from kubernetes.client import Configuration
from kubernetes.config.incluster_config import InClusterConfigLoader
from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader
from requests.utils import get_environ_proxies, select_proxy

from resourcereader.documents.files import naming_file, read_text, read_token
from resourcereader.documents.parse import parse_documents
from resourcereader.documents.typed.reader import read
from resourcereader.documents.typed.records import Record
from resourcereader.kube.client.access import Access, ClusterLocation
from resourcereader.kube.client.exec_plugin import run_exec_plugin
from resourcereader.kube.failures import AccessError
from resourcereader.model.errors import InputError, ResourceReaderError

_SECTIONS = ("clusters", "contexts", "users")
_MAX_KUBECONFIG_MIB = 16
_REREAD_SECONDS = 60


class _Cluster(Record, frozen=True, rename="kebab"):
    insecure_skip_tls_verify: bool = False


def load_access(location: ClusterLocation, now: float) -> Access:
    """Looks where kubectl does: the given file, $KUBECONFIG, ~/.kube/config, then the pod's account."""
    paths = [location.kubeconfig] if location.kubeconfig else _default_paths()
    if not paths and (location.context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        tried = os.environ.get("KUBECONFIG") or "~/.kube/config"
        raise AccessError(
            f"found no kubeconfig at {tried}, and this is not a pod; pass --kubeconfig or --snapshot"
        )
    origin = f"kubeconfig {os.pathsep.join(paths)}" if paths else "the pod's service account"
    try:
        if paths:
            access = _from_kubeconfig(paths, location.context, origin, now)
            return replace(access, namespace=_pods_namespace(location.service_account) or access.namespace)
        return _from_service_account(location.service_account, origin, now)
    except ResourceReaderError:
        raise
    except ssl.SSLError as error:
        raise AccessError(f"{origin}: a certificate or key cannot be loaded: {error.reason}") from None
    except binascii.Error:
        raise AccessError(f"{origin}: a certificate's or key's `-data` field is not base64") from None
    except (AttributeError, LookupError, TypeError):
        # Their text may quote the file, secrets included.
        raise AccessError(f"{origin}: is not a kubeconfig; check it with `kubectl config view`") from None
    except Exception as error:
        # The package raises whatever its plugins and their libraries do.
        raise AccessError(f"{origin}: {error}") from None


def _default_paths() -> list[str]:
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = (Path(path).expanduser() for path in listed.split(os.pathsep) if path)
    return [str(path) for path in paths if path.exists()]


def _pods_namespace(folder: str) -> str:
    try:
        return Path(folder, "namespace").read_text().strip()
    except OSError:
        return ""


def _from_service_account(folder: str, origin: str, now: float) -> Access:
    settings = Configuration()
    InClusterConfigLoader(f"{folder}/token", f"{folder}/ca.crt").load_and_set(settings)
    return _access(
        settings,
        origin,
        context=None,
        namespace=_pods_namespace(folder) or "default",
        proxy=None,
        expires_at=now + _REREAD_SECONDS,
    )


def _from_kubeconfig(paths: list[str], context: str | None, origin: str, now: float) -> Access:
    settings = Configuration()
    loader = KubeConfigLoader(_merged(paths), active_context=context, config_base_path=None)
    user, expiry = loader._user, None
    _read_token_file(user)
    if user and "exec" in user and not user.safe_get("token"):
        expiry = run_exec_plugin(user, loader._cluster)
    loader.load_and_set(settings)
    if not hasattr(loader, "host"):
        raise AccessError(f"{origin}: the context's cluster has no server")
    # The package takes any text for true, "false" included.
    with naming_file(origin):
        settings.verify_ssl = not read(_Cluster, loader._cluster.value).insecure_skip_tls_verify
    expiry = loader.expiry.timestamp() if hasattr(loader, "expiry") else expiry
    # Early enough that a call never starts with a credential about to end.
    expires_at = now + (_REREAD_SECONDS if expiry is None else 0.9 * (expiry - now))
    context = loader.current_context["name"]
    namespace = loader.current_context["context"].get("namespace") or "default"
    return _access(
        settings,
        origin,
        context=context,
        namespace=namespace,
        proxy=getattr(loader, "proxy", None),
        expires_at=expires_at,
    )


def _merged(paths: list[str]) -> Any:
    """The first file to set a name or the current context wins, as in kubectl. The package takes the last."""
    sections: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
    current = None
    for path in paths:
        config = _parse(path)
        current = current or config.get("current-context")
        for section, entries in sections.items():
            for entry in config.get(section) or ():
                entries.setdefault(entry["name"], ConfigNode(f"{section}/{entry['name']}", entry, path))
    merged = {section: list(entries.values()) for section, entries in sections.items()}
    return ConfigNode("the file", {**merged, "current-context": current or None})


def _parse(path: str) -> Any:
    with naming_file(f"kubeconfig {path}"):
        text = read_text(path, max_mib=_MAX_KUBECONFIG_MIB)
        # Our parser holds the limits and quotes no secret in its errors; the package wants YAML's types.
        parse_documents(text)
        try:
            return next(yaml.safe_load_all(text), None) or {}
        except yaml.YAMLError:
            raise InputError("is not plain YAML") from None


def _read_token_file(user: Any) -> None:
    """The package reads only plain UTF-8, and with an empty file goes on anonymously."""
    if user and user.safe_get("tokenFile") and not user.safe_get("token"):
        user.value["token"] = read_token(str(Path(user.path).parent / user["tokenFile"]))


def _access(
    settings: Any, origin: str, *, namespace: str, context: str | None, proxy: str | None, expires_at: float
) -> Access:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not settings.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    elif settings.ssl_ca_cert:
        tls.load_verify_locations(settings.ssl_ca_cert)
    else:
        tls.load_default_certs()
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file, password="")

    url = settings.host if "://" in settings.host else f"https://{settings.host}"
    authorization = settings.api_key.get("BearerToken", "").strip()
    if not authorization.isprintable():
        raise AccessError(f"{origin}: the token holds a line break or a control character")
    proxy = proxy or select_proxy(url, get_environ_proxies(url))
    if proxy and proxy.startswith("socks"):
        raise AccessError(f"{origin}: SOCKS proxies are not supported; use an HTTP proxy")
    return Access(
        url=url,
        tls=tls,
        tls_server_name=settings.tls_server_name,
        authorization=authorization,
        proxy=proxy,
        context=context,
        anonymous=not (authorization or settings.cert_file),
        namespace=namespace,
        origin=origin,
        expires_at=expires_at,
    )
