import os
import re
import shlex
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from resourcereader.cli.catalog import LISTINGS
from tests.support.helpers import run_cli

COMMANDS = {each.name: each for each in entry_points(group="resourcereader.commands")}


def test_every_command_is_listed_whole_on_one_line():
    listed = dict(re.findall(r"^  ([a-z][-a-z]+) +(.*)$", run_cli("--help").stdout, re.MULTILINE))
    assert {name: listed[name] for name in COMMANDS} == {
        name: each.summary for name, each in LISTINGS.items()
    }


@pytest.mark.parametrize("name", sorted(COMMANDS))
def test_the_example_in_a_commands_help_is_one_that_it_takes(name):
    (example,) = re.findall(rf"^ +resourcereader {name}\b(.*)$", run_cli(name, "--help").stdout, re.MULTILINE)
    assert COMMANDS[name].load().make_context(name, shlex.split(example.partition(">")[0])).args == []


def test_a_mistyped_command_gets_a_suggestion():
    done = run_cli("stauts")
    assert (done.returncode, "did you mean 'status'?" in done.stderr) == (2, True)


def test_bash_completes_commands_and_flags():
    script = run_cli("completion", "bash").stdout
    for words, expected in (("doc", "doctor"), ("status --wat", "--watch")):
        ask = f"COMP_WORDS=(resourcereader {words}); COMP_CWORD={len(words.split())}"
        line = f"{script}\n{ask}; _resourcereader_completion resourcereader; echo ${{COMPREPLY[*]}}"
        path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        done = subprocess.run(["bash", "-c", line], env=os.environ | path, capture_output=True, text=True)
        assert done.stdout.split() == [expected]


@pytest.mark.parametrize(
    "words", ["--help", "check -h", "fit -h", "agent-check -h", "slo-render -h", "estimate -h"]
)
def test_a_command_that_may_need_no_server_does_not_import_the_http_library(words):
    command = [sys.executable, "-X", "importtime", "-m", "resourcereader", *words.split()]
    assert " aiohttp\n" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr
