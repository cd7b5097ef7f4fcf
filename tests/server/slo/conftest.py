from functools import partial

import pytest

from lab.crds import NODE_SLOS, install_node_slo_crd
from tests.support.slo import CONFIG_MAPS, EVENTS, LEASES


@pytest.fixture
def api(cluster):
    install_node_slo_crd(cluster.api)
    cluster.api.send("POST", "/api/v1/namespaces", {"metadata": {"name": "koordinator-system"}})
    yield cluster.api
    own = [f"/api/v1/namespaces/default/{kind}" for kind in ("configmaps", "events")]
    for path in (NODE_SLOS, CONFIG_MAPS, EVENTS, LEASES, *own):
        cluster.api.send("DELETE", path)


@pytest.fixture
def start(api, controller):
    return partial(controller, "slo-controller")
