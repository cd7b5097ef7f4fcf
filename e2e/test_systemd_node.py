"""The image and the chart on cgroup v2 with systemd, in a virtual machine. See `make e2e`."""

import json
import time
from contextlib import closing

import pytest

from e2e.cgroup_watch import CgroupWatch
from e2e.support import IMAGE_VALUES, NODE, reporting_lab, step, until
from lab.cluster import PODS, Cluster
from lab.guest_node import running_guest_node
from lab.helm import NAMESPACE
from lab.lending import OPT_IN, batch
from lab.processes import wait_for
from resourcereader import Quantity
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY

pytestmark = pytest.mark.timeout(1200)

KUBEPODS = "/sys/fs/cgroup/kubepods.slice"
BEST_EFFORT = f"{KUBEPODS}/kubepods-besteffort.slice"
SLEEP = ["sleep", "3600"]
SPIN = "while :; do :; done"
LONGEST_LAPSE_SECONDS = 2
EVICT_AT_PERCENT = 70
# Emulation keeps the guest's CPU busy, which must not starve or evict a borrower, nor hold back a burst.
SLO = {
    "cpu-burst-config": {"clusterStrategy": {"sharePoolThresholdPercent": 100}},
    "resource-threshold-config": {
        "clusterStrategy": {
            "enable": True,
            "cpuSuppressPolicy": "cfsQuota",
            "cpuSuppressThresholdPercent": 100,
            "cpuSuppressMinPercent": 50,
            "memoryEvictThresholdPercent": EVICT_AT_PERCENT,
        }
    },
    "resource-qos-config": {"clusterStrategy": {"beClass": {"cpuQOS": {"enable": True}}}},
}
VALUES = IMAGE_VALUES | {
    "server": {"replicas": 1},
    "sloController": {"replicas": 1, "config": SLO},
    "agent": {
        # Each test would otherwise lend less for the peaks of those before it.
        "loanHorizon": "",
        "extraArgs": ["--cpu-pressure-seconds=3600"],
        "config": {"globalConfig": {"evictingConfig": {"evictingCPUHighWatermark": 100}}},
    },
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("guest"), for_pods=True) as cluster:
        step("booting")
        with running_guest_node(cluster) as guest, reporting_lab(cluster) as made:
            step("installing")
            made.guest = guest
            made.helm.install(VALUES, "--wait", "--timeout=9m")
            made.api.call("PATCH", NODE, {"metadata": {"labels": OPT_IN}})
            yield made


@pytest.fixture
def lab(installed):
    """Lending, with no pod but our own."""
    until(lambda: lent(installed, BATCH_MEMORY) > 512 << 20 and lent(installed, BATCH_CPU) >= 100, 300)
    yield installed
    installed.api.call("DELETE", PODS)
    until(lambda: not installed.api.call("GET", PODS)["items"])


def lent(lab, resource):
    return int(Quantity.parse(lab.node_state()[3].get(resource, "0")).value)


def slice_of(pod):
    qos, uid = pod["status"]["qosClass"].lower(), pod["metadata"]["uid"].replace("-", "_")
    return f"{KUBEPODS}/kubepods-{qos}.slice/kubepods-{qos}-pod{uid}.slice"


def scope_of(pod):
    identifier = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
    return f"{slice_of(pod)}/cri-containerd-{identifier}.scope"


def first_word(lab, file):
    return lab.guest.run(f"cat {file}").split()[0]


def counter(lab, file, key):
    words = lab.guest.run(f"cat {file}").split()
    return int(words[words.index(key) + 1])


def on_signal(script):
    """A command that waits for `signal` before it runs the script."""
    return ["sh", "-c", 'trap "$0" USR1; mkfifo /tmp/never; read _ <> /tmp/never; sleep 3600', script]


def signal(lab, pod):
    lab.guest.run(f"kill -USR1 $(cat {scope_of(pod)}/cgroup.procs)")


def holding(size):
    return f"dd if=/dev/zero bs={size} count=1 iflag=fullblock | sleep 3600"


def memory(lab):
    """The node's capacity, and what is in use."""
    total, available = (
        counter(lab, "/proc/meminfo", f"{key}:") << 10 for key in ("MemTotal", "MemAvailable")
    )
    return total, total - available


def is_untouched(lab, pod):
    now = lab.pod(pod["metadata"]["name"])["status"]
    return (now["phase"], now["containerStatuses"]) == ("Running", pod["status"]["containerStatuses"])


def in_agent(lab, *command):
    return lab.kubectl(
        "exec", "-n", NAMESPACE, "-c", "agent", "daemonset/resourcereader-agent", "--", *command
    )


def agent_check(lab):
    flags = ("--host-root=/host", "--state-dir=/state", "-o", "json")
    return json.loads(in_agent(lab, "resourcereader", "agent-check", *flags).stdout)


def test_the_agent_knows_the_node_and_cannot_read_the_kubelets_secrets(lab):
    found = agent_check(lab)
    assert (found["cgroups"], found["driver"], found["runtime"]) == ("v2", "systemd", "containerd")
    supported = {each["name"] for each in found["features"] if each["supported"]}
    assert {"lending and eviction", "batch limits", "CPU priority", "memory QoS"} <= supported
    lab.guest.write("/var/lib/kubelet/pki/key", "secret")
    shown = in_agent(lab, "find", "/host/var/lib/kubelet", "-type", "f").stdout
    assert "cpu_manager_state" in shown
    assert "/pki/" not in shown
    assert "/pods/" not in shown


@pytest.mark.parametrize("runtime", ["runc", "crun"])
def test_a_borrowers_limits_are_never_off_for_long(lab, runtime):
    gate = [{"name": "until-watched"}]
    job = lab.create("job", batch(100, 64), SLEEP, runtimeClassName=runtime, schedulingGates=gate)
    limits = {
        f"{slice_of(job)}/memory.max": str(64 << 20).__eq__,
        # An emulated owner may stall, and the agent then squeezes the borrower to less.
        f"{slice_of(job)}/cpu.max": lambda quota: quota.isdecimal() and int(quota) <= 10_000,
        f"{slice_of(job)}/cpu.idle": "1".__eq__,
        f"{BEST_EFFORT}/cpu.max": "max".__ne__,
    }
    with closing(CgroupWatch(lab.guest, [*limits, f"{BEST_EFFORT}/cpu.idle"])) as watch:
        lab.api.call("PATCH", f"{PODS}/job", {"spec": {"schedulingGates": None}})
        job = lab.running("job")
        until(lambda: first_word(lab, f"{scope_of(job)}/memory.max") == str(64 << 20))
        # Longer than the kubelet's period.
        time.sleep(65)
        before = {file: len(watch.lapses(file, is_limit)) for file, is_limit in limits.items()}
        lab.guest.run("systemctl daemon-reload")
        time.sleep(5)
        lapses = {file: watch.lapses(file, is_limit) for file, is_limit in limits.items()}
        idle_group = watch.lapses(f"{BEST_EFFORT}/cpu.idle", "1".__eq__)[1:]
    for file, seconds in lapses.items():
        step(
            f"{file.removeprefix(KUBEPODS)} was off for {seconds} s, {before[file]} of them before the reload"
        )
    step(f"besteffort was not idle for {idle_group} s")
    assert max(map(max, (*lapses.values(), idle_group))) <= LONGEST_LAPSE_SECONDS
    assert first_word(lab, f"{scope_of(job)}/memory.max") == str(64 << 20)
    assert "Failed to update QoS cgroup" not in lab.guest.run("journalctl --unit=kubelet")


def test_a_small_owner_keeps_the_cpu_from_a_borrower(lab):
    owner = lab.run("owner", {"cpu": "100m"}, on_signal(SPIN))
    job = lab.run("job", {BATCH_MEMORY: "64Mi"}, on_signal(SPIN))
    until(lambda: first_word(lab, f"{BEST_EFFORT}/cpu.idle") == "1")
    for pod in (job, owner):
        signal(lab, pod)

    def used():
        return [counter(lab, f"{slice_of(pod)}/cpu.stat", "usage_usec") for pod in (owner, job)]

    time.sleep(5)
    before = used()
    time.sleep(20)
    of_owner, of_job = (now - then for now, then in zip(used(), before, strict=True))
    weights = [int(first_word(lab, f"{KUBEPODS}/kubepods-burstable.slice/cpu.weight")), 1]
    step(f"the borrower got {of_job / of_owner:.1%} of the owner's time; the kubelet's weights are {weights}")
    assert 0 < of_job / of_owner < weights[1] / weights[0]


def test_under_crun_a_throttled_owner_gets_more_cpu(lab):
    burst = {"policy": "auto", "cfsQuotaBurstPercent": 300}
    resources = {"resources": {"limits": {"cpu": "50m"}}, "name": "app"}
    web = lab.run("web", {}, ["sh", "-c", SPIN], runtimeClassName="crun", containers=[resources])
    inner = f"{scope_of(web)}/container"
    assert first_word(lab, f"{inner}/cpu.max") == "5000"
    annotations = {"koordinator.sh/cpuBurst": json.dumps(burst)}
    lab.api.call("PATCH", f"{PODS}/web", {"metadata": {"annotations": annotations}})
    # Seldom, since looking keeps an emulated CPU busy, and only an idle node raises a quota.
    wait_for(lambda: int(first_word(lab, f"{inner}/cpu.max")) > 5000, seconds=120, pause=10)
    assert first_word(lab, f"{inner}/cpu.max.burst") == "5000"


def test_a_kubelet_restart_spares_a_borrower_and_a_spike_evicts_it(lab):
    requested = lent(lab, BATCH_MEMORY) * 3 // 4 >> 20
    job = lab.run("job", batch(100, requested), ["sh", "-c", holding("200M")], origin="rome")
    until(lambda: counter(lab, f"{slice_of(job)}/memory.stat", "anon") > 200 << 20)
    total, used = memory(lab)
    owner = lab.run("owner", {"cpu": "10m"}, ["sh", "-c", holding(total * 62 // 100 - used)])
    until(lambda: lent(lab, BATCH_MEMORY) == requested << 20)
    until(lambda: memory(lab)[1] > total * 60 // 100)
    step(f"the loan is under the {requested} MiB that the borrower requests; restarting the kubelet")

    lab.guest.run("systemctl restart kubelet")
    # The kubelet admits the pods that it finds before it starts a new one.
    lab.run("later", {"cpu": "10m"}, SLEEP)
    until(lambda: is_untouched(lab, job))

    lab.run(
        "spike", {"cpu": "10m"}, ["sh", "-c", holding(total * (EVICT_AT_PERCENT + 2) // 100 - memory(lab)[1])]
    )
    until(lambda: not lab.has_pod("job"))
    evictions = lab.events("Evicted")
    assert [each["involvedObject"]["uid"] for each in evictions] == [job["metadata"]["uid"]]
    assert is_untouched(lab, owner)
    step(evictions[0]["message"])


def test_nothing_is_lent_while_a_borrower_runs_outside_its_cgroup(lab):
    lab.run("outside", batch(100, 64), SLEEP, runtimeClassName="wrong-driver")
    until(lambda: any("same cgroup driver" in each["message"] for each in lab.events("LendingStopped")))
    until(lambda: lent(lab, BATCH_MEMORY) <= 64 << 20)


def test_with_the_agent_dead_the_kernel_ends_a_borrower_that_never_stops_allocating(lab):
    owner = lab.run("owner", {"cpu": "10m"}, ["sh", "-c", holding("200M")])
    marked = {"koordinator.sh/qosClass": "BE"}
    job = lab.run("job", {}, on_signal("tail /dev/zero"), labels=marked, restartPolicy="Never")
    ceiling = until(lambda: (limit := first_word(lab, f"{slice_of(job)}/memory.max")) != "max" and int(limit))
    agent = scope_of(lab.ours("agent")[0])
    # Or it would start the agent again.
    lab.guest.run(f"systemctl stop kubelet; echo 1 > {agent}/cgroup.kill")
    until(lambda: lab.guest.run(f"test -d {agent} || echo gone"))
    signal(lab, job)
    until(lambda: counter(lab, f"{slice_of(job)}/memory.events", "oom_kill"), 600)
    assert counter(lab, f"{slice_of(job)}/memory.events.local", "oom")
    assert not counter(lab, f"{slice_of(owner)}/memory.events", "oom_kill")
    lab.guest.run("systemctl start kubelet")
    until(lambda: lab.pod("job")["status"]["phase"] == "Failed")
    until(lambda: is_untouched(lab, owner))
    step(f"the kernel ended the borrower at {ceiling >> 20} MiB, and the owner runs on")
