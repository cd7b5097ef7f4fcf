"""The flags that say where `serve` listens, and who gets in."""

from dataclasses import dataclass

import click

from resourcereader.cli.options import ADDRESS, FILE, NAME, F, together
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader_server.auth.callers import CertificateGate, OpenGate
from resourcereader_server.rpc.listeners import Listener

DEFAULT_ADDRESS = Address("127.0.0.1", 6001)


def listener_options(command: F) -> F:
    return together(
        click.option("--listen", type=ADDRESS, help=f"Serve gRPC here.  [default: {DEFAULT_ADDRESS}]"),
        click.option("--tls-cert", type=FILE, help="The server's certificate. Turns TLS on."),
        click.option("--tls-key", type=FILE, help="Its key."),
        click.option("--tls-client-ca", type=FILE, help="Require client certificates from this authority."),
        click.option(
            "--tls-listen", type=ADDRESS, help="Serve TLS here, and plaintext on --listen if that is given."
        ),
        click.option(
            "--operator",
            type=NAME,
            multiple=True,
            help="A certificate's name that sees all. Repeatable.",
        ),
        click.option(
            "--insecure-explain", is_flag=True, help="Let callers without a certificate use explain."
        ),
    )(command)


@dataclass(frozen=True, kw_only=True)
class ListenerOptions:
    listen: Address | None
    tls_cert: str | None
    tls_key: str | None
    tls_client_ca: str | None
    tls_listen: Address | None
    operator: tuple[str, ...]
    insecure_explain: bool

    def listeners(self) -> tuple[Listener, ...]:
        if self.operator and not self.tls_client_ca:
            raise click.UsageError("--operator needs --tls-client-ca")
        open_gate = OpenGate(insecure_explain=self.insecure_explain)
        address = self.listen or DEFAULT_ADDRESS
        if not any((self.tls_cert, self.tls_key, self.tls_client_ca, self.tls_listen)):
            return (Listener(address=address, gate=open_gate),)
        if not (self.tls_cert and self.tls_key):
            raise click.UsageError("TLS needs both --tls-cert and --tls-key")
        secure = Listener(
            address=self.tls_listen or address,
            flag="--tls-listen" if self.tls_listen else "--listen",
            tls=Tls(ca=self.tls_client_ca, cert=self.tls_cert, key=self.tls_key),
            gate=CertificateGate(self.operator) if self.tls_client_ca else open_gate,
        )
        # Plaintext beside TLS has to be asked for, since it lets anyone past the certificates.
        return (
            (secure, Listener(address=address, gate=open_gate))
            if self.tls_listen and self.listen
            else (secure,)
        )
