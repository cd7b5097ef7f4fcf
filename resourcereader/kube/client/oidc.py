"""kubectl's `oidc` auth provider. A refresh token works once, so new tokens go back into the kubeconfig."""

import json
import os
import urllib.request
from base64 import b64encode, urlsafe_b64decode
from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode, urlsplit

from resourcereader.documents.files import MIB
from resourcereader.documents.typed.complaints import FieldError, Inside
from resourcereader.kube.client.exec_plugin import Issued
from resourcereader.kube.client.kubeconfig import Entry, User, decoded
from resourcereader.kube.client.token_saving import holding_for_new_tokens
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader.net.proxies import proxy_for
from resourcereader.net.tls import client_context

_MARGIN_SECONDS = 10
_CALL_SECONDS = 20


def oidc_token(user: Entry[User], now: float) -> Issued:
    with user.at("auth-provider"):
        if (name := user.value.auth_provider and user.value.auth_provider.name) != "oidc":
            plugin = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}.get(name or "", "an exec plugin")
            raise InputError(f"kubectl no longer has the provider {quoted(name or '')}; use {plugin}")
        config = user.value.auth_provider.config if user.value.auth_provider else {}
        if issued := _still_valid(config, now):
            return issued
        for key in ("idp-issuer-url", "client-id", "refresh-token"):
            if not config.get(key):
                raise FieldError(f".config.{key}", "is missing, and there is no valid id-token; log in again")
        with holding_for_new_tokens(user) as file:
            # Another process may have refreshed them while we waited.
            if issued := _still_valid(file.config, now):
                return issued
            file.save(tokens := _refreshed(file.config))
        return Issued(tokens["id-token"], expiry=_expiry(tokens["id-token"]) - _MARGIN_SECONDS)


def _still_valid(config: Mapping[str, str], now: float) -> Issued | None:
    token = config.get("id-token")
    return (
        Issued(token, expiry=expiry) if token and (expiry := _expiry(token) - _MARGIN_SECONDS) > now else None
    )


def _expiry(token: str) -> float:
    try:
        _, claims, _ = token.split(".")
        return float(json.loads(urlsafe_b64decode(claims + "==")).get("exp") or 0)
    except (ValueError, TypeError, AttributeError):
        raise FieldError(".config.id-token", "is not a JWT") from None


def _refreshed(config: Mapping[str, str]) -> dict[str, str]:
    issuer, client, secret = config["idp-issuer-url"], config["client-id"], config.get("client-secret", "")
    try:
        endpoint = _ask(f"{issuer.removesuffix('/')}/.well-known/openid-configuration", config)[
            "token_endpoint"
        ]
        form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
        basic = b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        try:
            reply = _ask(endpoint, config, form, {"Authorization": f"Basic {basic}"})
        except HTTPError as error:
            if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            # As Go does, since issuers differ in where they take the client's secret.
            reply = _ask(
                endpoint, config, form | {"client_id": client} | ({"client_secret": secret} if secret else {})
            )
        return {
            "id-token": str(reply["id_token"]),
            "refresh-token": str(reply.get("refresh_token") or config["refresh-token"]),
        }
    except InputError:
        raise
    except HTTPError as error:
        raise InputError(f"the issuer {issuer} answered {error.code} {error.reason}; log in again") from None
    except (OSError, HTTPException) as error:
        raise InputError(f"cannot reach the issuer {issuer}: {getattr(error, 'reason', error)}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"the issuer {issuer} gave no token endpoint, or no id_token") from None


def _ask(
    url: str,
    config: Mapping[str, str],
    form: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Any:
    if (scheme := urlsplit(url).scheme) not in ("http", "https"):
        raise InputError(f"{quoted(url)} is not an HTTP address")
    with Inside("config", "idp-certificate-authority"):
        data, path = config.get("idp-certificate-authority-data"), config.get("idp-certificate-authority")
        tls = client_context(decoded(data) if data else Path(path).read_bytes() if path else None)
    proxy = proxy_for(url, os.environ)
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({scheme: proxy} if proxy else {}),
        urllib.request.HTTPSHandler(context=tls),
    )
    request = urllib.request.Request(url, urlencode(form).encode() if form else None, dict(headers or {}))
    with opener.open(request, timeout=_CALL_SECONDS) as response:
        return json.loads(response.read(MIB))
