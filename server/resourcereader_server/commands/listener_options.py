"""The flags that say where `serve` listens, and who gets in."""

import click

from resourcereader.cli.options import ADDRESS, FILE, NAME, bundled
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader_server.auth.callers import CertificateGate, OpenGate
from resourcereader_server.rpc.listeners import Listener

DEFAULT_ADDRESS = Address("127.0.0.1", 6001)


def _listeners(
    *,
    listen: Address | None,
    tls_cert: str | None,
    tls_key: str | None,
    tls_client_ca: str | None,
    tls_listen: Address | None,
    operator: tuple[str, ...],
    insecure_explain: bool,
    operator_port: int | None,
) -> tuple[Listener, ...]:
    if operator and not tls_client_ca:
        raise click.UsageError("--operator needs --tls-client-ca")
    plain = Listener(address=listen or DEFAULT_ADDRESS, gate=OpenGate(insecure_explain=insecure_explain))
    local = [] if operator_port is None else [_for_operators(operator_port)]
    if not any((tls_cert, tls_key, tls_client_ca, tls_listen)):
        return (plain, *local)
    if not (tls_cert and tls_key):
        raise click.UsageError("TLS needs both --tls-cert and --tls-key")
    secure = Listener(
        address=tls_listen or plain.address,
        flag="--tls-listen" if tls_listen else "--listen",
        tls=Tls(ca=tls_client_ca, cert=tls_cert, key=tls_key),
        gate=CertificateGate(operator) if tls_client_ca else plain.gate,
    )
    # Plaintext beside TLS has to be asked for, since it lets anyone past the certificates.
    return (secure, plain, *local) if tls_listen and listen else (secure, *local)


def _for_operators(port: int) -> Listener:
    """A pod's loopback is reached only by a port-forward, which the API server authorises."""
    return Listener(
        address=Address("127.0.0.1", port), flag="--operator-port", gate=OpenGate(insecure_explain=True)
    )


listener_options = bundled(
    "listeners",
    _listeners,
    click.option("--listen", type=ADDRESS, help=f"Serve gRPC here.  [default: {DEFAULT_ADDRESS}]"),
    click.option("--tls-cert", type=FILE, help="The server's certificate. Turns TLS on."),
    click.option("--tls-key", type=FILE, help="Its key."),
    click.option("--tls-client-ca", type=FILE, help="Require client certificates from this authority."),
    click.option(
        "--tls-listen", type=ADDRESS, help="Serve TLS here, and plaintext on --listen if that is given."
    ),
    click.option(
        "--operator", type=NAME, multiple=True, help="A certificate's name that sees all. Repeatable."
    ),
    click.option("--insecure-explain", is_flag=True, help="Let callers without a certificate use explain."),
    click.option(
        "--operator-port",
        type=click.IntRange(0, 65535),
        help="Also serve on this port of 127.0.0.1, where every caller is an operator.",
    ),
)
