import asyncio
from itertools import pairwise

from lab.lending import RUNNING
from lab.objects import pod
from resourcereader import UnavailableError
from resourcereader.concurrency.tasks import running
from resourcereader.concurrency.workqueue import WorkQueue
from resourcereader_agent import PODS_SYNC, NodeResourcesEvent
from resourcereader_agent.plugins.queues import EventQueues
from tests.support.agent import as_pod, bench_in
from tests.support.helpers import on_paused_clock


def now():
    return round(asyncio.get_running_loop().time(), 3)


class Recording:
    def __init__(self, name="Recording", *, fails=False, seconds=0):
        self.name, self.fails, self.seconds, self.active, self.seen = name, fails, seconds, True, []

    def refresh(self, config):
        self.active = config.sections["cpuBurstConfig"]["enable"]

    async def handle(self, event):
        self.seen.append(event)
        await asyncio.sleep(self.seconds)
        if self.fails:
            raise UnavailableError("scripted")


@on_paused_clock
async def test_retries_double_up_to_100_seconds_and_success_starts_afresh():
    times = []

    async def handle(key):
        times.append(now())
        if len(times) != 10:
            raise UnavailableError("scripted")

    queue = WorkQueue("q", handle)
    async with running(queue.run()):
        queue.add("key")
        await asyncio.sleep(400)
        queue.add("key")
        await asyncio.sleep(1.5)
    assert [later - earlier for earlier, later in pairwise(times)] == [
        1,
        2,
        4,
        8,
        16,
        32,
        64,
        100,
        100,
        73,
        1,
    ]


@on_paused_clock
async def test_retries_share_a_rate_limit_and_first_deliveries_do_not():
    times = {}

    async def handle(key):
        times.setdefault(key, []).append(now())
        if len(times[key]) == 1:
            raise UnavailableError("scripted")

    queue = WorkQueue("q", handle)
    async with running(queue.run()):
        for key in range(300):
            queue.add(key)
        await asyncio.sleep(60)
    assert (times[0], times[299]) == ([0, 1], [0, 20])


@on_paused_clock
async def test_one_key_is_never_handled_twice_at_once_and_the_latest_event_lands_last():
    queues = EventQueues()
    slow = queues.queue("q").add_handler(Recording(seconds=1))
    async with running(queues.run()):
        for number in range(10):
            queues.queue("q").put(NodeResourcesEvent(number, 0))
            await asyncio.sleep(0.15)
        await asyncio.sleep(5)
    assert [event.millicores for event in slow.seen] == [0, 6, 9]


@on_paused_clock
async def test_a_handler_that_fails_hangs_or_is_inactive_does_not_affect_the_others():
    queues = EventQueues(lambda name: name != "gated")
    handlers = [
        Recording("fails", fails=True),
        Recording("hangs", seconds=10**6),
        *map(Recording, ("off", "gated", "good")),
    ]
    for handler in handlers:
        queues.queue("q").add_handler(handler)
    handlers[2].active = False
    async with running(queues.run()):
        queues.queue("q").put(NodeResourcesEvent(1, 1))
        await asyncio.sleep(62)
    assert [len(handler.seen) for handler in handlers] == [6, 2, 0, 0, 1]


@on_paused_clock
async def test_a_probe_on_two_queues_runs_once_and_again_only_after_a_failure():
    class Flaky:
        name, runs, refreshes = "Flaky", 0, 0

        def refresh(self, config):
            self.refreshes += 1
            raise ValueError

        async def run(self):
            self.runs += 1
            await asyncio.sleep(1 if self.runs == 1 else 10**6)
            raise ValueError

    queues, probes = EventQueues(), [Flaky(), Flaky()]
    for name in "ab":
        for probe in probes:
            queues.queue(name).add_probe(probe)
    queues.refresh(None)
    async with running(queues.run()):
        await asyncio.sleep(100)
    assert [(probe.runs, probe.refreshes) for probe in probes] == [(2, 1), (2, 1)]


def transitions(handler):
    seen, handler.seen = handler.seen, []
    return [(event.uid, event.before, event.after) for event in seen]


@on_paused_clock
async def test_pod_events_carry_transitions_and_reach_a_handler_that_is_enabled_later(tmp_path):
    async with bench_in(tmp_path) as bench:
        handler = bench.agent.queues.queue(PODS_SYNC).add_handler(Recording())
        handler.active = False
        bench.set_pod(as_pod(pod("old", status=RUNNING)))
        await asyncio.sleep(1)
        bench.configure({"globalConfig": {"cpuBurstConfig": {"enable": True}}})
        bench.set_pod(as_pod(pod("new")))
        await asyncio.sleep(0.01)
        assert transitions(handler) == [("old", "ready", "ready"), ("new", "pending", "pending")]

        # Two changes before a delivery become one event, and the transition survives.
        bench.set_pod(as_pod(pod("new", status=RUNNING)))
        bench.set_pod(as_pod(pod("new", status=RUNNING, labels={"a": "b"})))
        bench.set_pod(as_pod(pod("old")))
        await asyncio.sleep(0.01)
        assert transitions(handler) == [("new", "pending", "ready"), ("old", "ready", "pending")]

        handler.fails = True
        bench.set_pod(as_pod(pod("new")))
        await asyncio.sleep(1.5)
        bench.view.apply_pods([(bench.view.pods["new"], None)])
        await asyncio.sleep(20)
        assert len(handler.seen) == 2
