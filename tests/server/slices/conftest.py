from functools import partial

import pytest

from lab.liqo import API, install_liqo_crds, slice_path
from lab.objects import node
from tests.support.agent import CONFIG_MAPS
from tests.support.slices import STORAGE


@pytest.fixture
def api(cluster):
    install_liqo_crds(cluster.api)
    cluster.api.create(node())
    yield cluster.api
    for path in (slice_path(), f"{API}/namespaces/default/tenants", STORAGE, CONFIG_MAPS):
        cluster.api.send("DELETE", path)


@pytest.fixture
def start(api, controller):
    return partial(controller, "slice-controller", "--class-name", "exact")
