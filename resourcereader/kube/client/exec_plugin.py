"""Runs a kubeconfig's exec plugin as kubectl does: in our folder, and with our standard error."""

import json
import math
import os
import subprocess
from base64 import b64encode
from dataclasses import dataclass
from datetime import datetime

import msgspec
import yaml

from resourcereader.documents.files import text_of
from resourcereader.documents.parse import parse_documents
from resourcereader.documents.typed.reader import read
from resourcereader.documents.typed.records import Record
from resourcereader.kube.client.kubeconfig import Cluster, Entry, Exec, User
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

UNATTENDED_SECONDS = 60
_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True, repr=False)
class Issued:
    token: str = ""
    cert: bytes | None = None
    key: bytes | None = None
    expiry: float = math.inf


class _Status(Record, frozen=True):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: str = ""


class _Answer(Record, frozen=True):
    api_version: str = ""
    status: _Status = _Status()


def run_exec_plugin(
    plugin: Exec, user: Entry[User], cluster: Entry[Cluster], authorities: bytes | None
) -> Issued:
    has_terminal = os.isatty(0)
    with user.at("exec"):
        if plugin.interactive_mode == "Always" and not has_terminal:
            raise InputError("the plugin is always interactive, and standard input is not a terminal")
        spec: dict[str, object] = {"interactive": has_terminal and plugin.interactive_mode != "Never"}
        if plugin.provide_cluster_info:
            spec["cluster"] = _cluster_info(cluster, authorities)
        command = user.beside(plugin.command) if os.sep in plugin.command else plugin.command
        return _issued(_output_of(command, plugin, spec), plugin)


def _output_of(command: str, plugin: Exec, spec: dict[str, object]) -> str:
    info = json.dumps({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}, default=str)
    try:
        ended = subprocess.run(
            [command, *plugin.args],
            env=os.environ | {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": info},
            stdin=None if spec["interactive"] else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            # Somebody who watches may be logging in.
            timeout=None if os.isatty(2) else UNATTENDED_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"the plugin {quoted(command)} gave no answer in {UNATTENDED_SECONDS} s") from None
    except (OSError, ValueError) as error:
        hint = " ".join(plugin.install_hint.split())
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"the plugin {command!r} cannot be run: {cause}. {hint}".strip()) from None
    if ended.returncode:
        raise InputError(f"the plugin {command!r} failed with exit code {ended.returncode}")
    return text_of(ended.stdout)


def _issued(output: str, plugin: Exec) -> Issued:
    try:
        answer = read(_Answer, next(iter(parse_documents(output, last_key_wins=True)), None))
    except InputError:
        # The cause could quote a secret.
        raise InputError("the plugin printed no ExecCredential") from None
    status = answer.status
    if answer.api_version != plugin.api_version:
        raise InputError(f"the plugin answered with the apiVersion {quoted(answer.api_version)}")
    cert, key = status.client_certificate_data, status.client_key_data
    if bool(cert) != bool(key) or not (status.token or cert):
        raise InputError("the plugin gave neither a token, nor a client certificate with its key")
    try:
        expiry = (
            msgspec.convert(status.expiration_timestamp, datetime).timestamp()
            if status.expiration_timestamp
            else math.inf
        )
    except msgspec.ValidationError:
        raise InputError("the plugin's expirationTimestamp is not an RFC 3339 time") from None
    return Issued(status.token, cert.encode() or None, key.encode() or None, expiry)


def _cluster_info(entry: Entry[Cluster], authorities: bytes | None) -> dict[str, object]:
    cluster = entry.value
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": b64encode(authorities or b"").decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    return {key: value for key, value in fields.items() if value} | {"config": _extension(entry)}


def _extension(entry: Entry[Cluster]) -> object:
    """Read again, since our parser leaves numbers and booleans as text, and a plugin expects their types."""
    if not entry.value.extensions:
        return None
    try:
        file = next(each for each in yaml.safe_load_all(entry.text.expandtabs()) if each)
        extensions = file["clusters"][entry.index]["cluster"]["extensions"]
        return next(
            (each.get("extension") for each in extensions if each and each.get("name") == _EXTENSION), None
        )
    except (yaml.YAMLError, ValueError, TypeError, AttributeError):
        raise InputError("the cluster's extensions are not a list of names with values") from None
