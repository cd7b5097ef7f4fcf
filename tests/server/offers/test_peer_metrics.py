import json
import re
import subprocess
from pathlib import Path

from lab.lending import batch
from lab.objects import node, pod
from lab.processes import wait_for
from resourcereader.model.reports import OPT_IN_LABEL
from resourcereader_server.offers import peer_metrics
from resourcereader_server.offers.meter import Meter
from tests.support.helpers import Peer, monitor_of, record, write_policy, write_snapshot

POOLS = [{"name": "firm"}, {"name": "spare", "capacity": "idle"}]


def test_a_listed_peer_that_never_called_has_current_figures_and_a_caller_adds_none(serve, tmp_path):
    pods = (pod("sure", {"cpu": "2"}, origin="rome"), pod("lent", batch(1500), origin="rome"))
    snapshot = write_snapshot(tmp_path / "cluster.json", node(), *pods)
    peers = [{"id": "rome"}, {"id": "oslo", "share": 50}]
    policy = write_policy(tmp_path / "policy.json", unknownPeers="deny", pools=POOLS, peers=peers)
    server = serve("--snapshot", snapshot, "--policy", policy)
    Peer(server.address).read("stranger")

    def cpu(metric, peer, pool):
        return server.metric(f'peer_{metric}{{peer="{peer}",pool="{pool}",resource="cpu"}}')

    assert (
        cpu("offer", "oslo", "firm"),
        cpu("held", "oslo", "firm"),
        cpu("held_seconds_total", "oslo", "firm"),
    ) == (3, 0, 0)
    # The borrower counts in full, though its node lends nothing any more.
    assert (cpu("held", "rome", "firm"), cpu("held", "rome", "spare")) == (2, 1.5)
    assert 0 < cpu("held_seconds_total", "rome", "spare") < cpu("held_seconds_total", "rome", "spare")
    assert server.metric('pool_info{capacity="idle",pool="spare"}') == 1
    assert "stranger" not in server.get("/metrics").text
    write_snapshot(snapshot, node())
    wait_for(lambda: cpu("offer", "oslo", "firm") == 4)
    assert cpu("held_seconds_total", "rome", "firm") == cpu("held_seconds_total", "rome", "firm") > 0


def test_past_the_limit_peers_with_pods_come_first(serve, tmp_path):
    pools = [{"name": f"p{number}", "fixed": {"cpu": "1", "memory": "1Gi"}} for number in range(20)]
    peers = [{"id": f"peer-{number}"} for number in range(600)]
    policy = write_policy(tmp_path / "policy.json", pools=[{"name": "own"}, *pools], peers=peers)
    snapshot = write_snapshot(tmp_path / "cluster.json", node(), pod(requests={"cpu": "1"}, origin="zurich"))
    text = serve("--snapshot", snapshot, "--policy", policy).get("/metrics").text
    assert text.count("\nresourcereader_peer_offer{") == peer_metrics.MAX_SERIES
    assert 'peer_held{peer="zurich",pool="own",resource="cpu"} 1.0' in text
    assert "\nresourcereader_peers_left_out 135.0" in text


def test_an_agent_that_never_started_is_silent(serve, tmp_path):
    nodes = (
        node(labels={OPT_IN_LABEL: "true"}),
        node("down", ready="False", labels={OPT_IN_LABEL: "true"}),
        node("c"),
    )
    assert (
        serve("--snapshot", write_snapshot(tmp_path / "c.json", *nodes)).metric('agents{state="silent"}') == 1
    )


def test_a_pod_that_comes_and_goes_between_two_scrapes_is_billed():
    now, monitor, job = [0], monitor_of(node()), record(pod(requests={"cpu": "2"}, origin="rome"))
    meter = Meter(monitor, lambda: now[0])
    for now[0], change in ((10, (None, job)), (17, (job, None)), (40, (None, job)), (43, (job, None))):
        monitor.apply_pods([change])
    now[0] = 100
    assert set(meter.readings()) == {("rome", ("", "cpu"), 20_000), ("rome", ("", "pods"), 10)}


def test_the_docs_query_bills_once_with_two_replicas_and_a_restart(programs, tmp_path):
    page = (Path(__file__).parents[3] / "docs/billing.md").read_text()
    query = re.findall(r"```promql\n(.*?)```", page, re.DOTALL)[0]

    def held(instance, pool, values, resource="cpu", peer="rome"):
        labels = f'instance="{instance}", peer="{peer}", pool="{pool}", resource="{resource}"'
        return {"series": f"resourcereader_peer_held_seconds_total{{{labels}}}", "values": values}

    # For ten hours: 2 cores firm, and 1 of a loan in each of its two forms. The replica `a` gives way to `c`.
    series = [
        held("a", "firm", "0+120x300 stale"),
        held("b", "firm", "0+120x600 72000x100"),
        held("c", "firm", "_x305 0+120x295 35400x100"),
        held("b", "spare", "0+60x600 36000x100"),
        held("b", "firm", "0+60x600 36000x100", "kubernetes.io/batch-cpu"),
        # A first job that ends before it is scraped, and a second between two windows.
        held("b", "firm", "_x102 3600x98 7200x499", peer="oslo"),
        *(
            {
                "series": f'resourcereader_pool_info{{instance="{each}", pool="{pool}", capacity="{kind}"}}',
                "values": "1x700",
            }
            for each in "bc"
            for pool, kind in (("firm", "firm"), ("spare", "idle"))
        ),
    ]
    wanted = [{"labels": f'{{peer="rome", capacity="{kind}"}}', "value": 20} for kind in ("firm", "idle")]
    wanted.append({"labels": '{peer="oslo", capacity="firm"}', "value": 2})
    check = {"expr": f"round({query}, 0.5)", "eval_time": "690m", "exp_samples": wanted}
    tests = {"tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [check]}]}
    (tmp_path / "test.yaml").write_text(json.dumps(tests))
    result = subprocess.run(
        [programs("promtool"), "test", "rules", tmp_path / "test.yaml"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
