"""No step of a leveled batch breaks a rule between a parent and its child."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resourcereader_agent.executor.executor import Executor
from resourcereader_agent.executor.journal import Journal
from resourcereader_agent.executor.kernel_files import KernelFiles
from resourcereader_agent.executor.leveling import Move, leveled
from resourcereader_agent.executor.table import BURST, CPUSET, MEMORY_MIN, QUOTA, Target
from resourcereader_agent.executor.updates import NODE, Update
from resourcereader_agent.host.cgroups import Cgroups
from resourcereader_agent.model.cpu_lists import format_cpus, parse_cpus

FOLDERS = ("g", "g/a", "g/b", "g/a/x", "g/a/y", "g/b/x")


def ancestors(folder):
    return [each for each in FOLDERS if folder.startswith(f"{each}/")]


def bound(state, folder):
    return min(
        [math.inf, *(int(state[QUOTA, each]) for each in ancestors(folder) if state[QUOTA, each] != "-1")]
    )


def broken_rules(state):
    for folder in FOLDERS:
        quota = int(state[QUOTA, folder])
        if quota != -1 and not int(state[BURST, folder]) <= quota <= bound(state, folder):
            yield QUOTA, folder
        for parent in ancestors(folder):
            if not parse_cpus(state[CPUSET, folder]) <= parse_cpus(state[CPUSET, parent]):
                yield CPUSET, folder
            if int(state[MEMORY_MIN, folder]) > int(state[MEMORY_MIN, parent]):
                yield MEMORY_MIN, folder


@st.composite
def valid_states(draw, cpus=range(4)):
    state = {}
    for folder in FOLDERS:
        parent = folder.rpartition("/")[0]
        quota = draw(st.just(-1) | st.integers(1000, min(9000, bound(state, folder))))
        allowed = sorted(parse_cpus(state[CPUSET, parent])) if parent else cpus
        state[Target(QUOTA, folder)] = str(quota)
        state[Target(BURST, folder)] = str(draw(st.integers(0, 9000 if quota == -1 else quota)))
        state[Target(CPUSET, folder)] = format_cpus(draw(st.sets(st.sampled_from(allowed), min_size=1)))
        state[Target(MEMORY_MIN, folder)] = str(
            4096 * draw(st.integers(0, int(state[MEMORY_MIN, parent]) // 4096 if parent else 9))
        )
    return state


@settings(max_examples=3 * settings().max_examples)
@given(valid_states(), valid_states())
def test_every_step_is_valid_and_the_last_reaches_the_goal(old, new):
    state = dict(old)
    for step in leveled(Move(target, old[target], new[target]) for target in old):
        assert state[step.target] == step.old
        state[step.target] = step.new
        assert list(broken_rules(state)) == []
    assert state == new


def test_the_rules_catch_a_batch_that_is_not_leveled():
    state = {
        (file, folder): value
        for folder in FOLDERS
        for file, value in {QUOTA: "5000", BURST: "0", CPUSET: "0", MEMORY_MIN: "0"}.items()
    }
    assert list(broken_rules(state)) == []
    assert list(broken_rules(state | {(QUOTA, "g/a"): "2000"})) == [(QUOTA, "g/a/x"), (QUOTA, "g/a/y")]


@pytest.mark.kernel
def test_the_real_kernel_accepts_every_step_there_and_back(tree):
    for folder in FOLDERS:
        tree.make_folder(folder)
    before, cgroups = tree.settings(), Cgroups(tree.host_root)
    files = KernelFiles(tree.host_root, cgroups)
    executor = Executor(files, Journal(None, tree.host_root), clock=lambda: 0)

    @settings(max_examples=40)
    @given(valid_states(sorted(cgroups.effective_cpus("g"))[:4]))
    def move_to(state):
        values = {
            target: None if text == "-1" else text
            for target, text in state.items()
            if target.file != MEMORY_MIN
        }
        executor.apply("test", [Update(NODE, *target, value, "") for target, value in values.items()])
        assert not executor.failures
        assert all(files.read(target) == files.render(target, value) for target, value in values.items())

    move_to()
    executor.apply("test", [], restore_others=True)
    assert tree.settings() == before
