import json
import subprocess
import sys

import pytest
import yaml

from lab.objects import node, pod
from lab.processes import free_port
from lab.server import COMMAND
from tests.support.helpers import Inbox, on_terminal, one_message, run_cli, write_snapshot


@pytest.fixture
def snapshot(tmp_path):
    return write_snapshot(
        tmp_path / "c.json", node(), pod("p", {"cpu": "1500m", "memory": "1"}, origin="rome")
    )


def test_read_prints_json_yaml_and_a_table(serve, snapshot):
    expected = {
        "pools": [{"name": "", "prefix": "", "resources": {"cpu": "8", "memory": "32Gi", "pods": "110"}}]
    }
    from_server = ("read", "--server", serve("--snapshot", snapshot).address, "--cluster-id", "rome")
    assert json.loads(run_cli(*from_server, "-o", "json").stdout) == expected
    assert yaml.safe_load(run_cli(*from_server, "-o", "yaml").stdout) == expected
    table = run_cli("read", "--snapshot", snapshot)
    assert [line.split()[1:] for line in table.stdout.splitlines()[1:]] == [
        ["cpu", "6.5", "cores"],
        ["memory", "31.99", "GiB"],
        ["pods", "109"],
    ]
    assert table.stderr == ""


def test_users_text_stays_text(snapshot):
    write_snapshot(snapshot, node("a", {"[bold]\x1b[2J:smile:": "1"}))
    assert r"[bold]\x1b[2J:smile:" in run_cli("read", "--snapshot", snapshot).stdout
    write_snapshot(snapshot, node("a", {"x\x1b[2J\ny": "bad"}))
    assert r"x\x1b[2J\ny" in one_message(run_cli("read", "--snapshot", snapshot))


def test_watch_prints_a_line_for_each_offer_and_stops_cleanly(serve, snapshot):
    command = [*COMMAND, "watch", "--server", serve("--snapshot", snapshot).address, "-o", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        try:
            lines = Inbox(watch.stdout)
            assert json.loads(lines.next())["pools"][0]["resources"]["cpu"] == "6500m"
            write_snapshot(snapshot, node())
            assert json.loads(lines.next())["pools"][0]["resources"]["cpu"] == "8"
        finally:
            watch.terminate()
        assert (watch.wait(20), watch.stderr.read()) == (0, "")


def test_remove_reaches_the_server(serve, snapshot):
    server = serve("--snapshot", snapshot)
    assert server.metric("peers") == 1
    assert run_cli("remove", "--server", server.address, "--cluster-id", "rome").returncode == 0
    assert server.metric("peers") == 0


def test_a_long_wait_shows_progress_on_a_terminal(shared_cluster, tmp_path):
    config = shared_cluster.write_kubeconfig(tmp_path / "k", port=free_port())
    assert "Reading the cluster: 0 nodes, 0 pods" in on_terminal(
        "read", "--kubeconfig", config, "--timeout", 1
    )


@pytest.mark.parametrize(
    ("arguments", "exit_code", "cause"),
    [
        ("read", 1, "found no kubeconfig"),
        ("slo-render", 1, "found no kubeconfig"),
        ("read --snapshot a --server 127.0.0.1:1", 2, "give one of"),
        ("read --server nowhere", 2, "not HOST:PORT"),
        ("read --snapshot missing.json", 1, "missing.json: cannot be read: No such file"),
        ("read --server 127.0.0.1:{port} --timeout 0.3", 1, "is unavailable"),
        ("serve --share 120", 2, "not a percentage"),
        ("serve --max-staleness nan", 2, "not a number of seconds"),
        ("serve --snapshot a --upstream 127.0.0.1:1", 2, "give only one of"),
        ("serve --snapshot missing.json --listen 127.0.0.1:0", 1, "cannot be read"),
        ("remove --server 127.0.0.1:1", 2, "--cluster-id"),
        ("read --snapshot=", 2, "is empty"),
        ("serve --policy=", 2, "is empty"),
        ("frobnicate", 2, "No such command"),
    ],
)
def test_a_failure_is_one_message_and_the_right_exit_code(arguments, exit_code, cause):
    assert cause in one_message(run_cli(*arguments.format(port=free_port()).split()), exit_code)


def test_the_demo_shows_the_offer_move():
    result = run_cli("demo")
    cores = [line.split()[2] for line in result.stdout.splitlines() if line.startswith("(default)  cpu")]
    assert (result.returncode, result.stderr, cores) == (0, "", ["20.5", "16.5", "16.5", "6", "10", "0"])
    assert "spare cpu 14 cores" in " ".join(result.stdout.split())
    assert "runs  cpu 0, memory 0, kubernetes.io/batch-cpu 2k" in result.stdout


def test_a_client_command_loads_neither_the_server_nor_the_kubernetes_package():
    script = (
        "import sys, resourcereader.cli.main as c;"
        "c.resourcereader.get_command(None, 'read'); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "resourcereader_clients" in loaded
    assert {"resourcereader_server", "kubernetes"}.isdisjoint(loaded)
