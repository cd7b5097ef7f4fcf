"""The tutorial's commands, as they are written, on a real kubelet."""

import re
import subprocess

import pytest

from e2e.support import NODE, reporting_lab, step
from lab.cluster import Cluster
from lab.helm import CHART
from lab.node import running_node
from lab.playground import tutorial_environment

PAGE = (CHART.parent / "docs/tutorial.md").read_text().partition("\n## 1.")[2]
# Each block of commands, and the block of output that follows it, if there is one.
STEPS = re.findall(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", PAGE, re.DOTALL)


def pattern_of(line):
    """Figures, the lab node's name and the width of columns may differ, and `...` is anything."""
    words = (re.sub(r"\d+(\\\.\d+)?", r"[\\d.]+", re.escape(word)) for word in line.split())
    return r"\s+".join(words).replace(r"\.\.\.", ".*")


@pytest.mark.timeout(1200)
def test_the_tutorial_works_as_written(tmp_path):
    (work := tmp_path / "clone").mkdir()
    for name in ("deploy", "examples"):
        (work / name).symlink_to(CHART.parent / name)
    with Cluster(tmp_path, for_pods=True) as cluster, running_node(cluster), reporting_lab(cluster):
        before = cluster.api.call("GET", NODE)
        for commands, shown in STEPS:
            step(commands.partition("\n")[0])
            done = subprocess.run(
                ["bash", "-ec", commands],
                cwd=work,
                env=tutorial_environment(cluster),
                capture_output=True,
                text=True,
            )
            print(done.stdout, done.stderr)
            assert done.returncode == 0
            assert [line for line in shown.splitlines() if not re.search(pattern_of(line), done.stdout)] == []
        after = cluster.api.call("GET", NODE)
    assert len(STEPS) >= 7
    assert (after["metadata"]["labels"], after["spec"]) == (before["metadata"]["labels"], before["spec"])
    assert after["status"]["allocatable"] == before["status"]["allocatable"]
