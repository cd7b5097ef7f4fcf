"""Reads and merges kubeconfigs by kubectl's rules.

The `kubernetes` package differs from kubectl in the order of credentials, relative paths, impersonation, exec
plugins and OIDC, where it also skips the check of the issuer's certificate.
"""

import binascii
import logging
import os
from base64 import b64decode
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec

from resourcereader.concurrency.log_once import LogOnce
from resourcereader.documents.files import MIB, naming_file, read_text
from resourcereader.documents.parse import parse_documents
from resourcereader.documents.typed.complaints import FieldError, Inside, closest, suggestion
from resourcereader.documents.typed.reader import read
from resourcereader.documents.typed.records import Record, converted
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

R = TypeVar("R", bound=Record)
log = logging.getLogger(__name__)

MAX_KUBECONFIG_MIB = 16
_warn = LogOnce(log)


def decoded(text: str) -> bytes:
    try:
        return b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError):
        raise InputError("is not base64") from None


_Data = Annotated[bytes, converted(str, decoded)]
_Text = Annotated[str, converted(str | None, lambda text: text or "")]


class Cluster(Record, frozen=True, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: _Data = b""
    proxy_url: str = ""
    disable_compression: bool = False
    """We never ask for compression."""
    extensions: Any = None

    def __post_init__(self) -> None:
        if not self.server:
            raise FieldError(".server", "is missing")
        _refuse_both(self, "certificate_authority", "certificate_authority_data")
        for authority in ("certificate_authority", "certificate_authority_data"):
            _refuse_both(self, "insecure_skip_tls_verify", authority)


class _Variable(Record, frozen=True):
    name: str
    value: str = ""


class Exec(Record, frozen=True):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: tuple[_Text, ...] = ()
    env: tuple[_Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] = ""


class AuthProvider(Record, frozen=True):
    name: str = ""
    config: dict[str, _Text] = {}


class User(Record, frozen=True, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: _Data = b""
    client_key: str = ""
    client_key_data: _Data = b""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[_Text, ...] = ()
    as_user_extra: dict[str, tuple[_Text, ...] | None] = {}
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None
    extensions: Any = None

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)

    def __post_init__(self) -> None:
        _refuse_both(self, "exec", "auth_provider")
        if (self.token or self.token_file) and (self.username or self.password):
            raise InputError("has both a token and a username or password; keep one")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise FieldError(".as", "is missing, but as-uid, as-groups or as-user-extra needs it")
        if self.has_certificate:
            _refuse_both(self, "client_certificate", "client_certificate_data")
            _refuse_both(self, "client_key", "client_key_data")
            if not (self.client_key or self.client_key_data):
                raise FieldError(".client-key", "is missing, but the client certificate needs it")


def _refuse_both(record: Record, first: str, second: str) -> None:
    if getattr(record, first) and getattr(record, second):
        raise InputError(f"has both {first} and {second}; keep one".replace("_", "-"))


class _Context(Record, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""
    extensions: Any = None


class _Named(Record, frozen=True):
    name: str = ""
    cluster: Any = None
    context: Any = None
    user: Any = None


class _File(Record, frozen=True, rename="kebab"):
    current_context: str = ""
    clusters: tuple[_Named | None, ...] = ()
    contexts: tuple[_Named | None, ...] = ()
    users: tuple[_Named | None, ...] = ()


@dataclass(frozen=True)
class Entry(Generic[R]):
    """A cluster, a user or a context, and where it stands."""

    value: R
    path: str = ""
    text: str = ""
    """Of the whole file."""
    kind: str = ""
    index: int = 0

    def beside(self, relative: str) -> str:
        return os.path.abspath(Path(self.path).parent / relative)  # noqa: PTH100 - a symlink stays one

    @contextmanager
    def at(self, *keys: str) -> Iterator[None]:
        """Puts the file and the field before a complaint."""
        with _naming(self.path), Inside(f"{self.kind}s", self.index, self.kind, *keys):
            yield

    def content(self, key: str, file: str, data: bytes) -> bytes | None:
        """Of a field that is either a file or data."""
        if not file:
            return data or None
        with self.at(key), naming_file(path := self.beside(file)):
            try:
                with Path(path).open("rb") as stream:
                    return stream.read(MAX_KUBECONFIG_MIB * MIB)
            except OSError as error:
                raise InputError(f"cannot be read: {error.strerror}") from None


@dataclass(frozen=True)
class Selection:
    context: str
    namespace: str
    cluster: Entry[Cluster]
    user: Entry[User]


class Kubeconfigs:
    """The first file to have a name, or a current context, wins. Only entries that are used are checked."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.current_context = ""
        self._origin = os.pathsep.join(paths)
        self._entries: dict[str, dict[str, Entry[_Named]]] = {"cluster": {}, "context": {}, "user": {}}
        for path in paths:
            with _naming(path):
                self._add(path, read_text(path, max_mib=MAX_KUBECONFIG_MIB))

    def select(self, name: str | None) -> Selection:
        with _naming(self._origin):
            if not (name := name or self.current_context):
                raise InputError("has no current-context; set one, or pass --context")
            self._require("context", name)
        context = self._read("context", name, _Context)
        with context.at("cluster"):
            self._require("cluster", context.value.cluster)
        cluster, user = context.value.cluster, self.user(context.value.user)
        return Selection(name, context.value.namespace, self._read("cluster", cluster, Cluster), user)

    def user(self, name: str) -> Entry[User]:
        """As in kubectl, one that is not there is anonymous."""
        return self._read("user", name, User) if name in self._entries["user"] else Entry(User())

    def _add(self, path: str, text: str) -> None:
        document = next(iter(parse_documents(text, last_key_wins=True)), {})
        if not isinstance(document, dict) or document.get("kind") not in (None, "", "Config"):
            raise InputError("is not a kubeconfig; check it with `kubectl config view`")
        file = read(_File, document)
        self.current_context = self.current_context or file.current_context
        for kind, entries in self._entries.items():
            seen = set()
            for index, named in enumerate(getattr(file, f"{kind}s")):
                if named and named.name in seen:
                    raise FieldError(f"{kind}s[{index}].name", f"{quoted(named.name)} appears twice")
                if named:
                    seen.add(named.name)
                    entries.setdefault(named.name, Entry(named, path, text, kind, index))

    def _require(self, kind: str, name: str) -> None:
        if name not in (known := self._entries[kind]):
            raise InputError(f"there is no {kind} {quoted(name)}{suggestion(name, known) if known else ''}")

    def _read(self, kind: str, name: str, record: type[R]) -> Entry[R]:
        entry = self._entries[kind][name]

        def warn_of_slip(_: str, key: str, known: Collection[str]) -> None:
            if meant := closest(key, known, cutoff=0.8):
                where = f"kubeconfig {entry.path}: {kind} {quoted(name)}"
                _warn(
                    f"{where}: kubectl ignores {quoted(key)}, and so do we; did you mean {meant!r}?",
                    (where, key),
                )

        with entry.at():
            value = read(record, getattr(entry.value, kind) or {}, on_unknown=warn_of_slip)
        return Entry(value, entry.path, entry.text, kind, entry.index)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    with naming_file(f"kubeconfig {path}"):
        try:
            yield
        except FieldError as error:
            # What was found in the wrong place may be a secret.
            raise FieldError(error.path, error.cause.partition(", found ")[0]) from None
