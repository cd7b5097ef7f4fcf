"""One small server that plays an API server's front door, an OIDC issuer and a proxy, and notes who came."""

import base64
import json
import socket
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs


def jwt(seconds_left):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds_left}).encode())
    return f"e30.{claims.decode().rstrip('=')}.c2ln"


class FrontDoor(ThreadingHTTPServer):
    def __init__(self, issued=None, clients=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if issued else 'http'}://127.0.0.1:{self.server_port}"
        self.visits, self.refreshes, self.wants_secret_in_form = [], 0, False
        if issued:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            issued.configure_cert(tls)
            clients.configure_trust(tls)
            tls.verify_mode = ssl.CERT_OPTIONAL
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that does not trust us hangs up."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _reply(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(encoded := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(encoded)

    def do_GET(self):
        self.server.last_authorization = self.headers["Authorization"]
        if self.path.endswith("openid-configuration"):
            return self._reply({"token_endpoint": f"{self.server.url}/token"})
        if (path := self.path.partition("?")[0]).endswith("/nodes"):
            certificate = isinstance(self.connection, ssl.SSLSocket) and self.connection.getpeercert()
            identity = [
                (name.lower(), value)
                for name, value in self.headers.items()
                if name.lower().startswith(("authorization", "impersonate"))
            ]
            self.server.visits.append((path, sorted(identity), certificate and certificate["subject"]))
        return self._reply({"kind": "List", "metadata": {"resourceVersion": "1"}, "items": []})

    def do_POST(self):
        form, door = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()), self.server
        if form["refresh_token"] != [f"refresh-{door.refreshes}"] or door.wants_secret_in_form != (
            "client_secret" in form
        ):
            return self._reply({"error": "invalid_grant"}, 400)
        door.refreshes += 1
        return self._reply(
            {"access_token": "a", "id_token": jwt(600), "refresh_token": f"refresh-{door.refreshes}"}
        )

    def do_CONNECT(self):
        self.server.visits.append("proxied")
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as onward:
            self.send_response(200)
            self.end_headers()
            threading.Thread(target=_pump, args=(onward, self.connection), daemon=True).start()
            _pump(self.connection, onward)


def _pump(source, target):
    with suppress(OSError):
        while chunk := source.recv(65536):
            target.sendall(chunk)
