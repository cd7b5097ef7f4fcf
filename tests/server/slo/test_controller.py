"""The real controller against a real API server."""

import signal
import time
from base64 import b64encode

from lab.cluster import NODES
from lab.crds import DEFINITIONS, NODE_SLOS, install_node_slo_crd, remove_crd
from lab.objects import node
from lab.processes import wait_for
from lab.proxy import Proxy
from lab.writes import writes_to
from tests.support.helpers import one_message, run_cli
from tests.support.slo import CONFIG_MAP, LEASES, put_config, reaches, specs, warnings
from tests.support.slo_cases import (
    APPLICATIONS,
    BATCH,
    BURST,
    CASES,
    SYSTEM,
    THRESHOLD,
    B,
    S,
    T,
    layers,
    under,
)

PERCENT = f"{T}.cpuSuppressThresholdPercent"
LEASE = f"{LEASES}/resourcereader-slo-controller"
BANDWIDTH = "node.koordinator.sh/network-bandwidth"
HELD_BY_ANOTHER = {"holderIdentity": "another", "leaseDurationSeconds": 600}
TYPO = layers({"cpuSuppressThresholdPercent": 600})


def at_percent(percent):
    return {THRESHOLD: layers({"cpuSuppressThresholdPercent": percent})}


def label(api, name="a", **labels):
    api.call("PATCH", f"{NODES}/{name}", {"metadata": {"labels": labels}})


def stop(controller):
    controller.child.terminate()
    assert controller.child.wait(20) == 0


def leads(controller):
    return controller.metric("leader") == 1


def test_each_case_reaches_its_node_and_is_then_left_alone(api, start):
    controller = start()
    for number, (data, labels, wanted) in enumerate(CASES.values()):
        put_config(api, data)
        api.create(node(f"n{number}", labels=labels))
        reaches(api, wanted, f"n{number}")
    time.sleep(1)
    before = writes_to(api, "nodeslos", "configmaps", "events")
    label(api, "n0", unrelated="x")
    stop(controller)
    restarted = start()
    wait_for(lambda: leads(restarted))
    time.sleep(1)
    assert writes_to(api, "nodeslos", "configmaps", "events") == before


def test_the_config_map_from_absent_to_deleted(api, start):
    api.create(node())
    controller = start()
    reaches(api, {PERCENT: 65})
    put_config(api, at_percent(50) | {APPLICATIONS: '{"applications": [{"name": "x"}]}'})
    reaches(api, {PERCENT: 50, "hostApplications": [{"name": "x"}]})
    put_config(api, {BURST: layers({"policy": "auto"})})
    reaches(api, {PERCENT: 65, "hostApplications": None, f"{B}.policy": "auto"})

    api.call("DELETE", CONFIG_MAP)
    wait_for(lambda: "was deleted" in controller.output)
    api.create(node("b"))
    reaches(api, {f"{B}.policy": "auto"}, "b")
    stop(controller)
    start()
    reaches(api, {f"{B}.policy": "none"})


def test_a_key_that_was_saved_as_utf_16_reads_like_any_other(api, start):
    api.create(node())
    put_config(api, at_percent(50))
    start()
    reaches(api, {PERCENT: 50})
    saved = b64encode(at_percent(40)[THRESHOLD].encode("utf-16")).decode()
    api.call("PATCH", CONFIG_MAP, {"data": None, "binaryData": {THRESHOLD: saved}})
    reaches(api, {PERCENT: 40})


def test_nothing_is_written_until_the_config_map_can_be_read(api, cluster, tmp_path):
    api.create(node())
    verbs = {"nodes": ["list", "watch"], "nodeslos": ["*"], "leases": ["*"]}
    kubeconfig = cluster.write_kubeconfig(
        tmp_path / "config", user={"token": cluster.service_account(verbs)[1]}
    )
    assert "not allowed to list configmaps" in one_message(
        run_cli("slo-controller", "--kubeconfig", kubeconfig)
    )
    assert specs(api) == {}


def test_a_bad_key_keeps_its_last_good_value_even_across_a_restart(api, start):
    api.create(node())
    put_config(api, {THRESHOLD: BATCH})
    controller = start()
    reaches(api, {PERCENT: 60})
    put_config(api, {THRESHOLD: TYPO, BURST: layers({"policy": "auto", "polcy": 1})})
    reaches(api, {PERCENT: 60, f"{B}.policy": "auto"})
    wait_for(lambda: len(warnings(api)) == 2)
    ignored, refused = sorted(warnings(api))
    assert (
        f"SLOCfgUnmarshalFailed {THRESHOLD}: clusterStrategy.cpuSuppressThresholdPercent: is 600" in refused
    )
    assert "clusterStrategy.polcy: unknown field" in ignored
    assert controller.metric(f'slo_config_valid{{key="{THRESHOLD}"}}') == 0

    stop(controller)
    api.create(node("new", labels={"pool": "batch"}))
    start()
    reaches(api, {PERCENT: 75}, "new")
    reaches(api, {PERCENT: 60})


def test_a_first_start_on_a_typo_leaves_that_field_as_another_controller_wrote_it(api, start):
    api.create(node())
    theirs = {"apiVersion": "slo.koordinator.sh/v1alpha1", "kind": "NodeSLO", "metadata": {"name": "a"}}
    api.call("POST", NODE_SLOS, theirs | {"spec": {T: {"cpuSuppressThresholdPercent": 33}}})
    put_config(api, {THRESHOLD: "{", BURST: layers({"policy": "auto"})})
    start()
    reaches(api, {PERCENT: 33, f"{B}.policy": "auto"})


def test_a_node_from_creation_to_deletion(api, start):
    put_config(
        api, {THRESHOLD: BATCH, SYSTEM: layers({"totalNetworkBandwidth": "1G", "minFreeKbytesFactor": 9})}
    )
    controller = start()
    api.create(node("borrowed", labels={"liqo.io/type": "virtual-node"}), node(), node("b"), node("c"))
    reaches(api, {PERCENT: 60})
    label(api, pool="batch")
    reaches(api, {PERCENT: 75})

    for annotated, wanted in (("25G", "25G"), ("fast", "1G")):
        api.call("PATCH", f"{NODES}/a", {"metadata": {"annotations": {BANDWIDTH: annotated}}})
        reaches(api, under(S, totalNetworkBandwidth=wanted, minFreeKbytesFactor=9))
    assert BANDWIDTH in wait_for(lambda: warnings(api, "/api/v1/namespaces/default/events"))[0]

    api.call("DELETE", f"{NODES}/a")
    label(api, "c", **{"liqo.io/type": "virtual-node"})
    wait_for(lambda: set(specs(api)) == {"b"})
    stop(controller)
    api.call("DELETE", f"{NODES}/b")
    start()
    wait_for(lambda: specs(api) == {})


def test_edits_are_repaired_and_what_others_keep_there_survives(api, start, example_plugins):
    api.create(node(labels={"pool": "batch"}))
    controller = start(env=example_plugins)
    reaches(api, {"extensions.Object.logRotation.maxMiB": 100})
    edit = {
        T: {"cpuSuppressThresholdPercent": 1, "cpuSuppressMinPercent": 1},
        "extensions": {"Object": {"x": 1}},
    }
    api.call("PATCH", f"{NODE_SLOS}/a", {"metadata": {"labels": {"team": "x"}}, "spec": edit})
    put_config(api, {"log-rotation-config": '{"byPool": {"batch": 50}}'})
    extensions = {"extensions.Object": {"x": 1, "logRotation": {"maxMiB": 50}}}
    reaches(api, {PERCENT: 65, f"{T}.cpuSuppressMinPercent": None} | extensions)
    put_config(api, at_percent(40) | {"log-rotation-config": "{"})
    reaches(api, {PERCENT: 40} | extensions)
    assert controller.metric('slo_plugin_failures_total{plugin="log-rotation"}') == 1
    assert api.call("GET", f"{NODE_SLOS}/a")["metadata"]["labels"] == {"team": "x"}

    api.call("DELETE", f"{NODE_SLOS}/a")
    reaches(api, {PERCENT: 40})


def test_a_write_that_the_api_server_refuses_is_retried(api, start):
    def cap_percent(most):
        stored = api.call("GET", f"{DEFINITIONS}/nodeslos.slo.koordinator.sh")
        spec = stored["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        spec["properties"][T]["properties"]["cpuSuppressThresholdPercent"]["maximum"] = most
        api.call("PUT", f"{DEFINITIONS}/nodeslos.slo.koordinator.sh", stored)

    cap_percent(10)
    try:
        controller = start()
        api.create(node())
        wait_for(lambda: (controller.metric('queue_failures_total{queue="nodeslos"}') or 0) >= 2)
    finally:
        cap_percent(100)
    reaches(api, {PERCENT: 65})


def test_a_standby_takes_over_from_a_killed_leader_with_its_last_good_value(api, start):
    put_config(api, at_percent(50))
    leader = start("--lease-seconds", 3)
    wait_for(lambda: "resourcereader-slo-last-good" in api.send("GET", "/api/v1/configmaps").text)
    put_config(api, {THRESHOLD: TYPO})
    standby = start("--lease-seconds", 3)
    api.create(node())
    reaches(api, {PERCENT: 50})
    assert (leads(leader), leads(standby), standby.metric('slo_writes_total{verb="create"}')) == (
        True,
        False,
        0,
    )
    leader.kill()
    api.create(node("b"))
    reaches(api, {PERCENT: 50}, "b")
    assert leads(standby)


def test_a_standby_that_misses_a_good_version_takes_it_from_the_record(api, start):
    api.create(node())
    put_config(api, at_percent(50))
    api.call("POST", LEASES, {"metadata": {"name": "resourcereader-slo-controller"}, "spec": HELD_BY_ANOTHER})
    standby = start()
    record = {"format": "1", "source-uid": api.call("GET", CONFIG_MAP)["metadata"]["uid"]} | at_percent(40)
    body = {"metadata": {"name": "resourcereader-slo-last-good"}, "data": record}
    api.call("POST", "/api/v1/namespaces/default/configmaps", body)
    wait_for(lambda: standby.metric('informer_objects{resource="configmaps/last-good"}'))
    put_config(api, {THRESHOLD: TYPO})
    wait_for(lambda: "is 600" in standby.output)
    api.call("PATCH", LEASE, {"spec": {"holderIdentity": None}})
    reaches(api, {PERCENT: 40})


def test_a_standby_outlives_a_refusal_that_follows_an_outage(api, cluster, start, tmp_path):
    api.call("POST", LEASES, {"metadata": {"name": "resourcereader-slo-controller"}, "spec": HELD_BY_ANOTHER})
    reading = {kind: ["list", "watch"] for kind in ("nodes", "nodeslos", "configmaps", "leases")}
    with Proxy(api.port) as proxy:
        user = {"token": cluster.service_account(reading)[1]}
        standby = start(kubeconfig=cluster.write_kubeconfig(tmp_path / "config", user=user, port=proxy.port))
        proxy.cut()
        wait_for(lambda: standby.metric('informer_failures_total{resource="leases"}'))
        api.call("PATCH", LEASE, {"spec": {"holderIdentity": None}})
        wait_for(lambda: "not allowed to patch leases" in standby.output)
        assert standby.get("/healthz").ok


def test_a_namespace_that_cannot_hold_the_lease_is_an_error(api, cluster):
    result = run_cli("slo-controller", "--kubeconfig", cluster.kubeconfig, "--namespace", "nosuch")
    assert 'namespaces "nosuch" not found' in one_message(result)


def test_a_leader_whose_lease_is_taken_stops_writing(api, start):
    controller = start()
    wait_for(lambda: leads(controller))
    api.call("PATCH", LEASE, {"spec": HELD_BY_ANOTHER})
    wait_for(lambda: "lost the lease" in controller.output)
    api.create(node())
    time.sleep(1)
    assert specs(api) == {}
    api.call("PATCH", LEASE, {"spec": {"holderIdentity": None}})
    reaches(api, {PERCENT: 65})


def test_a_leader_that_was_frozen_writes_nothing_when_it_wakes(api, start):
    frozen = start("--lease-seconds", 3)
    wait_for(lambda: leads(frozen))
    frozen.child.send_signal(signal.SIGSTOP)
    api.create(node())
    start("--lease-seconds", 30)
    reaches(api, {PERCENT: 65})
    before = writes_to(api, "nodeslos")
    frozen.child.send_signal(signal.SIGCONT)
    wait_for(lambda: "lost the lease" in frozen.output)
    time.sleep(0.5)
    assert (writes_to(api, "nodeslos"), leads(frozen)) == (before, False)


def test_a_leader_that_is_cut_off_steps_down_and_comes_back(api, cluster, start, tmp_path):
    with Proxy(api.port) as proxy:
        kubeconfig = cluster.write_kubeconfig(tmp_path / "config", port=proxy.port)
        controller = start("--lease-seconds", 3, kubeconfig=kubeconfig)
        wait_for(lambda: leads(controller))
        proxy.refusing = True
        proxy.cut()
        wait_for(lambda: not leads(controller))
        api.create(node())
        proxy.refusing = False
        reaches(api, {PERCENT: 65})


def test_a_missing_crd_gives_a_message_that_says_how_to_install_it(api, cluster):
    remove_crd(api, "nodeslos.slo.koordinator.sh")
    try:
        result = run_cli("slo-controller", "--kubeconfig", cluster.kubeconfig)
    finally:
        install_node_slo_crd(api)
    assert "--print-crd | kubectl apply -f -" in one_message(result)
