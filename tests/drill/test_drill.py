"""The short drill."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# All fifteen take over three minutes, so the rest are left to `make drill`. Compacting also cuts every
# connection and kills the API server.
FAULTS = ("compact-history", "kill-server", "kill-leader", "break-policy", "squeeze-memory")


@pytest.mark.timeout(240)
def test_everything_recovers_from_five_kinds_of_fault(programs, tmp_path):
    command = [sys.executable, "-m", "drill", "--seed=1", "--seconds=0", *(f"--fault={n}" for n in FAULTS)]
    with subprocess.Popen(
        command,
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as drill:
        try:
            output, _ = drill.communicate(timeout=200)
        finally:
            # Not a kill, which would leave its children and cgroups behind.
            drill.terminate()
    if "this needs root" in output and os.environ.get("CI") != "true":
        pytest.skip(output)
    assert drill.returncode == 0, output
    assert f"{len(FAULTS)}, of {len(FAULTS)} kinds" in output
