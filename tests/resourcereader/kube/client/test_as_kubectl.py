"""A kubeconfig gives the same identity, trust, route and writes as it does to the real kubectl."""

import base64
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import trustme
import yaml

from resourcereader.net.proxies import proxy_for
from tests.support.front_door import FrontDoor, jwt
from tests.support.helpers import one_message, run_cli

ROOT = trustme.CA()
MIDDLE = ROOT.create_child_ca()
CLIENT = ROOT.issue_cert("client", common_name="someone")
V1 = "client.authentication.k8s.io/v1"
LOGIN = {"apiVersion": V1, "command": "./bin/login", "interactiveMode": "Never"}
PLUGIN = f"""#!{sys.executable}
import json, os, sys
print("your code is 1234", file=sys.stderr)
with open(os.environ["NOTES"], "a") as notes:
    told = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
    print(json.dumps([os.getcwd(), sys.argv[1:], told], sort_keys=True), file=notes)
usual = {{"apiVersion": "{V1}", "kind": "ExecCredential", "status": {{"token": "plugged"}}}}
print(os.environ.get("ANSWER", json.dumps(usual)))
"""


def encoded(blob):
    return base64.b64encode(blob.bytes()).decode()


def answering(status, version=V1):
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    return {"user": {"exec": LOGIN | {"env": [{"name": "ANSWER", "value": answer}]}}}


CERTIFIED = {
    "client-certificate-data": encoded(CLIENT.cert_chain_pems[0]),
    "client-key-data": encoded(CLIENT.private_key_pem),
}
NO_FILE = {"certificate-authority": None}
ANYWHERE = {"server": "https://0.0.0.0:$PORT", "tls-server-name": "localhost"}
EXTENSION = {
    "name": "client.authentication.k8s.io/exec",
    "extension": {"audience": "work", "tries": 3, "ask": False},
}
WORKING = {
    "plain": {},
    "an intermediate authority": {
        "cluster": NO_FILE | {"certificate-authority-data": encoded(MIDDLE.cert_pem)}
    },
    "no check": {"cluster": NO_FILE | {"insecure-skip-tls-verify": True}},
    "a path and a slash": {"cluster": {"server": "https://127.0.0.1:$PORT/k8s/clusters/a/"}},
    "plain HTTP gets no token": {"cluster": {"server": "$HTTP"}, "user": {"token": "t", "as": "viewer"}},
    "no scheme": {"cluster": {"server": "127.0.0.1:$HTTP_PORT"}},
    "nulls": {
        "cluster": {"extensions": None, "proxy-url": None},
        "user": {"token": "t", "exec": None, "as-groups": None},
    },
    "an unknown key": {"user": {"token": "t", "colour": "red"}},
    "the token file comes first": {"user": {"token": "stale", "tokenFile": "token.txt"}},
    "the token stands in for a missing file": {"user": {"token": "t", "tokenFile": "none"}},
    "a password": {"user": {"username": "u", "password": "pä:ss"}},
    "a certificate and a token": {"user": CERTIFIED | {"token": "t"}},
    "impersonation": {
        "user": {
            "token": "t",
            "as": "v",
            "as-uid": "7",
            "as-groups": ["a", "b"],
            "as-user-extra": {"x.io/y": ["1", "2"]},
        }
    },
    "loopback is not proxied": {"env": {"HTTPS_PROXY": "$HTTP"}},
    "ALL_PROXY is ignored": {"cluster": ANYWHERE, "env": {"ALL_PROXY": "$HTTP"}},
    "0.0.0.0 is proxied": {"cluster": ANYWHERE, "env": {"https_proxy": "127.0.0.1:$HTTP_PORT"}},
    "a range in NO_PROXY": {
        "cluster": ANYWHERE,
        "env": {"HTTPS_PROXY": "$HTTP", "NO_PROXY": "a.example, 0.0.0.0/8"},
    },
    "proxy-url holds for loopback": {"cluster": {"proxy-url": "$HTTP"}, "env": {"NO_PROXY": "*"}},
    "a plugin": {"user": {"exec": LOGIN | {"args": ["get", None], "env": None}}},
    "a plugin is told of the cluster": {
        "cluster": {"extensions": [EXTENSION]},
        "user": {"exec": LOGIN | {"provideClusterInfo": True}},
    },
    "a null in a plugin's answer": answering({"token": "t", "expirationTimestamp": None}),
    "a plugin's certificate and token": answering(
        {
            "token": "t",
            "clientCertificateData": CLIENT.cert_chain_pems[0].bytes().decode(),
            "clientKeyData": CLIENT.private_key_pem.bytes().decode(),
        }
    ),
    "a certificate spares the plugin": {"user": CERTIFIED | {"exec": LOGIN}},
}
FAILING = {
    "not trusted": {"cluster": NO_FILE},
    "keep one": {"cluster": {"insecure-skip-tls-verify": True}},
    "certificate-authority-data; keep one": {
        "cluster": {"certificate-authority-data": encoded(ROOT.cert_pem)}
    },
    "no PEM certificate": {"cluster": {"certificate-authority": "token.txt"}},
    "clusters[0].cluster.server: is missing": {"cluster": {"server": None}},
    "users[0].user.tokenFile": {"user": {"tokenFile": "none"}},
    "both a token and a username": {"user": {"token": "t", "username": "u"}},
    "users[0].user.as: is missing": {"user": {"token": "t", "as-groups": ["a"]}},
    "client-key: is missing": {"user": CERTIFIED | {"client-key-data": None}},
    "use gke-gcloud-auth-plugin": {"user": {"auth-provider": {"name": "gcp"}}},
    "Ask the platform team": {
        "user": {"exec": LOGIN | {"command": "not-installed", "installHint": "Ask the\nplatform team"}}
    },
    "not a terminal": {"user": {"exec": LOGIN | {"interactiveMode": "Always"}}},
    "neither a token": answering({"token": ""}),
    "answered with the apiVersion": answering({"token": "t"}, f"{V1}beta1"),
}


class Desk:
    """A folder with a kubeconfig, and both programs run from another one."""

    def __init__(self, folder, kubectl, secure, plain):
        self.folder, self.path, self.secure, self.plain, self._kubectl = (
            folder,
            folder / "config",
            secure,
            plain,
            kubectl,
        )
        clean = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
        self.env = clean | {"NOTES": str(folder / "notes"), "KUBECONFIG": str(self.path), "HOME": str(folder)}
        (folder / "bin").mkdir()
        (folder / "bin/login").write_text(PLUGIN)
        (folder / "bin/login").chmod(0o700)
        (folder / "token.txt").write_text("from-file\n")
        ROOT.cert_pem.write_to_path(folder / "ca.crt")

    def filled(self, text):
        places = {
            "$HTTP_PORT": self.plain.server_port,
            "$HTTP": self.plain.url,
            "$PORT": self.secure.server_port,
        }
        for name, value in places.items():
            text = text.replace(name, str(value))
        return text

    def write(self, cluster=None, user=None, env=None):
        cluster = {"server": "https://127.0.0.1:$PORT", "certificate-authority": "ca.crt"} | (cluster or {})
        config = {
            "current-context": "work",
            "contexts": [{"name": "work", "context": {"cluster": "work", "user": "work"}}],
            "clusters": [{"name": "work", "cluster": cluster}],
            "users": [{"name": "work", "user": user or {"token": "t"}}],
        }
        self.path.write_text(self.filled(yaml.safe_dump(config)))
        self.env |= {key: self.filled(value) for key, value in (env or {}).items()}

    def ours(self, *flags):
        return run_cli("read", *flags, env=self.env, cwd=self.folder.parent, stdin=subprocess.DEVNULL)

    def kubectl(self):
        command = [self._kubectl, "get", "--raw", "/api/v1/nodes"]
        return subprocess.run(
            command,
            env=self.env,
            cwd=self.folder.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def seen_of(self, program):
        for door in (self.secure, self.plain):
            door.visits.clear()
        (notes := self.folder / "notes").write_text("")
        result = program()
        # A raw call of kubectl's leaves the server's path out.
        visits = {str(each).replace("/k8s/clusters/a", "") for each in self.secure.visits + self.plain.visits}
        return (
            result.returncode,
            visits,
            set(notes.read_text().splitlines()),
            "your code is 1234" in result.stderr,
        )


@pytest.fixture
def desk(programs, tmp_path):
    with FrontDoor(MIDDLE.issue_cert("127.0.0.1", "localhost"), ROOT) as secure, FrontDoor() as plain:
        yield Desk(tmp_path, programs("kubectl"), secure, plain)


@pytest.mark.parametrize("case", WORKING.values(), ids=WORKING)
def test_what_works_for_kubectl_works_the_same(desk, case):
    desk.write(**case)
    theirs = desk.seen_of(desk.kubectl)
    assert (theirs[0], bool(theirs[1])) == (0, True)
    assert desk.seen_of(desk.ours) == theirs


@pytest.mark.parametrize(("complaint", "case"), FAILING.items(), ids=FAILING)
def test_what_kubectl_refuses_is_refused_before_any_call(desk, complaint, case):
    desk.write(**case)
    assert desk.seen_of(desk.kubectl)[:2] == (1, set())
    result = desk.ours()
    assert (result.returncode, desk.secure.visits, "Traceback" in result.stderr) == (1, [], False)
    assert complaint in result.stderr.splitlines()[-1]


def test_a_servers_path_comes_before_each_call(desk):
    desk.write(**WORKING["a path and a slash"])
    desk.ours()
    assert [path for path, *_ in desk.secure.visits] == ["/k8s/clusters/a/api/v1/nodes"]


def test_a_relative_path_belongs_to_the_file_that_holds_it(desk, tmp_path):
    desk.write(user={"exec": LOGIN})
    config = yaml.safe_load(desk.path.read_text())
    (other := tmp_path / "other").mkdir()
    (tmp_path / "bin").rename(other / "bin")
    (other / "config").write_text(json.dumps({"users": config.pop("users")}))
    desk.path.write_text(json.dumps(config))
    desk.env["KUBECONFIG"] += f":{other}/config"
    assert desk.seen_of(partial(desk.ours, "--context", "work")) == desk.seen_of(desk.kubectl)
    assert "plugged" in str(desk.secure.visits)


def test_a_key_that_is_nearly_right_gets_a_warning_and_one_that_we_cannot_honour_an_error(desk):
    desk.write(user={"token": "t", "tokenfile": "token.txt"})
    assert "did you mean 'tokenFile'" in desk.ours().stderr
    desk.write(cluster={"proxy-url": "socks5://127.0.0.1:1"})
    assert "only HTTP proxies" in one_message(desk.ours())


def with_oidc(desk, **changes):
    config = {
        "idp-issuer-url": "https://127.0.0.1:$PORT",
        "idp-certificate-authority-data": encoded(ROOT.cert_pem),
        "client-id": "work",
        "client-secret": "not-a-secret",
        "id-token": jwt(-600),
        "refresh-token": "refresh-0",
    }
    config = {key: value for key, value in (config | changes).items() if value}
    desk.write(user={"auth-provider": {"name": "oidc", "config": config}})


def without_tokens(text):
    return [line for line in text.split("\n") if "-token" not in line]


@pytest.mark.parametrize("saved_as", ["yaml", "no id-token", "json", "utf-16 with CRLF", "symlink"])
def test_new_oidc_tokens_are_saved_and_nothing_else_changes(desk, saved_as):
    with_oidc(desk, **({"id-token": None} if saved_as == "no id-token" else {}))
    text, encoding = f"# für die Arbeit\n{desk.path.read_text()}", "utf-16" if "16" in saved_as else "utf-8"
    text = json.dumps(yaml.safe_load(text), indent="\t") if saved_as == "json" else text
    text = text.replace("\n", "\r\n") if "CRLF" in saved_as else text
    desk.path.write_bytes(text.encode(encoding))
    desk.path.chmod(0o640)
    if saved_as == "symlink":
        desk.path.symlink_to(desk.path.rename(desk.folder / "real"))
    desk.secure.wants_secret_in_form = saved_as == "json"
    with ThreadPoolExecutor(3) as threads:
        assert [each.returncode for each in threads.map(lambda _: desk.ours(), range(3))] == [0] * 3
    saved = desk.path.read_bytes().decode(encoding)
    assert (without_tokens(saved), "refresh-1" in saved) == (without_tokens(text), True)
    assert (desk.path.stat().st_mode & 0o777, desk.path.is_symlink()) == (0o640, saved_as == "symlink")
    assert (desk.kubectl().returncode, desk.secure.refreshes) == (0, 1)


def test_a_refresh_token_is_not_spent_if_its_successor_cannot_be_saved_or_the_issuer_is_not_trusted(desk):
    with_oidc(desk)
    (lock := desk.folder / "config.lock").touch()
    assert "config.lock is in the way" in one_message(desk.ours())
    lock.unlink()
    with_oidc(desk, **{"idp-certificate-authority-data": None})
    assert "CERTIFICATE_VERIFY_FAILED" in one_message(desk.ours())
    with_oidc(desk, **{"refresh-token": "spent"})
    assert "log in again" in one_message(desk.ours())
    assert desk.secure.refreshes == 0


@pytest.mark.parametrize(
    ("no_proxy", "spared"),
    [
        ("example.com", {"example.com", "a.example.com"}),
        (".example.com", {"a.example.com"}),
        ("*.EXAMPLE.com:443, 192.0.2.1:80", {"a.example.com"}),
        ("192.0.2.0/24,[2001:db8::1]:443", {"192.0.2.1", "[2001:db8::1]"}),
        ("ample.com,,", set()),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(no_proxy, spared):
    hosts = ("example.com", "a.example.com", "192.0.2.1", "[2001:db8::1]")
    environment = {"HTTPS_PROXY": "proxy.example:3128", "no_proxy": no_proxy}
    assert {host for host in hosts if proxy_for(f"https://{host}", environment) is None} == spared
