import asyncio
import base64
import json
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from lab.objects import node
from lab.processes import wait_for
from resourcereader.kube.cache.collection import Collection
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.kube.failures import AccessError
from resourcereader.kube.objects.nodes_and_pods import NODES
from tests.support.helpers import Peer, one_message, run_cli

READ = {"nodes": ["list", "watch"], "pods": ["list", "watch"]}
ANY_PORT = ("--listen", "127.0.0.1:0")


async def lists_nodes(location):
    async with ApiClient(Credentials(location)) as api:
        return bool(await Collection(api, NODES).list("0", lambda _: None))


def at(path, **more):
    return ClusterLocation(kubeconfig=str(path), **more)


def plugin(folder, body):
    script = folder / "plugin.py"
    script.write_text(body)
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": sys.executable,
            "args": [str(script)],
        }
    }


def counting_plugin(folder, **status):
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}
    return plugin(folder, f"open({str(folder / 'runs')!r}, 'a').write('x')\nprint({json.dumps(answer)!r})")


async def test_a_client_certificate_inside_the_kubeconfig(cluster, tmp_path):
    issued = cluster.authority.issue_cert("admin", common_name="admin", organization_name="system:masters")
    user = {
        "client-certificate-data": base64.b64encode(issued.cert_chain_pems[0].bytes()).decode(),
        "client-key-data": base64.b64encode(issued.private_key_pem.bytes()).decode(),
    }
    assert await lists_nodes(at(cluster.write_kubeconfig(tmp_path / "k", user=user)))


async def test_a_kubeconfig_saved_as_utf_16(cluster, tmp_path):
    (tmp_path / "k").write_text(cluster.kubeconfig.read_text(), encoding="utf-16")
    assert await lists_nodes(at(tmp_path / "k"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_token_file_as_an_editor_saves_it(cluster, tmp_path, encoding):
    (tmp_path / "token").write_text(cluster.token + "\r\n", encoding=encoding)
    assert await lists_nodes(at(cluster.write_kubeconfig(tmp_path / "k", user={"tokenFile": "token"})))


@pytest.mark.parametrize(
    ("user", "cause"),
    [({"tokenFile": "empty"}, "/empty: is empty"), ({"client-certificate-data": "x"}, "is not base64")],
)
async def test_a_broken_credential_is_named(cluster, tmp_path, user, cause):
    (tmp_path / "empty").touch()
    with pytest.raises(AccessError, match=cause):
        await lists_nodes(at(cluster.write_kubeconfig(tmp_path / "k", user=user)))


@pytest.mark.parametrize(
    ("written", "cause"),
    [(True, None), ("false", "certificate authority"), ("never", "insecure-skip-tls-verify: expected true")],
)
def test_only_true_skips_the_check_of_the_servers_certificate(cluster, tmp_path, written, cause):
    config = json.loads(cluster.kubeconfig.read_text())
    config["clusters"][0]["cluster"] = {"server": cluster.api.url, "insecure-skip-tls-verify": written}
    (tmp_path / "k").write_text(json.dumps(config))
    result = run_cli("read", "--kubeconfig", tmp_path / "k")
    assert cause in one_message(result) if cause else result.returncode == 0


async def test_merges_kubeconfigs_as_kubectl_does_and_takes_a_context(cluster, tmp_path, monkeypatch):
    other = {
        "current-context": "other",
        "contexts": [{"name": "other", "context": {"cluster": "lab", "user": "other"}}],
        "users": [{"name": "other", "user": {"token": "wrong"}}],
    }
    (tmp_path / "other").write_text(json.dumps(other))
    monkeypatch.setenv("KUBECONFIG", f"{cluster.kubeconfig}:{tmp_path}/missing:{tmp_path}/other")
    assert await lists_nodes(ClusterLocation())
    with pytest.raises(AccessError, match="401"):
        await lists_nodes(ClusterLocation(context="other"))


async def test_an_exec_plugin_runs_again_only_when_its_token_is_about_to_expire(cluster, tmp_path):
    expiry = (datetime.now(UTC) + timedelta(minutes=10)).strftime("%Y-%m-%dT%H:%M:%SZ")
    user = counting_plugin(tmp_path, token=cluster.token, expirationTimestamp=expiry)
    location, now = at(cluster.write_kubeconfig(tmp_path / "k", user=user)), time.time()
    credentials = Credentials(location, wall_clock=lambda: now)
    runs = []
    for step in (0, 300, 290):
        now += step
        await credentials.current()
        runs.append(len((tmp_path / "runs").read_text()))
    assert runs == [1, 1, 2]
    assert await lists_nodes(location)


async def test_a_pods_token_is_read_again_each_minute_and_survives_a_bad_read(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.api.port))
    cluster.authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    (tmp_path / "token").write_text(cluster.token)
    location, now = ClusterLocation(service_account=str(tmp_path)), 0
    assert await lists_nodes(location)

    credentials, seen = Credentials(location, wall_clock=lambda: now), []
    for content in ("first", "second\n", ""):
        (tmp_path / "token").write_text(content)
        seen.append((await credentials.current()).authorization.split()[1])
        now += 61
    assert seen == ["first", "second", "second"]


def test_a_rotated_token_is_picked_up_when_the_old_one_is_rejected(cluster, serve, tmp_path):
    (account, old), (_, new) = cluster.service_account(READ), cluster.service_account(READ)
    (tmp_path / "token").write_text(old)
    config = cluster.write_kubeconfig(tmp_path / "k", user={"tokenFile": "token"})
    server = serve("--kubeconfig", config, "--max-staleness", 2)
    (tmp_path / "token").write_text(new + "\n")
    cluster.api.call("DELETE", account)
    # The API server remembers a good token for ten seconds.
    stale = cluster.write_kubeconfig(tmp_path / "old", user={"token": old})
    wait_for(lambda: run_cli("read", "--kubeconfig", stale).returncode == 1, seconds=60)
    time.sleep(1.5)
    cluster.api.create(node())
    wait_for(lambda: Peer(server.address).cpu() == "8")
    assert "401 Unauthorized" not in server.output


def test_a_rejected_token_gives_one_message(cluster, tmp_path):
    config = cluster.write_kubeconfig(tmp_path / "k", user={"token": "hunter2"})
    message = one_message(run_cli("serve", "--kubeconfig", config, *ANY_PORT))
    assert "401 Unauthorized" in message
    assert str(config) in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("resource", "verb", "kept"), [("pods", "watch", "list"), ("nodes", "list", "watch")]
)
def test_a_missing_verb_gives_one_message(cluster, tmp_path, resource, verb, kept):
    _, token = cluster.service_account(READ | {resource: [kept]})
    config = cluster.write_kubeconfig(tmp_path / "k", user={"token": token})
    message = one_message(run_cli("serve", "--kubeconfig", config, *ANY_PORT))
    assert f"not allowed to {verb} {resource}; grant that verb in an RBAC role" in message
    assert "system:serviceaccount:default:" in message


def test_an_untrusted_server_gives_one_message(cluster, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.crt")
    (tmp_path / "k").write_text(cluster.kubeconfig.read_text().replace(str(cluster.folder), str(tmp_path)))
    assert "check the certificate authority" in one_message(
        run_cli("serve", "--kubeconfig", tmp_path / "k", *ANY_PORT)
    )


def test_calls_have_the_rights_of_whom_the_kubeconfig_impersonates(cluster, tmp_path):
    viewer = f"system:serviceaccount:default:{cluster.service_account(READ)[0].rpartition('/')[2]}"
    results = [
        run_cli(
            "read",
            "--kubeconfig",
            cluster.write_kubeconfig(tmp_path / "k", user={"token": cluster.token, "as": name}),
        )
        for name in (viewer, "nobody")
    ]
    assert results[0].returncode == 0
    assert 'User "nobody" cannot list' in one_message(results[1])


def test_a_failing_plugin_is_heard_and_then_named(cluster, tmp_path):
    config = cluster.write_kubeconfig(
        tmp_path / "k", user=plugin(tmp_path, "raise SystemExit('please log in')")
    )
    theirs, ours = run_cli("read", "--kubeconfig", config).stderr.splitlines()
    assert (theirs, "failed with exit code 1" in ours) == ("please log in", True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("", "current-context"),
        ("users: [{token: hunter2", "line 2"),
        ("[1]", "not a kubeconfig"),
    ],
)
def test_a_broken_kubeconfig_gives_one_message(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "k").write_text(content)
    message = one_message(run_cli("read", "--kubeconfig", tmp_path / "k"))
    assert str(tmp_path / "k") in message
    assert cause in message
    assert "hunter2" not in message


async def test_a_running_process_stays_with_its_cluster(cluster, tmp_path):
    config, now = json.loads(cluster.kubeconfig.read_text()), 0
    config["clusters"].append({"name": "other", "cluster": {"server": "https://127.0.0.1:1"}})
    config["contexts"].append({"name": "other", "context": {"cluster": "other", "user": "lab"}})
    credentials, urls = Credentials(at(tmp_path / "k"), wall_clock=lambda: now), set()
    moved = [{"name": "lab", "context": {"cluster": "other", "user": "lab"}}]
    for change in ({}, {"current-context": "other"}, {"contexts": moved}):
        (tmp_path / "k").write_text(json.dumps(config | change))
        urls.add((await credentials.current()).url)
        now += 61
    assert urls == {cluster.api.url}


def test_a_one_off_read_needs_only_list(cluster, tmp_path):
    _, token = cluster.service_account({"nodes": ["list"], "pods": ["list"]})
    result = run_cli("read", "--kubeconfig", cluster.write_kubeconfig(tmp_path / "k", user={"token": token}))
    assert (result.returncode, result.stderr) == (0, "")


def test_a_context_without_credentials_says_so(cluster, tmp_path):
    config = cluster.write_kubeconfig(tmp_path / "k", user={})
    assert "has no credentials" in one_message(run_cli("read", "--kubeconfig", config))


async def test_a_plugin_that_fails_in_several_threads_at_once_never_gives_anonymous_credentials(
    kubeconfig_of, tmp_path
):
    location = kubeconfig_of(plugin(tmp_path, "import time; time.sleep(0.3); raise SystemExit('log in')"))
    outcomes = await asyncio.gather(
        *(Credentials(location).current() for _ in range(4)), return_exceptions=True
    )
    assert [isinstance(each, AccessError) and "exit code" in str(each) for each in outcomes] == [True] * 4


@pytest.mark.parametrize("status", [{}, {"token": ""}, {"clientCertificateData": "x"}])
async def test_a_plugin_that_gives_no_credential_has_failed(kubeconfig_of, tmp_path, status):
    with pytest.raises(AccessError, match="neither a token, nor a client certificate"):
        await Credentials(kubeconfig_of(counting_plugin(tmp_path, **status))).current()


async def test_a_plugin_may_give_a_client_certificate(cluster, tmp_path):
    issued = cluster.authority.issue_cert("admin", common_name="admin", organization_name="system:masters")
    user = counting_plugin(
        tmp_path,
        clientCertificateData=issued.cert_chain_pems[0].bytes().decode(),
        clientKeyData=issued.private_key_pem.bytes().decode(),
    )
    assert await lists_nodes(at(cluster.write_kubeconfig(tmp_path / "k", user=user)))


@pytest.fixture
def kubeconfig_of(tmp_path):
    """For a server that is never dialled."""

    def write(user):
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
            "users": [{"name": "u", "user": user}],
        }
        (tmp_path / "k").write_text(json.dumps(config))
        return at(tmp_path / "k")

    return write
