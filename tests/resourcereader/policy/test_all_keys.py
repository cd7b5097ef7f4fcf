"""Seeded random policies with every key, on random clusters."""

import copy
from collections import Counter
from random import Random

import pytest

from lab.objects import node, pod
from resourcereader.accounting.waiting import Waiting
from resourcereader.advice.advisor import Advisor
from resourcereader.concurrency.tasks import running
from resourcereader.documents.typed.reader import read
from resourcereader.kube.objects.unbound_pods import unbound_pod
from resourcereader.model.records import RECLAIMED_LABEL
from resourcereader.model.resources import BATCH_CPU, units_of
from resourcereader.policy.model import Policy
from resourcereader.policy.scaler import Scaler
from resourcereader_clients.readers.pool_set import PoolSet
from tests.resourcereader.policy.test_owners_first import CANDIDATE, waiting
from tests.support.helpers import monitor_of

PEERS = ("rome", "oslo", "bern")
GPU = "example.com/gpu"
NAMES = ("cpu", GPU)


def random_cluster(random):
    items = []
    for name in "abcde":
        labels = {"zone": random.choice("xy")} | ({RECLAIMED_LABEL: ""} if random.random() < 0.1 else {})
        size = {"cpu": str(random.randint(8, 32)), GPU: str(random.randint(0, 8)), BATCH_CPU: "9000"}
        items.append(node(name, size, labels=labels, taints=[CANDIDATE] * (random.random() < 0.2)))
    for number in range(8):
        request = {random.choice(("cpu", "cpu", GPU)): str(random.randint(1, 6))}
        items.append(
            pod(f"p{number}", request, on=random.choice("abcde"), origin=random.choice((*PEERS, None)))
        )
    return items, [waiting(f"w{number}", {"cpu": str(random.randint(1, 20))}) for number in range(2)]


def random_policy(random):
    def share():
        return random.choice((100, 100, 80, 33))

    def limits(most):
        return {
            name: random.choice((random.randint(1, most), f"{random.randint(1, most)}%")) for name in NAMES
        }

    def some(**keys):
        return {key: value for key, value in keys.items() if random.random() < 0.4}

    def shares():
        return some(share=share(), schedules=[{"share": share()}])

    def of_resources():
        return some(resources={"cpu": {"share": share()}})

    switches = {"reserveForPending": True, "skipScaleDownCandidates": True}
    kinds = [
        {"nodeSelector": {"matchLabels": {"zone": "x"}}},
        {},
        {"capacity": "idle"},
        {"fixed": {"cpu": 9}},
    ]
    pools = [
        {"name": f"p{at}", **kind, **shares(), **some(reserve=limits(6))}
        | ({} if "fixed" in kind else some(reserveNodes=1, **switches))
        for at, kind in enumerate(kinds)
    ]
    peers = [
        {
            "id": peer,
            **shares(),
            **of_resources(),
            **some(weight=3, min=limits(40), max=limits(40), totalMax=limits(60)),
        }
        for peer in PEERS
    ]
    return {
        "divide": random.random() < 0.6,
        "pools": pools,
        "peers": peers,
        **shares(),
        **of_resources(),
        **some(**switches),
    }


def tightenings(policy):
    """Each lowers what rome may have, by one key."""
    rome, pool = ("peers", 0), ("pools", 1)

    def changed(place, key, change):
        tighter = part = copy.deepcopy(policy)
        for step in place:
            part = part[step]
        part[key] = change(part.get(key))
        return tighter

    def scaled(limits, factor):
        return {
            name: f"{float(each[:-1]) * factor}%" if isinstance(each, str) else each * factor
            for name, each in limits.items()
        }

    for place in ((), pool, rome):
        yield changed(place, "schedules", lambda _: [{"share": 10}])
    for place in ((), pool):
        for key in ("reserveForPending", "skipScaleDownCandidates"):
            yield changed(place, key, lambda _: True)
    yield changed(pool, "reserveNodes", lambda old: (old or 0) + 1)
    yield changed(pool, "reserve", lambda old: scaled(old or {"cpu": "9%"}, 2))
    for key in ("max", "totalMax"):
        yield changed(rome, key, lambda old: scaled(old or {"cpu": "30%", GPU: 6}, 0.5))
    yield changed(rome, "min", lambda old: scaled(old or {}, 0.5))
    yield changed(rome, "resources", lambda _: {"cpu": {"share": 5}})
    yield changed(rome, "pools", lambda _: ["p1", "p2"])


async def answers(cluster, written):
    """For each peer, each pool unscaled, offered and explained."""
    policy, monitor = read(Policy, written), monitor_of(*cluster[0])
    pools = PoolSet(monitor, max_staleness=1)
    scaler = Scaler(pools)
    pools.apply(policy)
    scaler.apply(policy)
    (counter := Waiting(monitor)).apply_pods([(None, unbound_pod(each)) for each in cluster[1]])
    async with running(counter.run()):
        await counter.settled()
    return {
        peer: ((await pools.read(peer)).pools, (await scaler.read(peer)).pools) for peer in PEERS
    }, Advisor(monitor, pools, scaler)


@pytest.mark.parametrize("seeds", [range(start, start + 15) for start in range(0, 60, 15)])
async def test_offers_are_sound_and_no_tighter_key_raises_one(seeds):
    for seed in seeds:
        cluster, policy = random_cluster(random := Random(seed)), random_policy(random)
        before, advisor = await answers(cluster, policy)
        unused = [Counter() for _ in policy["pools"]]
        for peer, (unscaled, offered) in before.items():
            explained = (await advisor.explain(peer, nodes=False)).pools
            for whole, part, lines, total in zip(unscaled, offered, explained, unused, strict=True):
                sums = {name: sum(line.amount.nanos for line in each) for name, each in lines.lines.items()}
                assert sums == {name: each.nanos for name, each in part.resources.items()}, seed
                assert min(sums.values()) >= 0, seed
                total += Counter(units_of(part.resources)) - Counter(units_of(whole.own))
        for whole, total in zip(before["rome"][0], unused, strict=True) if policy["divide"] else ():
            free = whole.stock.free if whole.stock else units_of(whole.resources)
            floors = len(PEERS) * whole.is_idle
            assert all(total[name] <= free.get(name, 0) + floors for name in NAMES), seed
        for tighter in tightenings(policy):
            after, _ = await answers(cluster, tighter)
            old, new = (
                [units_of(each.resources) for each in answer["rome"][1]] for answer in (before, after)
            )
            for name in NAMES:
                rises = [now.get(name, 0) - was.get(name, 0) for was, now in zip(old, new, strict=True)]
                # Under totalMax, what one pool loses may be offered in another.
                assert (sum if "totalMax" in policy["peers"][0] else max)(rises) <= 0, (seed, name, tighter)
