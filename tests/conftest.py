import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from lab.cgroups import KubeletTree, NoCgroupsError
from lab.cluster import Cluster
from lab.programs import MissingProgramError, program
from lab.server import Console, Daemon, Server
from resourcereader_server.offers.announcer import ANNOUNCE_INTERVAL
from tests.support import forking
from tests.support.agent import CONFIG_MAPS, EVENTS

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=20)


def pytest_addoption(parser):
    meaning = "only tests that need no control plane or root, with fewer random examples, and commands forked"
    parser.addoption("--quick", action="store_true", help=meaning)


def pytest_configure(config):
    # A command with no source must not find the cluster of whoever runs the tests.
    os.environ["KUBECONFIG"] = str(Path(__file__).with_name("no-kubeconfig"))
    os.environ.pop("KUBERNETES_SERVICE_HOST", None)
    settings.load_profile("quick" if config.getoption("quick") else "seeded")
    if config.getoption("quick"):
        forking.switch_on()


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [item for item in items if {"browser", "programs", "tree"}.isdisjoint(item.fixturenames)]


@pytest.fixture(autouse=True)
def no_uplink(monkeypatch):
    """An agent that runs inside a test is on this machine's own network, which it must never shape."""
    monkeypatch.setattr("resourcereader_agent.qos.io.network_shares.default_devices", tuple)


@pytest.fixture
def own_cluster(programs, tmp_path):
    """For a test that leaves behind, or minds, what `cluster` does not clear away."""
    (folder := tmp_path / "cluster").mkdir()
    with Cluster(folder) as made:
        yield made


@pytest.fixture(scope="session")
def programs():
    try:
        for name in (
            "etcd",
            "kube-apiserver",
            "kube-scheduler",
            "kubectl",
            "grpcurl",
            "helm",
            "promtool",
            "prometheus",
        ):
            program(name)
    except MissingProgramError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    return program


@pytest.fixture(scope="session")
def shared_cluster(programs, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        boxed = {"metadata": {"name": "boxed"}, "handler": "boxed", "overhead": {"podFixed": {"cpu": "250m"}}}
        cluster.api.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", boxed)
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """A real control plane with no node and no pod."""
    yield shared_cluster
    shared_cluster.api.clear()


@pytest.fixture(scope="session")
def example_plugins(tmp_path_factory):
    """An environment in which the example plugins are installed."""
    example, site = Path(__file__).parent.parent / "examples/plugin", tmp_path_factory.mktemp("site")
    flags = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation")
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, "--target", site, example], check=True)
    return os.environ | {"PYTHONPATH": str(site)}


@pytest.fixture
def controller(cluster, tmp_path):
    """Starts one of the controllers."""
    started = []
    with ExitStack() as stack:

        def start(command, *flags, kubeconfig=cluster.kubeconfig, env=None):
            daemon = Daemon(tmp_path, command, "--kubeconfig", kubeconfig, *flags, env=env)
            started.append(stack.enter_context(daemon))
            daemon.wait_until_ready()
            return daemon

        yield start
    cluster.api.call("DELETE", "/apis/coordination.k8s.io/v1/namespaces/default/leases")
    cluster.api.call("DELETE", "/api/v1/namespaces/default/events")
    for daemon in started:
        assert "Traceback" not in daemon.output, daemon.output


@pytest.fixture
def serve(tmp_path):
    """Starts `resourcereader serve` with the given flags."""
    started = []
    with ExitStack() as stack:

        def start(*flags, ready=True, port=None):
            server = stack.enter_context(Server(tmp_path, *flags, port=port))
            started.append(server)
            if ready:
                server.wait_until_ready()
                # Its first offer is announced up to this much later, and would pass for a test's own change.
                time.sleep(ANNOUNCE_INTERVAL)
            else:
                server.wait_until_listening()
            return server

        yield start
    for server in started:
        assert "Traceback" not in server.output, server.output


@pytest.fixture
def console(tmp_path):
    """Starts `resourcereader console` with the given flags."""
    started = []
    with ExitStack() as stack:

        def start(*flags, ready=True, port=None):
            started.append(made := stack.enter_context(Console(tmp_path, *flags, port=port)))
            made.wait_until_ready() if ready else made.wait_until_listening()
            return made

        yield start
    for made in started:
        assert "Traceback" not in made.output, made.output


@pytest.fixture
def tree(tmp_path):
    try:
        with KubeletTree(tmp_path) as made:
            yield made
    except NoCgroupsError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@pytest.fixture
def start_agent(cluster, tmp_path):
    """Starts `resourcereader agent` for the node `a`."""
    started = []
    with ExitStack() as stack:

        def start(host_root, *flags, ready=True, kubeconfig=cluster.kubeconfig, env=None):
            common = (
                "--node-name",
                "a",
                "--kubeconfig",
                kubeconfig,
                "--host-root",
                host_root,
                "--state-dir",
                tmp_path / "state",
            )
            agent = stack.enter_context(Daemon(tmp_path, "agent", *common, *flags, env=env))
            started.append(agent)
            agent.wait_until_ready() if ready else agent.wait_until_listening()
            return agent

        yield start
    for path in (CONFIG_MAPS, EVENTS, "/apis/policy/v1/namespaces/default/poddisruptionbudgets"):
        cluster.api.call("DELETE", path)
    for agent in started:
        assert "Traceback" not in agent.output, agent.output
