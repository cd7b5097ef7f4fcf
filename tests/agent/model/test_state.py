"""The agent's states, and what moves it between them."""

import pytest

from resourcereader_agent.config.flags import Flags
from resourcereader_agent.model.pressure import Guard, Watermarks
from resourcereader_agent.model.state import State, StateMachine

MARKS = {"cpu": Watermarks(30, 80), "memory": Watermarks(30, 60)}
CALM, MIDDLING, HIGH = (10, 10), (50, 10), (99, 10)


def opted_in(*, hold_seconds=0, lends=True, tainted=False):
    machine = StateMachine()
    machine.configure(Guard(MARKS, dict.fromkeys(MARKS, hold_seconds)), lends=lends, tainted=tainted)
    return machine


def tick(machine, percents, now=0):
    machine.tick(now, percents and dict(zip(MARKS, percents, strict=True)), is_able=bool(percents))
    return machine.state


def test_the_agent_lends_only_while_it_has_opted_in_and_sees_the_owners():
    assert tick(StateMachine(), HIGH) is State.PASSIVE
    machine = opted_in()
    states = [machine.state, *(tick(machine, each) for each in (CALM, None, MIDDLING))]
    assert states == [State.BLIND, State.LENDING, State.BLIND, State.LENDING]


def test_pressure_withdraws_then_taints_then_evicts():
    machine = opted_in()
    steps = [(tick(machine, HIGH), machine.wants_taint, list(machine.evicts_for)) for _ in range(3)]
    assert steps == [
        (State.WITHDRAWN, False, []),
        (State.WITHDRAWN, True, []),
        (State.WITHDRAWN, True, ["cpu"]),
    ]
    assert (tick(machine, MIDDLING), machine.wants_taint, machine.evicts_for) == (State.WITHDRAWN, True, [])


def test_six_high_samples_ten_seconds_apart_mean_pressure():
    cpu = [80, 95, 85, 90, 99, 79, 80, 80, 80, 80, 80, 80]
    memory = [60, 60, 60, 60, 60, 60, 61, 59, 60, 60, 60, 60]
    machine, found = opted_in(hold_seconds=Flags.cpu_pressure_seconds), []
    for number, percents in enumerate(zip(cpu, memory, strict=True), start=1):
        tick(machine, percents, 10 * number)
        found += [(resource, number) for resource in machine.pressure.pressed]
    assert found == [("memory", 6), ("memory", 7), ("cpu", 12)]


@pytest.mark.parametrize(
    ("percents", "recovers"),
    [((20, 20), True), ((30, 30), True), ((10, 31), False), ((31, 10), False), (None, False)],
)
def test_recovery_needs_both_resources_measured_and_low(percents, recovers):
    machine = opted_in()
    tick(machine, HIGH)
    assert tick(machine, percents) is (State.LENDING if recovers else State.WITHDRAWN)


def test_a_restart_on_a_tainted_node_keeps_the_taint_until_recovery():
    machine = opted_in(tainted=True)
    assert (tick(machine, MIDDLING), machine.wants_taint) == (State.WITHDRAWN, True)
    assert (tick(machine, CALM), machine.wants_taint) == (State.LENDING, False)


def test_a_node_that_lends_nothing_is_still_guarded_until_it_opts_out():
    machine = opted_in(lends=False)
    assert [tick(machine, each) for each in (CALM, HIGH, HIGH, HIGH)] == [
        State.PASSIVE,
        *[State.WITHDRAWN] * 3,
    ]
    machine.configure(None, lends=False, tainted=True)
    assert (machine.state, machine.wants_taint, list(machine.evicts_for)) == (State.PASSIVE, False, [])


def test_standing_down_is_never_left():
    machine = StateMachine(standing_down=True)
    machine.configure(Guard(MARKS, dict.fromkeys(MARKS, 0)), lends=True, tainted=False)
    assert tick(machine, CALM) is State.STANDING_DOWN
