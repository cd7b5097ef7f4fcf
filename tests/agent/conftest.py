import os
from contextlib import ExitStack

import pytest

from lab.cgroups import KubeletTree, NoCgroupsError
from lab.server import Daemon
from tests.agent.support import CONFIG_MAPS, EVENTS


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
