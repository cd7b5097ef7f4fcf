"""Whether a certificate that our parts use is near its end."""

import shlex
from base64 import b64decode
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509

from resourcereader_clients.doctor.findings import Commands, Finding
from resourcereader_clients.installation.installed import Installation

NEAR_ITS_END = timedelta(days=30)
_CHARTS_OWN = "resourcereader-webhook"


def about_certificate(pem: bytes, where: str, mend: str, *, is_renewed: bool = False) -> Iterator[Finding]:
    """cert-manager renews one with a third of its life left, so for that a quarter is the limit."""
    try:
        certificates = x509.load_pem_x509_certificates(pem)
    except ValueError:
        yield Finding(
            check="certificate", problem=f"{where} is no certificate.", cause="it is not PEM", mend=mend
        )
        return
    # During a change of authority, a bundle keeps the old one beside the new.
    used = (max if where.endswith(("ca.crt", "caBundle")) else min)(certificates, key=_end)
    left, life = _end(used) - datetime.now(UTC), _end(used) - used.not_valid_before_utc
    if left < (min(NEAR_ITS_END, life / 4) if is_renewed else NEAR_ITS_END):
        yield Finding(
            check="certificate",
            problem=f"A certificate {'has expired' if left.days < 0 else 'expires soon'}: {where}.",
            cause=f"it is valid until {_end(used):%Y-%m-%d %H:%M} UTC, and has not been renewed",
            mend=mend,
            objects=[where],
        )


def _end(certificate: x509.Certificate) -> datetime:
    return certificate.not_valid_after_utc


def renewal_of(secret: str, commands: Commands) -> str:
    if secret == _CHARTS_OWN:
        return f"{commands.kubectl(f'delete secret {secret}')} && {commands.helm()}"
    files = "--from-file=tls.crt --from-file=tls.key --from-file=ca.crt --dry-run=client -o yaml"
    made = commands.kubectl(f"create secret generic {secret} --type=kubernetes.io/tls {files}")
    return f"{made} | kubectl apply -f -"


async def about_secrets(installation: Installation) -> AsyncIterator[Finding]:
    commands = Commands(installation)
    for name in sorted({name for part in installation.parts.values() for name in part.secrets}):
        secret = await installation.get(
            f"/api/v1/namespaces/{installation.namespace}/secrets/{name}", "get secrets"
        )
        if secret is None:
            problem, cause = (
                f"The certificate's Secret {name} is missing.",
                "a pod that mounts it cannot start",
            )
            yield Finding(check="certificate", problem=problem, cause=cause, mend=renewal_of(name, commands))
            continue
        issued = secret["metadata"].get("annotations", {}).get("cert-manager.io/certificate-name")
        mend = (
            f"cmctl renew -n {commands.namespace} {shlex.quote(issued)}"
            if issued
            else renewal_of(name, commands)
        )
        found = [
            finding
            for key in ("tls.crt", "ca.crt")
            if (pem := secret.get("data", {}).get(key))
            for finding in about_certificate(
                b64decode(pem), f"the Secret {name}, key {key}", mend, is_renewed=bool(issued)
            )
        ]
        for finding in found[:1]:
            yield finding


def about_file(path: str, pem: bytes, commands: Commands) -> Iterator[Finding]:
    """The folder is taken to have the Secret's name. Whether something renews it cannot be seen."""
    return about_certificate(
        pem, path, renewal_of(shlex.quote(Path(path).parent.name), commands), is_renewed=True
    )


def about_registration(registration: Any, commands: Commands) -> Iterator[Finding]:
    is_renewed = "cert-manager.io/inject-ca-from" in registration["metadata"].get("annotations", {})
    mend = (
        f"cmctl renew -n {commands.namespace} {_CHARTS_OWN}"
        if is_renewed
        else renewal_of(_CHARTS_OWN, commands)
    )
    for bundle in {each["clientConfig"].get("caBundle") for each in registration.get("webhooks", ())} - {
        None
    }:
        yield from about_certificate(b64decode(bundle), "the webhook's caBundle", mend, is_renewed=is_renewed)
