"""Clusters, and what the peer `rome` is offered in each. A node has 8 cores, 32Gi and 110 slots."""

from lab.objects import container, node, pod

BATCH_CPU = "kubernetes.io/batch-cpu"
BATCH_MEMORY = "kubernetes.io/batch-memory"
GPU = "nvidia.com/gpu"


def cpu(amount):
    return {"cpu": amount}


def sidecar(name, amount):
    return container(name, cpu(amount), restartPolicy="Always")


def resizing(*, running, granted, reason=None):
    status = {"name": "app", "resources": {"requests": cpu(running)}, "allocatedResources": cpu(granted)}
    conditions = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    return {"phase": "Running", "containerStatuses": [status], "conditions": conditions}


def tainted(name, effect):
    return node(name, taints=[{"key": "k", "effect": effect}])


CASES = {
    "running pod": ([node(), pod("p", cpu("1500m"), status={"phase": "Running"})], cpu("6500m")),
    "pods take slots": ([node(), pod("p"), pod("q")], {"pods": "108"}),
    "bound pod still starting": ([node(), pod("p", cpu("3"), status={"phase": "Pending"})], cpu("5")),
    "finished and unbound pods": (
        [
            node(),
            pod("p", cpu("3"), status={"phase": "Succeeded"}),
            pod("q", cpu("2"), status={"phase": "Failed"}),
            pod("r", cpu("100"), on=None),
        ],
        {"cpu": "8", "pods": "110"},
    ),
    "init container larger than the app": (
        [node(), pod("p", cpu("1"), init=[container("i", cpu("3"))])],
        cpu("5"),
    ),
    "sidecar and overhead": (
        [
            node(),
            pod("p", cpu("1"), init=[sidecar("s", "500m")], overhead=cpu("250m"), runtimeClassName="boxed"),
        ],
        cpu("6250m"),
    ),
    "init container runs beside earlier sidecars only": (
        [node(), pod("p", cpu("1"), init=[sidecar("s", "1"), container("i", cpu("4")), sidecar("t", "2")])],
        cpu("3"),
    ),
    "pod-level request replaces the containers'": (
        [node(), pod("p", {"cpu": "1", "memory": "1Gi"}, resources={"requests": cpu("3")})],
        {"cpu": "5", "memory": "31Gi"},
    ),
    "pod-level limit stands in only where no container asks": (
        [node(), pod("p", cpu("1"), resources={"limits": {"cpu": "3", "memory": "2Gi"}})],
        {"cpu": "7", "memory": "30Gi"},
    ),
    "limit stands in for a missing request": (
        [node(), pod(containers=[{"name": "app", "image": "app", "resources": {"limits": cpu("2")}}])],
        cpu("6"),
    ),
    "fractions of a byte are summed, then rounded up": (
        [
            node("a", {"memory": "100"}),
            pod(containers=[container(name, {"memory": "400m"}) for name in "xyz"]),
        ],
        {"memory": "98"},
    ),
    "resize up holds the new size": (
        [node(), pod("p", cpu("3"), status=resizing(running="1", granted="1", reason="Deferred"))],
        cpu("5"),
    ),
    "resize down holds the old size": (
        [node(), pod("p", cpu("1"), status=resizing(running="3", granted="1"))],
        cpu("5"),
    ),
    "resize holds what was granted": (
        [node(), pod("p", cpu("1"), status=resizing(running="1", granted="3"))],
        cpu("5"),
    ),
    "infeasible resize holds the old size": (
        [node(), pod("p", cpu("30"), status=resizing(running="1", granted="1", reason="Infeasible"))],
        cpu("7"),
    ),
    "cordoned node": ([node(), node("b", unschedulable=True)], cpu("8")),
    "pod on a node that is not ready": (
        [node(), node("b", ready="False"), pod("p", cpu("6"), on="b")],
        cpu("8"),
    ),
    "node whose readiness is unknown": ([node(), node("b", ready="Unknown")], cpu("8")),
    "taints": (
        [tainted("a", "NoSchedule"), tainted("b", "NoExecute"), tainted("c", "PreferNoSchedule")],
        cpu("8"),
    ),
    "node with no slot left": ([node(), node("b", {"pods": "1"}), pod(on="b")], {"cpu": "8", "pods": "110"}),
    "overcommitted node takes nothing from others": (
        [node(), node("b"), pod("p", cpu("20"), on="b")],
        {"cpu": "8", "memory": "64Gi"},
    ),
    "pod on a node that does not exist": ([node(), pod("p", cpu("2"), on="gone", origin="rome")], cpu("8")),
    "own pods are added back": (
        [node(), pod("p", cpu("2"), origin="rome"), pod("q", cpu("1"), origin="oslo")],
        {"cpu": "7", "pods": "109"},
    ),
    "either origin label counts, and both count once": (
        [
            node(),
            pod("p", cpu("2"), labels={"offloading.liqo.io/origin": "rome"}),
            pod("q", cpu("1"), labels={"offloading.liqo.io/origin": "rome"}, origin="rome"),
        ],
        cpu("8"),
    ),
    "own pods count on an unusable node": (
        [node(unschedulable=True), pod("p", cpu("2"), origin="rome")],
        {"cpu": "2", "pods": "1", "memory": "0"},
    ),
    "full cluster still covers own pods": (
        [node(), pod("p", cpu("6")), pod("q", cpu("2"), origin="rome")],
        cpu("2"),
    ),
    "virtual node, and a pod that only claims to be on one": (
        [
            node(),
            node("v", cpu("64") | {GPU: "1"}, labels={"liqo.io/type": "virtual-node"}),
            pod("p", cpu("4"), on="v", labels={"liqo.io/shadowPod": "true"}),
            pod("q", cpu("1"), labels={"liqo.io/shadowPod": "true"}),
            pod("r", cpu("1"), on="v", origin="rome"),
        ],
        {"cpu": "7", GPU: None},
    ),
    "lost GPU leaves the rest": (
        [node("a", {GPU: "0"}), pod("p", cpu("1") | {GPU: "1"})],
        {"cpu": "7", GPU: "0"},
    ),
    "resource of an unusable node is named": ([node(), node("b", {GPU: "4"}, ready="False")], {GPU: "0"}),
    "no nodes": ([], {"cpu": "0", "memory": "0", "pods": "0"}),
    "batch counts only beyond what is free": (
        [node("a", {BATCH_CPU: "5000", BATCH_MEMORY: "10Gi"}), pod("p", {"cpu": "6", "memory": "8Gi"})],
        {"cpu": "2", BATCH_CPU: "3k", BATCH_MEMORY: "0"},
    ),
    "batch is lowered by its borrowers": (
        [
            node("a", {BATCH_CPU: "5000"}),
            pod("p", cpu("6")),
            pod("q", {BATCH_CPU: "500"}),
            pod("r", {BATCH_CPU: "700"}, origin="rome"),
        ],
        {BATCH_CPU: "2500"},
    ),
    "own batch counts only up to each node's figure": (
        [
            node("a", {BATCH_CPU: "1000"}),
            node("b"),
            pod("p", cpu("8")),
            pod("q", {BATCH_CPU: "3000"}, origin="rome"),
            pod("r", {BATCH_CPU: "9"}, on="b", origin="rome"),
        ],
        {BATCH_CPU: "1k"},
    ),
    "absurd request holds all there is": ([node(), node("b"), pod("p", cpu("1e2001"))], cpu("8")),
}
