from contextlib import ExitStack

import pytest

from lab.crds import NODE_SLOS, install_node_slo_crd
from lab.server import Daemon
from tests.slo.support import CONFIG_MAPS, EVENTS, LEASES


@pytest.fixture
def api(cluster):
    install_node_slo_crd(cluster.api)
    cluster.api.send("POST", "/api/v1/namespaces", {"metadata": {"name": "koordinator-system"}})
    yield cluster.api
    own = [f"/api/v1/namespaces/default/{kind}" for kind in ("configmaps", "events")]
    for path in (NODE_SLOS, CONFIG_MAPS, EVENTS, LEASES, *own):
        cluster.api.send("DELETE", path)


@pytest.fixture
def start(api, cluster, tmp_path):
    """Starts `resourcereader slo-controller`."""
    started = []
    with ExitStack() as stack:

        def start(*flags, kubeconfig=cluster.kubeconfig, ready=True, env=None):
            daemon = Daemon(tmp_path, "slo-controller", "--kubeconfig", kubeconfig, *flags, env=env)
            started.append(stack.enter_context(daemon))
            daemon.wait_until_ready() if ready else daemon.wait_until_listening()
            return daemon

        yield start
    for daemon in started:
        assert "Traceback" not in daemon.output, daemon.output
