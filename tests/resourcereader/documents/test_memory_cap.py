"""The real commands refuse input that is built to exhaust them in one message, and in little memory."""

import json
import subprocess
from itertools import cycle

import pytest

from lab.objects import node
from lab.server import COMMAND
from tests.support.helpers import one_message, write_snapshot
from tests.support.samples import ALIAS_BOMB, ALIAS_TOWER

CAP_KIB = 200 << 10
COMMANDS = {
    "check": ("check", "input"),
    "read": ("read", "--snapshot", "input"),
    "fit": ("fit", "input", "--snapshot", "cluster.json"),
    "slo-render": ("slo-render", "input"),
}
INPUTS = {
    "deep": (json.dumps(node())[:-1] + ', "a": ' + "[" * 500_000, "nested"),
    "wide aliases": (ALIAS_BOMB, "aliases expand to more than"),
    "deep aliases": (ALIAS_TOWER + "items: [*a40]", "nested more than"),
}


def refusal(folder, command):
    write_snapshot(folder / "cluster.json", node())
    capped = ["sh", "-c", f'ulimit -d {CAP_KIB} && exec "$@"', "sh", *COMMAND, *COMMANDS[command]]
    return one_message(subprocess.run(capped, cwd=folder, capture_output=True, text=True, timeout=60))


@pytest.mark.parametrize(
    ("command", "fault"),
    # All four read through one parser, so each fault need not meet each command.
    [*zip(COMMANDS, cycle(INPUTS)), ("read", "deep aliases")],
)
def test_nesting_and_aliases(tmp_path, command, fault):
    content, cause = INPUTS[fault]
    (tmp_path / "input").write_text(content)
    assert cause in refusal(tmp_path, command)


def write_zeros(path, mib):
    with path.open("wb") as sparse:
        sparse.truncate(mib << 20)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_over_the_limit(tmp_path, command):
    write_zeros(tmp_path / "input", 2048)
    assert "input: is larger than the limit" in refusal(tmp_path, command)


def test_a_file_within_the_limit_that_does_not_fit_in_memory(tmp_path):
    write_zeros(tmp_path / "input", 512)
    assert "input: does not fit in memory" in refusal(tmp_path, "read")
