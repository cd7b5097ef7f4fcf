"""Runs a kubeconfig's exec plugin.

The `kubernetes` package's loader would do so too, but it only logs a failure and then goes on anonymously.
"""

import math
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kubernetes.config.dateutil import parse_rfc3339
from kubernetes.config.exec_provider import ExecProvider


def run_exec_plugin(user: Any, cluster: Any) -> float:
    """Replaces the user's `exec` by the credentials that it gives, and returns when they expire."""
    try:
        status = ExecProvider(user["exec"], Path(cluster.path).absolute().parent, cluster).run()
        user.value |= _as_user_fields(status)
        del user.value["exec"]
        expiry = status.get("expirationTimestamp")
        return parse_rfc3339(expiry).timestamp() if expiry else math.inf
    except Exception as error:
        raise RuntimeError(f"the credential plugin failed: {error}") from None


def _as_user_fields(status: Mapping[str, str]) -> dict[str, str]:
    if status.get("token"):
        return {"token": status["token"]}
    if not (status.get("clientCertificateData") and status.get("clientKeyData")):
        raise ValueError("it gave neither a token, nor a client certificate with its key")
    return {
        "client-certificate-data": b64encode(status["clientCertificateData"].encode()).decode(),
        "client-key-data": b64encode(status["clientKeyData"].encode()).decode(),
    }
