from contextlib import ExitStack

import pytest

from lab.cluster import Cluster
from lab.liqo import install_liqo_crds, slice_path
from lab.peering import NAMESPACES
from lab.processes import free_port
from lab.webhook import Webhook, registered
from tests.support.helpers import write_policy


@pytest.fixture(scope="package")
def provider(programs, tmp_path_factory):
    """With a scheduler, and the chart's registration of a webhook that is not up yet."""
    with Cluster(tmp_path_factory.mktemp("provider")) as made, made.start_scheduler():
        install_liqo_crds(made.api)
        made.webhook_port = free_port()
        with registered(made, made.webhook_port):
            yield made


@pytest.fixture
def cluster(provider):
    yield provider
    api = provider.api
    for each in api.call("GET", NAMESPACES)["items"]:
        api.call("DELETE", f"{NAMESPACES}/{each['metadata']['name']}/pods?gracePeriodSeconds=0")
    api.call("DELETE", slice_path())
    api.call("DELETE", f"{NAMESPACES}/default/configmaps")
    api.clear()


@pytest.fixture
def webhook(cluster, tmp_path):
    """Starts it with a policy of the given keys, in the file `tmp_path / "policy.json"`."""
    started = []
    with ExitStack() as stack:

        def start(*, flags=("--priority-class", "resourcereader-peer"), **policy):
            file = write_policy(tmp_path / "policy.json", **policy)
            made = Webhook(cluster, tmp_path, "--policy", file, *flags, port=cluster.webhook_port)
            made.policy = file
            started.append(stack.enter_context(made))
            made.wait_until_ready()
            return made

        yield start
    for each in started:
        assert "Traceback" not in each.output, each.output
