import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import grpc
import pytest
import trustme

from lab.objects import node, pod
from lab.processes import free_port, wait_for
from resourcereader import RefusedError, UnavailableError
from resourcereader_clients import AsyncClient, Client, Tls
from tests.support.helpers import Inbox, Peer, one_message, only_pool, run_cli, write_policy, write_snapshot


class Authority:
    """Writes `ca.crt`, `NAME.crt` and `NAME.key` into a folder. A second one there is a rotation."""

    def __init__(self, folder):
        self._folder, self._ca = folder, trustme.CA()
        folder.mkdir(exist_ok=True)
        self.path = str(folder / "ca.crt")
        self._ca.cert_pem.write_to_path(self.path)

    def issue(self, name, *alternative_names, **options):
        issued = self._ca.issue_cert(
            *alternative_names or ["client.example"], **{"common_name": name} | options
        )
        cert, key = (str(self._folder / f"{name}.{suffix}") for suffix in ("crt", "key"))
        issued.cert_chain_pems[0].write_to_path(cert)
        issued.private_key_pem.write_to_path(key)
        return Tls(ca=self.path, cert=cert, key=key)

    def server_flags(self, *, mutual=True):
        tls = self.issue("server", "127.0.0.1", "reader.example")
        return (
            "--tls-cert",
            tls.cert,
            "--tls-key",
            tls.key,
            *(("--tls-client-ca", tls.ca, "--operator", "admin") if mutual else ()),
        )


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "pki")


@pytest.fixture
def snapshot(tmp_path):
    return write_snapshot(tmp_path / "c.json", node(), pod("p", {"cpu": "2"}, origin="rome"))


@pytest.fixture
def server(serve, snapshot, authority):
    return serve("--snapshot", snapshot, *authority.server_flags())


def cpu(address, tls, cluster_id="rome"):
    try:
        with Client(address, tls=tls, timeout=3) as client:
            return only_pool(client.read(cluster_id))["cpu"]
    except RefusedError as error:
        return error.code
    except UnavailableError:
        return "no connection"


def test_a_wrong_expired_or_missing_client_certificate_is_refused(server, authority, tmp_path):
    foreign = Authority(tmp_path / "other").issue("rome")
    yesterday = datetime.now(UTC) - timedelta(days=1)
    refused = {
        "wrong": Tls(ca=authority.path, cert=foreign.cert, key=foreign.key),
        "expired": authority.issue(
            "old", common_name="rome", not_before=yesterday - timedelta(days=1), not_after=yesterday
        ),
        "missing": Tls(ca=authority.path),
        "plaintext": None,
    }
    assert {case: cpu(server.address, tls) for case, tls in refused.items()} == dict.fromkeys(
        refused, "no connection"
    )
    assert "calls_total{" not in server.get("/metrics").text
    assert cpu(server.address, authority.issue("rome")) == "8"


def test_the_client_checks_the_server(serve, snapshot, authority, tmp_path):
    address = serve("--snapshot", snapshot, *authority.server_flags(mutual=False)).address
    assert (
        cpu(address, Tls(ca=authority.path))
        == cpu(address, Tls(ca=authority.path, server_name="reader.example"))
        == "8"
    )
    assert cpu(address, Tls(ca=authority.path, server_name="other.example")) == "no connection"
    assert cpu(address, Tls(ca=Authority(tmp_path / "other").path)) == "no connection"
    assert "PERMISSION_DENIED" in one_message(
        run_cli("explain", "--server", address, "--tls-ca", authority.path)
    )


def test_a_peer_can_do_nothing_under_another_id_and_cannot_explain(serve, snapshot, authority):
    server = serve("--snapshot", snapshot, *authority.server_flags(), "--insecure-explain")
    with Client(server.address, tls=authority.issue("oslo", "rome")) as oslo:
        for call in (
            lambda: oslo.read("rome"),
            lambda: oslo.read(""),
            lambda: oslo.remove_cluster("rome"),
            lambda: next(oslo.watch("rome")),
            lambda: oslo.fit(pod(), "rome"),
            lambda: oslo.explain("oslo"),
        ):
            with pytest.raises(RefusedError) as caught:
                call()
            assert caught.value.code == "PERMISSION_DENIED"
        assert only_pool(oslo.read("oslo")) == only_pool(next(oslo.watch("oslo")))
        assert [(pool.replicas, pool.room) for pool in oslo.fit(pod("p", {"cpu": "2"}), "oslo").pools] == [
            (3, None)
        ]
        oslo.remove_cluster("oslo")
        oslo.remove_cluster("")


def test_without_a_common_name_the_only_alternative_name_counts(server, authority):
    assert cpu(server.address, authority.issue("one", "rome", common_name=None)) == "8"
    assert cpu(server.address, authority.issue("two", "rome", "oslo", common_name=None)) == "UNAUTHENTICATED"


def test_a_peer_hears_only_its_own_id_and_an_operator_hears_all(server, authority, snapshot):
    def subscribe(name):
        tls = authority.issue(name)
        credentials = grpc.ssl_channel_credentials(
            *(Path(path).read_bytes() for path in (tls.ca, tls.key, tls.cert))
        )
        return Inbox(Peer(server.address, credentials).subscribe())

    oslo, admin = subscribe("oslo"), subscribe("admin")
    assert (oslo.next(), admin.next()) == ("oslo", "")
    write_snapshot(snapshot, node(), pod("p", {"cpu": "2"}))
    assert (admin.next(), oslo.all_within(0.5)) == ("rome", [])
    write_snapshot(snapshot, node())
    assert (admin.next(), oslo.next()) == ("", "oslo")


def test_an_operator_sees_all_from_the_command_line_and_from_go(server, authority, programs):
    tls = authority.issue("admin")
    flags = (
        "--server",
        server.address,
        "--tls-ca",
        tls.ca,
        "--tls-cert",
        tls.cert,
        "--tls-key",
        tls.key,
        "--cluster-id",
        "rome",
    )
    assert "own pods of rome" in run_cli("explain", *flags).stdout
    assert run_cli("remove", *flags).returncode == 0
    command = [
        programs("grpcurl"),
        "-cacert",
        tls.ca,
        "-cert",
        tls.cert,
        "-key",
        tls.key,
        "-d",
        '{"nodes": true}',
        server.address,
    ]
    printed = subprocess.run([*command, "resource_reader/Explain"], capture_output=True, check=True).stdout
    assert json.loads(printed)["pools"][0]["nodes"][0]["name"] == "a"


def test_plaintext_runs_beside_tls_for_liqo_but_cannot_explain(serve, snapshot, authority):
    secure = f"127.0.0.1:{free_port()}"
    server = serve("--snapshot", snapshot, *authority.server_flags(), "--tls-listen", secure)
    wait_for(lambda: "(plaintext)" in server.output)
    assert (Peer(server.address).cpu(), cpu(secure, authority.issue("rome")), cpu(secure, None)) == (
        "8",
        "8",
        "no connection",
    )
    assert "PERMISSION_DENIED" in one_message(run_cli("explain", "--server", server.address))


async def test_server_and_client_follow_a_rotation_of_everything(server, authority, tmp_path):
    old = authority.issue("rome")
    kept = Tls(
        ca=old.ca, **{part: str(shutil.copy(getattr(old, part), tmp_path)) for part in ("cert", "key")}
    )
    async with AsyncClient(server.address, tls=old) as client:
        await client.read("rome")
        rotated = Authority(tmp_path / "pki")
        rotated.server_flags()
        assert cpu(server.address, rotated.issue("oslo"), "oslo") == "6"
        assert cpu(server.address, kept) == "no connection"
        # The same files now name another peer, which shows whether the client has read them again.
        rotated.issue("rome", common_name="lima")
        assert only_pool(await client.read("lima"))["cpu"] == "6"


def test_a_half_finished_rotation_keeps_the_last_good_certificates(server, authority, tmp_path):
    rome = authority.issue("rome")
    shutil.copy(rome.key, tmp_path / "pki/server.key")
    assert cpu(server.address, rome) == "8"
    assert "The last good certificates stay in force" in server.output


def test_upstreams_use_mutual_tls_by_flag_and_by_policy(server, serve, authority, tmp_path):
    tls = authority.issue("admin")
    by_flag = serve(
        "--upstream",
        server.address,
        "--upstream-tls-ca",
        tls.ca,
        "--upstream-tls-cert",
        tls.cert,
        "--upstream-tls-key",
        tls.key,
    )
    assert (Peer(by_flag.address).cpu("rome"), Peer(by_flag.address).cpu("oslo")) == ("8", "6")

    authority.issue("rome")
    files = {
        "ca": "pki/ca.crt",
        "cert": "pki/rome.crt",
        "key": "pki/rome.key",
        "serverName": "reader.example",
    }
    by_policy = serve(
        "--policy", write_policy(tmp_path / "p.json", pools=[{"upstream": server.address, "tls": files}])
    )
    assert (Peer(by_policy.address).cpu("rome"), Peer(by_policy.address).cpu("oslo")) == (
        "8",
        "PERMISSION_DENIED",
    )


@pytest.mark.parametrize(
    ("flags", "exit_code", "cause"),
    [
        ("--tls-cert server.crt", 2, "both --tls-cert and --tls-key"),
        ("--tls-client-ca ca.crt", 2, "both --tls-cert and --tls-key"),
        ("--operator admin", 2, "needs --tls-client-ca"),
        (
            "--tls-cert server.crt --tls-key rome.key",
            1,
            "server.crt and rome.key: are not a PEM certificate and its",
        ),
        ("--tls-cert nowhere --tls-key rome.key", 1, "nowhere: cannot be read"),
        (
            "--tls-cert server.crt --tls-key server.key --tls-client-ca rome.key",
            1,
            "rome.key: holds no PEM certificate",
        ),
    ],
)
def test_wrong_tls_flags_give_one_message(snapshot, authority, tmp_path, flags, exit_code, cause):
    authority.server_flags()
    authority.issue("rome")
    result = run_cli(
        "serve", "--snapshot", snapshot, "--listen", "127.0.0.1:0", *flags.split(), cwd=tmp_path / "pki"
    )
    assert cause in one_message(result, exit_code)


def test_the_upstream_flags_tls_also_applies_to_the_policys_entry(server, serve, authority, tmp_path):
    tls = authority.issue("admin")
    policy = write_policy(tmp_path / "p.json", pools=[{"upstream": server.address, "share": 50}])
    flags = ("--upstream-tls-ca", tls.ca, "--upstream-tls-cert", tls.cert, "--upstream-tls-key", tls.key)
    assert Peer(serve("--policy", policy, "--upstream", server.address, *flags).address).cpu("oslo") == "3"
