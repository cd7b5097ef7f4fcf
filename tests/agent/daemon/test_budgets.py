"""Disruption budgets on a real API server, on a node that is always short of memory."""

from lab.cluster import PODS
from lab.lending import borrower, create_pod, forbid_eviction, lending_node
from lab.processes import wait_for
from tests.support.agent import EVENTS, terminating


def test_neither_one_budget_nor_two_nor_a_long_grace_period_keeps_a_borrower(cluster, start_agent, tree):
    for name in ("guarded", "twice", "slow"):
        tree.run(create_pod(cluster, borrower(name, terminationGracePeriodSeconds=3600)), mib=30)
    for name, app in (("one", "guarded"), ("two", "twice"), ("three", "twice")):
        forbid_eviction(cluster, name, app=app)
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
