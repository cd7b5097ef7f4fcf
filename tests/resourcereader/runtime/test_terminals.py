"""No traceback, whatever has become of the standard streams."""

import os
import signal
import subprocess
import sys

import pytest

from lab.objects import node, pod
from lab.server import COMMAND
from tests.support.helpers import on_terminal, write_snapshot


@pytest.fixture
def explain(tmp_path):
    return (
        "explain",
        "--nodes",
        "--snapshot",
        str(write_snapshot(tmp_path / "c.json", node("漢"), pod(on="漢"))),
    )


def test_a_terminal_that_has_few_characters_gets_the_whole_answer(explain, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    shown = on_terminal(*explain)
    assert ("####" in shown, "\\u6f22" in shown, "Traceback" in shown) == (True, True, False)


@pytest.mark.parametrize(
    ("redirection", "code", "lines"), [(">&-", 1, 1), (">/dev/full", 1, 1), ("2>&- <&-", 0, 0)]
)
def test_a_closed_or_full_stream_gives_at_most_one_line(explain, redirection, code, lines):
    result = subprocess.run(
        ["sh", "-c", f'"$@" {redirection}', "-", *COMMAND, *explain], capture_output=True, text=True
    )
    assert (result.returncode, len(result.stderr.splitlines())) == (code, lines), result.stderr


def test_a_pipe_that_nobody_reads_is_no_error(explain):
    reading, writing = os.pipe()
    os.close(reading)
    assert subprocess.run([*COMMAND, *explain], stdout=writing, stderr=subprocess.PIPE).stderr == b""
    os.close(writing)


@pytest.mark.parametrize("module", ["click", "grpc", "encodings.utf_16"])
def test_ctrl_c_during_an_import_ends_it_quietly(module):
    """The last is imported only once the command runs, to read its input."""
    script = f"""
import os, sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == {module!r} and os.kill(os.getpid(), 2))
from resourcereader.__main__ import main
main()
"""
    command = [sys.executable, "-c", script, "explain", "--snapshot", "-"]
    result = subprocess.run(command, input="[]".encode("utf-16"), capture_output=True)
    assert (result.returncode in (130, -signal.SIGINT), b"Traceback" in result.stderr) == (True, False)
