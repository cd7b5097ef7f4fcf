"""What needs a clock, or a fault that a real API server does not produce on demand."""

import asyncio
from dataclasses import replace

import pytest

from lab.liqo import AUTHENTICATED
from resourcereader.apis.liqo.grant_book import GrantBook
from resourcereader.apis.liqo.objects import Grant, resource_slice
from resourcereader.kube.failures import ConnectionLostError
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import BATCH_CPU
from resourcereader.policy.model import Policy, PoolPolicy
from resourcereader_clients.readers.assembly import Chain, ChainSettings
from resourcereader_server.slices.controller import SliceController
from resourcereader_server.slices.decision import Rules, decide
from resourcereader_server.slices.offers import PeerOffers
from resourcereader_server.slices.status import Extras
from tests.support.helpers import StubReader, on_paused_clock, pool


def stored(name, resources, **status):
    metadata = {
        "name": name,
        "namespace": "n",
        "uid": name,
        "resourceVersion": "1",
        "creationTimestamp": name,
    }
    spec = {"class": "exact", "consumerClusterID": "rome", "resources": resources}
    return {"metadata": metadata, "spec": spec, "status": {"conditions": [AUTHENTICATED], **status}}


def chain_of(cpu):
    return Chain(ChainSettings(), Policy(pools=(PoolPolicy(fixed={"cpu": Quantity.parse(cpu)}),)), None)


async def batch_after(offers, settled_seconds):
    asking = replace(resource_slice(stored("a", {BATCH_CPU: "2000"})), grant=Grant("", {BATCH_CPU: 1000}))
    book = GrantBook("exact", [asking], await offers.of({"rome"}))
    return decide(asking, book, Rules(), tenant="Active", settled_seconds=settled_seconds).grant.amounts[
        BATCH_CPU
    ]


@pytest.mark.parametrize(
    ("live", "by_seconds"),
    [
        ("800", [800, 800, 800]),
        ("950", [1000, 1000, 950]),
        ("1050", [1000, 1000, 1050]),
        ("9000", [1000, 2000, 2000]),
    ],
)
async def test_a_cut_is_at_once_and_a_rise_or_a_small_change_waits(live, by_seconds):
    offers = PeerOffers(chain_of("1"), StubReader(pool(**{BATCH_CPU: live})))
    assert [await batch_after(offers, seconds) for seconds in (0, 10, 60)] == by_seconds


@on_paused_clock
async def test_while_the_server_is_away_batch_grants_stand_still_and_then_lapse():
    server = StubReader()
    server.available = False
    offers = PeerOffers(chain_of("1"), server)
    assert await batch_after(offers, 100) == 1000
    await asyncio.sleep(30)
    assert await batch_after(offers, 100) == 0


class LosingReplies:
    """Stands for the replica and its API server. The write for `b` gets no answer, and does not show yet."""

    def __init__(self):
        self.api = self.leadership = self.recorder = self
        self.namespace, self.written = "n", {}

    def require(self):
        pass

    def record(self, *_):
        pass

    async def write(self, method, path, body, needs):
        if (name := path.split("/")[-2]) == "configmaps":
            return {}
        self.written[name] = body["status"]["conditions"][-1]["status"]
        if name == "b":
            raise ConnectionLostError("scripted")
        return stored(name, {"cpu": "5"}, **body["status"])


async def test_a_grant_whose_write_may_still_land_is_not_given_to_anybody_else():
    replica = LosingReplies()
    controller = SliceController(
        replica, chain_of("8"), None, class_name="exact", rules=Rules(), extras=Extras()
    )
    for names in ("b", "ab"):
        with pytest.raises(ConnectionLostError):
            await controller._carry_out(
                await controller._book(resource_slice(stored(name, {"cpu": "5"})) for name in names)
            )
    assert replica.written == {"b": "Accepted", "a": "Denied"}
