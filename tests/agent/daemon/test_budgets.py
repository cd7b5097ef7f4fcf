"""Disruption budgets on a real API server, on a node that is always short of memory."""

from lab.cluster import PODS
from lab.lending import borrower, create_pod, lending_node
from lab.processes import wait_for
from tests.support.agent import EVENTS, terminating

BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


def guard(cluster, name, app):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
    cluster.api.call("POST", BUDGETS, {"metadata": {"name": name}, "spec": spec})
    status = {
        "observedGeneration": 1,
        "disruptionsAllowed": 0,
        "currentHealthy": 1,
        "desiredHealthy": 1,
        "expectedPods": 1,
    }
    cluster.api.call("PATCH", f"{BUDGETS}/{name}/status", {"status": status})


def test_neither_one_budget_nor_two_nor_a_long_grace_period_keeps_a_borrower(cluster, start_agent, tree):
    for name in ("guarded", "twice", "slow"):
        tree.run(create_pod(cluster, borrower(name, terminationGracePeriodSeconds=3600)), mib=30)
    for name, app in (("one", "guarded"), ("two", "twice"), ("three", "twice")):
        guard(cluster, name, app)
    cluster.api.call("DELETE", f"{PODS}/slow")
    cluster.api.create(lending_node("64", "100Mi"))
    agent = start_agent(tree.host_root)

    def failures():
        items = cluster.api.call("GET", f"{EVENTS}?fieldSelector=involvedObject.name=guarded")["items"]
        return [each["count"] for each in items if each["reason"] == "EvictionFailed"]

    wait_for(failures)
    assert "guarded" not in terminating(cluster)
    wait_for(
        lambda: [grace <= 15 for grace in terminating(cluster).values()] == [True] * 3, seconds=60, pause=0.5
    )
    assert failures() == [2]
    assert agent.metric('agent_evictions_total{outcome="deleted"}') == 2
