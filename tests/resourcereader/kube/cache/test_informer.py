import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import pytest
from aiohttp import web

from lab.cluster import NODES as NODES_PATH
from lab.objects import node, pod
from lab.proxy import Proxy
from resourcereader.concurrency.tasks import running
from resourcereader.kube.cache import collection
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.kube.failures import ConnectionLostError
from resourcereader.kube.objects.nodes_and_pods import NODES, PODS
from tests.support.helpers import eventually
from tests.support.scripted_api import event, failure, listing, refusing, scripted_api, watching

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
both_encodings = pytest.mark.parametrize(
    "kind", [NODES, replace(NODES, from_protobuf=None)], ids=["protobuf", "json"]
)


@asynccontextmanager
async def informing(location, kind=NODES, **options):
    """A synced informer, and the batches that it reports as (before, after) names."""
    if not isinstance(location, ClusterLocation):
        location = ClusterLocation(kubeconfig=str(location))
    batches = []

    def on_change(changes):
        batches.append([(old and old.key, new and new.key) for old, new in changes])

    async with ApiClient(Credentials(location)) as api:
        informer = Informer(api, kind, on_change=on_change, **options)
        async with running(informer.run()):
            await eventually(lambda: informer.synced)
            yield informer, batches


def flat(batches):
    return [change for batch in batches for change in batch]


async def create_and_see(cluster, informer, name):
    cluster.api.create(node(name))
    await eventually(lambda: name in informer.objects)


@both_encodings
async def test_lists_then_reports_only_changes_to_kept_fields(cluster, kind, monkeypatch):
    monkeypatch.setattr(collection, "PAGE_SIZE", 1)
    cluster.api.create(node("a"), node("b"))
    # The first list may come from a cache that is a moment behind.
    await eventually(lambda: len(cluster.api.call("GET", f"{NODES_PATH}?resourceVersion=0")["items"]) == 2)
    async with informing(cluster.kubeconfig, kind) as (informer, batches):
        assert [sorted(batch) for batch in batches] == [[(None, "a"), (None, "b")]]
        cluster.api.call("PATCH", f"{NODES_PATH}/a", {"metadata": {"annotations": {"unused": "1"}}})
        cluster.api.call("PATCH", f"{NODES_PATH}/b", {"spec": {"unschedulable": True}})
        cluster.api.call("DELETE", f"{NODES_PATH}/a")
        await eventually(lambda: "a" not in informer.objects)
        assert flat(batches[1:]) == [("b", "b"), ("a", None)]
        assert informer.objects["b"].cordoned


@both_encodings
async def test_resumes_after_a_cut_without_listing_again(cluster, tmp_path, kind):
    with Proxy(cluster.api.port) as proxy:
        async with informing(cluster.write_kubeconfig(tmp_path / "k", port=proxy.port), kind) as (
            informer,
            batches,
        ):
            await create_and_see(cluster, informer, "before")
            batches.clear()
            proxy.refusing = True
            proxy.cut()
            await eventually(lambda: informer.outage)
            cluster.api.create(node("missed"))
            proxy.refusing = False
            await eventually(lambda: informer.outage is None and "missed" in informer.objects)
            assert (flat(batches), informer.lists) == ([(None, "missed")], 1)


async def test_notices_a_half_open_connection_and_resumes(cluster, tmp_path):
    with Proxy(cluster.api.port) as proxy:
        config = cluster.write_kubeconfig(tmp_path / "k", port=proxy.port)
        async with informing(config, watch_seconds=2) as (informer, _):
            await create_and_see(cluster, informer, "before")
            proxy.go_silent()
            await create_and_see(cluster, informer, "after")
            assert (informer.failures, informer.lists) == (1, 1)


async def test_a_list_on_a_dead_connection_is_soon_tried_again(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(collection, "FIRST_TRY_SILENCE_SECONDS", 2)
    with Proxy(cluster.api.port) as proxy:
        location = ClusterLocation(kubeconfig=str(cluster.write_kubeconfig(tmp_path / "k", port=proxy.port)))
        async with ApiClient(Credentials(location)) as api:
            await api.call("GET", NODES_PATH, needs="list nodes")
            proxy.go_silent()
            informer = Informer(api, NODES, on_change=lambda _: None)
            async with running(informer.run()):
                await eventually(lambda: informer.synced)
                assert (informer.failures, informer.lists) == (1, 1)


async def test_a_slow_server_gets_its_time_on_the_second_try(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(collection, "FIRST_TRY_SILENCE_SECONDS", 0.1)
    cluster.api.create(node("a"))
    with Proxy(cluster.api.port, bytes_per_second=2000) as proxy:
        location = ClusterLocation(kubeconfig=str(cluster.write_kubeconfig(tmp_path / "k", port=proxy.port)))
        async with ApiClient(Credentials(location)) as api:
            nodes, listed = collection.Collection(api, NODES), []
            for _ in range(2):
                with pytest.raises(ConnectionLostError, match="was silent"):
                    await nodes.list(None, listed.append)
                await nodes.list(None, listed.append)
        listed += await collection.list_once(location, NODES)
    assert [each.key for each in listed] == ["a"] * 3


async def test_watches_that_end_on_time_are_renewed_without_an_outage(cluster):
    async with informing(cluster.kubeconfig, watch_seconds=1) as (informer, _):
        await asyncio.sleep(2.5)
        await create_and_see(cluster, informer, "late")
        assert (informer.failures, informer.lists) == (0, 1)


async def test_a_watch_outlives_five_minutes(cluster, monkeypatch):
    async with informing(cluster.kubeconfig, watch_seconds=1000) as (informer, _):
        await create_and_see(cluster, informer, "early")
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(loop, "time", lambda real=loop.time: real() + 400)
        await asyncio.sleep(0.1)
        await create_and_see(cluster, informer, "late")
        assert informer.failures == 0


@dataclass(frozen=True)
class Blob:
    key: str
    uid: str
    size: int


def blob(raw):
    metadata = json.loads(raw)["metadata"]
    return Blob(f"default/{metadata['name']}", metadata["uid"], len(raw))


async def test_an_event_of_over_2_mib_passes(cluster):
    kind = Kind(path=CONFIG_MAPS, from_json=blob, label_selector="size=huge")
    async with informing(cluster.kubeconfig, kind) as (informer, _):
        # Each "<" takes six bytes in the API server's JSON.
        huge = {"metadata": {"name": "huge", "labels": {"size": "huge"}}, "data": {"x": "<" * 900_000}}
        cluster.api.call("POST", CONFIG_MAPS, {"metadata": {"name": "other"}})
        cluster.api.call("POST", CONFIG_MAPS, huge)
        assert (await eventually(lambda: informer.objects.get("default/huge"))).size > 2 << 20
        cluster.api.call("DELETE", CONFIG_MAPS)
        await eventually(lambda: not informer.objects)
        assert (informer.failures, informer.events) == (0, 2)


async def test_a_resync_reports_every_object_again(cluster):
    cluster.api.create(node("a"))
    async with informing(cluster.kubeconfig, resync_seconds=0.05) as (informer, batches):
        await eventually(lambda: batches.count([("a", "a")]) >= 2)
        assert informer.lists == 1


def with_uid(name, uid):
    return node(name) | {"metadata": {"name": name, "uid": uid}}


@pytest.mark.parametrize(
    "expiry", [watching(failure(410)), refusing(410)], ids=["in the stream", "as the status"]
)
async def test_410_swaps_the_cache_whole_and_a_reused_name_is_a_new_object(tmp_path, expiry):
    script = [
        listing("5", with_uid("gone", "1"), with_uid("same", "2"), with_uid("reused", "3")),
        expiry,
        listing("9", with_uid("same", "2"), with_uid("reused", "4"), next_page="more"),
        listing("9", with_uid("new", "5")),
    ]
    async with scripted_api(tmp_path, *script) as (location, requests), informing(location) as (_, batches):
        await eventually(lambda: len(requests) == 5)
        assert batches[1:] == [[("gone", None), ("reused", None), (None, "reused"), (None, "new")]]
        assert [request.get("resourceVersion") for request in requests] == ["0", "5", "5", None, "9"]


async def test_resumes_from_a_bookmark_and_keeps_events_that_came_before_an_error(tmp_path):
    watch = watching(event("ADDED", node("a"), "6"), event("BOOKMARK", {}, "40"), failure(500))
    async with (
        scripted_api(tmp_path, listing("5"), watch) as (location, requests),
        informing(location) as (_, batches),
    ):
        await eventually(lambda: len(requests) == 3)
        assert (requests[2]["resourceVersion"], requests[2]["allowWatchBookmarks"]) == ("40", "true")
        assert batches == [[(None, "a")]]


async def test_waits_as_long_as_a_429_asks(tmp_path):
    script = [
        refusing(429, **{"Retry-After": "1"}),
        listing("5"),
        watching(failure(429, details={"retryAfterSeconds": 1})),
    ]
    async with scripted_api(tmp_path, *script) as (location, requests), informing(location):
        await eventually(lambda: len(requests) == 4)
        assert requests[1]["at"] - requests[0]["at"] >= 1
        assert requests[3]["at"] - requests[2]["at"] >= 1


async def test_a_version_ahead_of_the_server_leads_to_a_list_of_the_latest_state(tmp_path):
    script = [listing("50"), watching(failure(410)), refusing(504), listing("7")]
    async with scripted_api(tmp_path, *script) as (location, requests), informing(location):
        await eventually(lambda: len(requests) == 5)
        assert [request.get("resourceVersion") for request in requests[2:]] == ["50", None, "7"]


async def test_a_watch_that_is_accepted_and_fails_does_not_end_an_outage(tmp_path):
    script = [listing("5"), refusing(500), watching(), watching(failure(410)), refusing(500)]
    async with scripted_api(tmp_path, *script) as (location, requests), informing(location) as (informer, _):
        since = (await eventually(lambda: informer.outage)).since
        await eventually(lambda: len(requests) == 6)
        assert informer.outage.since == since


async def test_half_a_list_is_never_shown_and_one_odd_object_stops_nothing(tmp_path):
    def cut_short():
        return web.Response(text='{"metadata": {}, "items": [{}', content_type="application/json")

    odd = node("odd", {"cpu": "lots"})
    script = [listing("4", node("half"), next_page="more"), cut_short, listing("5", odd, node("a"))]
    async with scripted_api(tmp_path, *script) as (location, _), informing(location) as (informer, batches):
        assert (batches, informer.collection.unreadable) == ([[(None, "a")]], 1)


async def test_watches_that_are_accepted_and_stay_silent_are_one_long_outage(tmp_path):
    async with (
        scripted_api(tmp_path, listing("5")) as (location, _),
        informing(location, watch_seconds=1) as (informer, _),
    ):
        since = (await eventually(lambda: informer.outage)).since
        await eventually(lambda: informer.failures == 2)
        assert informer.outage.since == since


@pytest.mark.parametrize("seen_in", ["a watch", "a list"])
async def test_an_update_that_cannot_be_read_is_no_deletion(tmp_path, seen_in):
    async def after_an_odd_update(kind, good, odd):
        update = [watching(event("MODIFIED", odd, "6"))]
        if seen_in == "a list":
            update = [watching(failure(410)), listing("6", odd)]
        async with (
            scripted_api(tmp_path, listing("5", good), *update) as (location, requests),
            informing(location, kind) as (informer, _),
        ):
            await eventually(lambda: len(requests) == len(update) + 2)
            assert informer.collection.unreadable == 1
            (kept,) = informer.objects.values()
            return kept

    assert (await after_an_odd_update(PODS, pod("p", {"cpu": "2"}), pod("p", {"cpu": "x"}))).held[
        "cpu"
    ] == 2000
    assert not (await after_an_odd_update(NODES, node(), node("a", {"cpu": "x"}))).ready
