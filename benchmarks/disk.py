"""An owner's read latency beside a borrower that saturates the disk. It needs fio, and a real disk."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks.protected_node import BE, CASES, agent_on
from benchmarks.report import Figure, note
from lab.cgroups import KubeletTree
from lab.cluster import Cluster, Object
from lab.crds import install_node_slo_crd, put_node_slo
from lab.lending import batch, create_pod, running_pod
from lab.objects import node
from lab.processes import Process

ROUNDS, READS_A_ROUND = 3, 2500
# A little over the tenth that the borrower must still get.
SHARE = 0.11
_OWNER = ("--bs=4k", "--iodepth=1", "--rate_process=poisson")
_BORROWER = ("--bs=128k", "--iodepth=32")


def run(folder: Path) -> Iterator[Figure]:
    device = folder.stat().st_dev
    disk = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve(strict=True).name
    with (data := folder / "data").open("wb") as stream:
        stream.writelines(os.urandom(1 << 20) for _ in range(1024))
        os.fsync(stream.fileno())
    return measure(folder, data, disk, owners_reads=500)


def measure(folder: Path, data: Path, disk: str, *, owners_reads: int) -> Iterator[Figure]:
    """`data` is a file on the disk, or the disk itself. The owner's reads are those of a second."""
    seconds, owners_load = READS_A_ROUND // owners_reads, (*_OWNER, f"--rate_iops={owners_reads}")
    with Cluster(folder) as cluster, KubeletTree(folder) as tree:
        install_node_slo_crd(cluster.api)
        cluster.api.create(node("a", {"cpu": "2", "memory": "1Ti"}))
        owner = create_pod(cluster, running_pod("owner", {"cpu": "1"}, limits=False))
        borrower = create_pod(cluster, running_pod("borrower", batch(1000), limits=False, labels=BE))
        tree.make(owner)
        with _fio(tree, borrower, data, _BORROWER, seconds) as alone:
            whole = _reads(alone)["bw_bytes"]
        note(f"{disk} reads {whole >> 20} MiB a second")
        blocks = [{"name": f"/dev/{disk}", "type": "device", "ioCfg": {"readBPS": int(whole * SHARE)}}]
        limited = {"blkioQOS": {"enable": True, "blocks": blocks}}
        p50s, p99s, shares = defaultdict(list), defaultdict(list), []
        with agent_on(cluster, tree, folder):
            for _, case in product(range(ROUNDS), CASES):
                put_node_slo(
                    cluster.api,
                    "a",
                    {"resourceQOSStrategy": {"beClass": limited}} if case == CASES[2] else {},
                )
                time.sleep(2.5)
                with cluster.frozen(), ExitStack() as stack:
                    if case != CASES[0]:
                        hog = stack.enter_context(_fio(tree, borrower, data, _BORROWER, seconds + 2))
                    reads = _reads(_fio(tree, owner, data, owners_load, seconds))
                    p99s[case].append(reads["lat_ns"]["percentile"]["99.000000"] / 1e6)
                    p50s[case].append(reads["lat_ns"]["percentile"]["50.000000"] / 1e6)
                    if case == CASES[2]:
                        shares.append(_reads(hog)["bw_bytes"] / whole)
    yield Figure("Owner's median read", ", ".join(f"{median(p50s[case]):.3f}" for case in CASES) + " ms")
    quiet, unprotected, protected = (median(p99s[case]) for case in CASES)
    times = f"{quiet:.2f}, {unprotected:.2f}, {protected:.2f} ms: {protected / quiet:.2f}x"
    yield Figure("Owner's read p99: alone, unprotected, limited", times, "1.5x", met=protected <= 1.5 * quiet)
    yield Figure("The borrower's share of the disk", f"{min(shares):.1%}", "10%", met=min(shares) >= 0.1)


def _fio(tree: KubeletTree, pod: Object, data: Path, load: tuple[str, ...], seconds: int) -> Process:
    words = ["fio", "--name=load", f"--filename={data}", "--rw=randread", "--direct=1", *load]
    # A read can also wait while it is submitted, which fio's default percentiles leave out.
    words += ["--lat_percentiles=1"]
    words += ["--ioengine=libaio", "--time_based", f"--runtime={seconds}", "--output-format=json", "--thread"]
    return tree.run(pod, script=f"print('loaded', flush=True)\nos.execvp('fio', {words})")


def _reads(fio: Process) -> Object:
    fio.child.wait(60)
    found: Object = json.loads(fio.output.removeprefix("loaded"))["jobs"][0]["read"]
    return found
