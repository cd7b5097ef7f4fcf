"""The image and the chart on a real kubelet, containerd, scheduler and controller manager. See `make e2e`."""

import json
import time
from pathlib import Path

import pytest

from e2e.support import IMAGE_VALUES, NODE, OUR_PODS, next_offer, reporting_lab, step, until
from lab.cgroups import folder_of, settings_under
from lab.cluster import Cluster
from lab.contained import NODE_NAME
from lab.helm import CHART, NAMESPACE
from lab.images import OUR_IMAGE, archive_of
from lab.lending import OPT_IN
from lab.liqo import create_slice, install_liqo_crds, slice_path
from lab.node import running_node
from lab.objects import pod
from lab.peering import NAMESPACES, Peering
from lab.server import Console
from resourcereader import Quantity
from resourcereader.model.resources import BATCH_CPU
from resourcereader_agent.host.procfs import Procfs
from resourcereader_clients import Client
from tests.support.helpers import Inbox, run_cli

CGROUPS = Path("/sys/fs/cgroup")

HEADROOM_PERCENT = 10
WORK = """
import os, signal
assert os.environ["MEMORY"] == str(256 << 20)
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
held = b'x' * (100 << 20)
while True: pass
"""
BUSY = """
import os, signal
for _ in range({cores}):
    if not os.fork():
        signal.alarm(15)
        while True: pass
os.wait()
"""
IDLE = "import time; time.sleep(3600)"


@pytest.fixture
def lab(tmp_path):
    with Cluster(tmp_path, for_pods=True) as cluster, running_node(cluster), reporting_lab(cluster) as made:
        yield made


def python(code):
    return ["python3", "-c", code]


def read(folder, file):
    return int((CGROUPS / file.partition(".")[0] / folder / file).read_text())


def millicores_used(folder):
    before = read(folder, "cpuacct.usage")
    time.sleep(3)
    return (read(folder, "cpuacct.usage") - before) // 3_000_000


def check_the_image_and_the_agents_reach(lab):
    server, agent = (lab.ours(each)[0]["metadata"]["name"] for each in ("server", "agent"))
    tools = "import os, shutil; print(os.getuid(), [*filter(shutil.which, 'pip pip3 gcc cc make'.split())])"
    assert lab.in_pod(server, tools, NAMESPACE).stdout == "65532 []\n"
    for name, path in ((server, "/tmp/x"), (agent, "/tmp/x"), (agent, "/host/var/lib/kubelet/x")):
        assert "Read-only file system" in lab.in_pod(name, f"open('{path}', 'w')", NAMESPACE).stderr
    reach = "import os; print(os.listdir('/host/var/lib/kubelet/pods'), open('/proc/self/status').read())"
    shown = lab.in_pod(agent, reach, NAMESPACE).stdout
    assert shown.startswith("[] ")
    assert "CapEff:\t0000000000000000" in shown
    listing = lab.kubectl("exec", "-n", NAMESPACE, server, "--", "resourcereader", "--help").stdout
    assert all(
        f"  {name} " in listing
        for name in ("agent", "serve", "slice-controller", "slo-controller", "webhook")
    )


def check_what_an_operator_sees(lab, rome):
    def ours(*words):
        return run_cli(*words, "--kubeconfig", lab.cluster.kubeconfig)

    status = json.loads(ours("status", "-o", "json").stdout)
    assert status["server"].startswith("resourcereader-server-"), status["notes"]
    assert [(each["id"], each["granted"]["cpu"], each["held"]["cpu"]) for each in status["peers"]] == [
        ("rome", "500m", "500m")
    ]
    assert [(each["borrowers"], each["agent"]["state"]) for each in status["nodes"]] == [(1, "Lending")]
    assert "pod default/owner was bound" in ours("history", "--cluster-id", "rome", "--limit", "5000").stdout
    with Console(lab.cluster.folder, "--kubeconfig", lab.cluster.kubeconfig) as console:
        console.wait_until_ready()
        assert "lent more" in console.send("/peer?id=rome").text
    with pytest.raises(RuntimeError, match="Pod Security is not enforced"):
        lab.helm("test", "resourcereader", "--logs")
    lab.kubectl("label", "namespace", rome.namespace, "pod-security.kubernetes.io/enforce=baseline")
    assert ours("doctor").stdout == "Nothing is wrong.\n"
    assert "Nothing is wrong." in lab.helm("test", "resourcereader", "--logs")
    lab.kubectl("delete", "pod", "-n", NAMESPACE, "resourcereader-doctor")
    step("status, history, the console, doctor and helm test work with the kubeconfig alone")


@pytest.mark.timeout(1500)
def test_the_whole_loop(lab):
    api = lab.api
    api.call("PATCH", NODE, {"metadata": {"labels": dict.fromkeys(OPT_IN, "false")}})
    untouched_node = lab.node_state()
    cores, memory = (int(Quantity.parse(untouched_node[2][name]).value) for name in ("cpu", "memory"))

    step(f"installing, with an image of {archive_of(OUR_IMAGE).stat().st_size >> 20} MiB")
    install_liqo_crds(api)
    pools = [{"name": "firm"}, {"name": "spare", "capacity": "idle"}]
    values = {"sliceController": {"enabled": True, "replicas": 1}, "policy": {"pools": pools}}
    # The control plane shares the node's cores, and a forecast would remember its bursts for the whole test.
    lab.helm.install(IMAGE_VALUES | values | {"agent": {"loanHorizon": ""}}, "--wait")
    until(lambda: api.send("GET", f"/apis/slo.koordinator.sh/v1alpha1/nodeslos/{NODE_NAME}").ok)
    check_the_image_and_the_agents_reach(lab)

    step("an owner reserves the node and idles")
    with Client(f"{lab.ours('server')[0]['status']['podIP']}:6001") as client:
        free = client.read("rome").pools[0].resources
        owner = lab.run("owner", {name: str(free[name]) for name in ("cpu", "memory")}, python(IDLE))
        assert lab.node_state() == untouched_node
        assert list(Path("/var/lib/resourcereader").iterdir()) == []
        untouched_files = settings_under([CGROUPS])

        step("the node opts in")
        threshold = Procfs(Path("/")).memory_bytes() * 100 // memory + HEADROOM_PERCENT
        limits = {"enable": True, "cpuSuppressPolicy": "cfsQuota", "memoryEvictThresholdPercent": threshold}
        config = {
            "resource-threshold-config": {"clusterStrategy": limits},
            "resource-qos-config": {"clusterStrategy": {"beClass": {"cpuQOS": {"enable": True}}}},
        }
        lab.helm.install({"sloController": {"config": config}}, "--reuse-values", "--wait")
        api.call("PATCH", NODE, {"metadata": {"labels": OPT_IN}})
        offers = Inbox(client.watch("rome"))
        idle_offer = next_offer(offers, lambda lent: lent >= 400 * cores)
        step(f"the peer is offered {idle_offer}m of idle CPU")

        plain = {"cpu": "500m", "memory": "256Mi"}
        create_slice(api, "idle", plain | {"pods": "5"}, annotations={"resourcereader.io/pool": "spare"})
        until(lambda: "resources" in api.call("GET", slice_path("idle"))["status"])

        rome = Peering(api)
        until(lambda: api.send("GET", f"{NAMESPACES}/{rome.namespace}/serviceaccounts/default").ok)
        told = {"name": "MEMORY", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}
        job = {"name": "app", "image": OUR_IMAGE, "command": python(WORK), "env": [told]}
        job["resources"] = {"requests": plain, "limits": plain}
        unmodified = pod("borrower", containers=[job], restartPolicy="Never")
        rome.offload(unmodified, rome.node_from_slice("idle"))
        path = f"{rome.pods}/borrower"
        borrower = until(lambda: (now := api.call("GET", path))["status"]["phase"] == "Running" and now)
        # So that its last status can be read.
        api.call("PATCH", path, {"metadata": {"finalizers": ["example.com/seen"]}})
        folders = [folder_of(borrower), folder_of(borrower, 0)]
        until(lambda: [read(each, "cpu.cfs_quota_us") for each in folders] == [50_000] * 2)
        assert [read(each, "memory.limit_in_bytes") for each in folders] == [256 << 20] * 2
        until(lambda: read(folders[0], "cpu.idle") == 1)
        used = millicores_used(folders[0])
        assert 350 < used < 550
        step(f"its pod is scheduled, gets its limits and uses {used}m")

        check_what_an_operator_sees(lab, rome)

        with lab.in_background("owner", BUSY.format(cores=cores * 2 // 3)):
            busy_offer = next_offer(offers, lambda lent: lent < idle_offer / 2)
            quota = until(lambda: (now := read("kubepods/besteffort", "cpu.cfs_quota_us")) < 30_000 and now)
            used = millicores_used(folders[0])
            assert used < 300
        step(f"a busy owner: {busy_offer}m are offered; a quota of {quota} holds the borrower to {used}m")
        next_offer(offers, lambda lent: lent >= 400 * cores)

        hoard = memory * (HEADROOM_PERCENT + 2) // 100
        with lab.in_background("owner", f"held = b'x' * {hoard}\n{IDLE}"):
            ended = until(lambda: (now := api.call("GET", path)["status"])["phase"] != "Running" and now)
            next_offer(offers, lambda lent: lent == 1)
    assert (ended["phase"], ended["containerStatuses"][0]["state"]["terminated"]["exitCode"]) == ("Failed", 0)
    assert ("DisruptionTarget", "True") in {(each["type"], each["status"]) for each in ended["conditions"]}
    api.call("PATCH", path, {"metadata": {"finalizers": None}})
    until(lambda: not api.send("GET", path).ok)
    events = lab.events("Evicted")
    assert [each["involvedObject"]["name"] for each in events] == ["borrower"]
    assert lab.pod("owner")["status"]["containerStatuses"] == owner["status"]["containerStatuses"]
    step(f"the borrower is evicted and the owner lives: {events[0]['message']}")

    assert BATCH_CPU in lab.node_state()[3]
    assert read("kubepods/besteffort", "cpu.cfs_quota_us") != -1
    assert not any(
        status["restartCount"]
        for each in api.call("GET", OUR_PODS)["items"]
        for status in each["status"]["containerStatuses"]
    )
    assert "Failed to update QoS cgroup" not in (lab.cluster.folder / "kubelet.log").read_text()
    lab.helm("upgrade", "resourcereader", CHART, "--reuse-values", "--set", "agent.standDown=true")
    assert lab.kubectl("-n", NAMESPACE, "rollout", "status", "daemonset/resourcereader-agent").returncode == 0
    lab.helm("uninstall", "resourcereader")
    assert lab.kubectl("delete", "nodeslos", "--all").returncode == 0
    until(lambda: not api.call("GET", OUR_PODS)["items"])
    api.call("PATCH", NODE, {"metadata": {"labels": dict.fromkeys(OPT_IN, "false")}})
    assert lab.node_state() == untouched_node
    # The kubelet weighs `burstable` by the pods in it, and ours have gone.
    now = settings_under([CGROUPS])
    changed = [path for path, text in untouched_files.items() if now.get(path, text) != text]
    assert set(changed) <= {str(CGROUPS / "cpu/kubepods/burstable/cpu.shares")}
    step("uninstalled, and the node is as it was")
