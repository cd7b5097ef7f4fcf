"""`fit` must count exactly the replicas that kube-scheduler places."""

import random

import pytest

from lab.cluster import PODS
from lab.objects import container, node, pod
from lab.processes import wait_for
from resourcereader_clients import Client
from tests.resourcereader.advice.test_fit import required_nodes
from tests.support.helpers import write_policy
from tests.support.offer_cases import GPU
from tests.support.scheduling import random_pod, verdict

SURPLUS = 3


def random_node(rng, number):
    resources = {
        "cpu": f"{rng.randint(8_000, 30_000)}m",
        "memory": f"{rng.randint(6_000, 40_000)}Mi",
        "pods": str(rng.randint(3, 14)),
        GPU: str(rng.randint(0, 9)),
    }
    labels = {"zone": rng.choice("xyz"), "generation": str(rng.randint(1, 5))} | rng.choice(
        [{}, {"disk": "ssd"}]
    )
    taint = {
        "key": "team",
        "value": rng.choice("ab"),
        "effect": rng.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"]),
    }
    return node(
        f"n{number}",
        resources,
        labels=labels,
        taints=[taint] if rng.random() < 0.4 else [],
        unschedulable=rng.random() < 0.1,
    )


def random_term(rng):
    def requirement(key, operator, *values):
        return {"key": key, "operator": operator, "values": list(values)}

    expressions = [
        requirement("zone", "In", *rng.sample("xyz", 2)),
        requirement("disk", "NotIn", "ssd"),
        requirement("disk", rng.choice(["Exists", "DoesNotExist"])),
        requirement("generation", rng.choice(["Gt", "Lt"]), "3"),
    ]
    by_name = {"matchFields": [requirement("metadata.name", rng.choice(["In", "NotIn"]), "n1")]}
    return rng.choice([{"matchExpressions": rng.sample(expressions, rng.randint(1, 2))}] * 4 + [by_name, {}])


def random_spec(rng):
    requests = {"cpu": f"{rng.randint(700, 4000)}m", "memory": f"{rng.randint(300, 5000)}Mi"} | rng.choice(
        [{}, {}, {GPU: "2"}]
    )
    spec = {
        "containers": [container("app", requests)],
        "init": [
            container(
                "init", {"cpu": f"{rng.randint(1, 4000)}m"}, **rng.choice([{}, {"restartPolicy": "Always"}])
            )
        ],
        "tolerations": rng.choice(
            [
                [],
                [{"key": "team", "operator": "Exists"}],
                [{"key": "team", "value": "a"}],
                [{"key": "team", "operator": "Exists", "effect": "NoSchedule"}],
            ]
        ),
    }
    if rng.random() < 0.3:
        spec["nodeSelector"] = {"disk": "ssd"}
    if rng.random() < 0.6:
        spec["affinity"] = required_nodes(*(random_term(rng) for _ in range(rng.randint(2, 3))))
    return spec


@pytest.mark.parametrize("seed", range(16))
def test_fit_equals_what_the_scheduler_places_in_each_pool(cluster, serve, tmp_path, seed):
    rng = random.Random(seed)
    nodes = [random_node(rng, number) for number in range(rng.randint(6, 9))]
    cluster.api.create(
        *nodes, *(random_pod(rng, f"p{number}", f"n{rng.randrange(len(nodes))}") for number in range(12))
    )
    spec = random_spec(rng)
    # The pools tolerate everything, so that the pod's own tolerations decide, as they do for the scheduler.
    tolerant = {"tolerations": [{"operator": "Exists"}]}
    pools = [
        {"name": "x", "nodeSelector": {"matchLabels": {"zone": "x"}}, **tolerant},
        {"name": "rest", **tolerant},
    ]
    server = serve(
        "--kubeconfig", cluster.kubeconfig, "--policy", write_policy(tmp_path / "p.json", pools=pools)
    )
    with Client(server.address) as client:
        fit = client.fit(pod(on=None, **spec))
    assert not fit.upper_bound

    cluster.api.create(
        *(
            pod(f"replica-{number}", on=None, labels={"replica": "1"}, **spec)
            for number in range(fit.replicas + SURPLUS)
        )
    )

    def decided():
        replicas = cluster.api.call("GET", f"{PODS}?labelSelector=replica")["items"]
        return all(map(verdict, replicas)) and replicas

    with cluster.start_scheduler():
        placed_on = [
            each["spec"]["nodeName"]
            for each in wait_for(decided, seconds=60, pause=0.2)
            if verdict(each) == "placed"
        ]
    zones = {each["metadata"]["name"]: each["metadata"]["labels"]["zone"] for each in nodes}
    in_x = sum(zones[name] == "x" for name in placed_on)
    assert [pool.replicas for pool in fit.pools] == [in_x, len(placed_on) - in_x]
