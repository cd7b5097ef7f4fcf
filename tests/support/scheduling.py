"""Generated pods, and the real scheduler's verdicts."""

from lab.cluster import PODS
from lab.objects import container, pod
from lab.oracle import verdict
from lab.processes import wait_for
from tests.support.offer_cases import GPU, resizing


def random_requests(rng):
    choices = {
        "cpu": rng.choice([f"{rng.randint(1, 1500)}m", "1", "0.0005"]),
        "memory": rng.choice([f"{rng.randint(1, 900)}Mi", "1G", "1.1Ki", "100m"]),
        GPU: "1",
    }
    return {name: amount for name, amount in choices.items() if rng.random() < (0.2 if name == GPU else 0.8)}


def random_pod(rng, name, on):
    """Mixes every feature that bears on the effective request."""
    containers = [container(f"c{n}" if n else "app", random_requests(rng)) for n in range(rng.randint(1, 3))]
    init = [
        container(f"i{n}", random_requests(rng), **rng.choice([{}, {"restartPolicy": "Always"}]))
        for n in range(rng.randint(0, 3))
    ]
    spec, status = (
        {},
        {"phase": rng.choice(["Running", "Running", "Running", "Pending", "Succeeded", "Failed"])},
    )
    if rng.random() < 0.25:
        spec["resources"] = {"requests": {"cpu": f"{rng.randint(9000, 9500)}m"}}
    if rng.random() < 0.4:
        sizes = {"running": f"{rng.randint(1, 2000)}m", "granted": f"{rng.randint(1, 2000)}m"}
        status = resizing(**sizes, reason=rng.choice([None, "Deferred", "Infeasible"]))
    if rng.random() < 0.3:
        spec["runtimeClassName"] = "boxed"
    return pod(name, on=on, containers=containers, init=init, status=status, **spec)


def is_placed(cluster, candidate):
    cluster.api.create(candidate)
    path = f"{PODS}/{candidate['metadata']['name']}"
    return wait_for(lambda: verdict(cluster.api.call("GET", path))) == "placed"
