"""The strategies' arithmetic, with Koordinator's and Volcano's figures."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.host_files import write_files
from resourcereader_agent.eviction.shortages import BorrowedCpu, starved_to_release, usage_to_release
from resourcereader_agent.host.topology import Cpu, read_topology
from resourcereader_agent.model.cpu_lists import format_cpus, parse_cpus
from resourcereader_agent.model.eviction_rule import Band
from resourcereader_agent.qos.cpu.budget import CpuUsage, suppressed, suppression_budget, throttled
from resourcereader_agent.qos.cpu.burst_rules import (
    Limiter,
    NodeState,
    Step,
    burst_microseconds,
    node_state,
    step_for,
)
from resourcereader_agent.qos.cpu.cpuset_choice import choose_cpus
from resourcereader_agent.qos.memory.bounds import koordinator_bounds, volcano_bounds
from resourcereader_agent.qos.system.resctrl_shares import l3_mask, memory_bandwidth

GIB = 1 << 30


def siblings_adjacent(count):
    return [Cpu(cpu, cpu // 2, cpu * 2 // count, cpu * 2 // count) for cpu in range(count)]


SIBLINGS_APART = [Cpu(cpu, cpu % 4, cpu % 4 // 2, cpu % 4 // 2) for cpu in range(8)]


@pytest.mark.parametrize(
    ("node", "best_effort", "others", "reserved", "least", "budget"),
    [
        (9000, 3000, 5000, 500, None, 4400),
        (8500, 3000, 5000, 2000, None, 3400),
        (15_000, 1000, 13_000, 0, 10, 1600),
    ],
)
def test_the_budget_is_what_owners_and_the_system_leave(node, best_effort, others, reserved, least, budget):
    usage = CpuUsage(node=node, best_effort=best_effort, others=others)
    assert (
        suppression_budget(usage, capacity=16_000, reserved=reserved, threshold=65, least_percent=least)
        == budget
    )


@pytest.mark.parametrize(
    ("budget", "cpus", "current", "excluded", "lsr", "chosen"),
    [
        (2100, SIBLINGS_APART, 8, (), (), {0, 2, 4}),
        (-500, siblings_adjacent(8), 8, {0}, (), {4, 5}),
        (12_000, siblings_adjacent(16), 2, (), (), {0, 1, 8, 9}),
        (4000, siblings_adjacent(8), 8, (), {0, 1}, {0, 2, 4, 5}),
        (8000, siblings_adjacent(8), 8, set(range(5)), (), {5, 6, 7}),
        (8000, siblings_adjacent(8), 8, set(range(8)), (), set()),
    ],
)
def test_cpus_are_chosen_by_whole_cores_and_spread(budget, cpus, current, excluded, lsr, chosen):
    assert choose_cpus(budget, cpus, current_count=current, excluded=excluded, lsr=lsr) == chosen


@given(st.integers(-1000, 20_000), st.sets(st.integers(0, 15), max_size=15), st.sets(st.integers(0, 15)))
def test_the_choice_has_as_many_usable_cpus_as_it_can(budget, excluded, lsr):
    chosen = choose_cpus(budget, siblings_adjacent(16), current_count=16, excluded=excluded, lsr=lsr)
    assert chosen.isdisjoint(excluded)
    assert len(chosen) == min(max(2, -(-budget // 1000)), 16 - len(excluded))
    assert parse_cpus(format_cpus(chosen)) == chosen


@pytest.mark.parametrize(
    ("budget", "current", "written"),
    [
        (8000, None, 8000),
        (100, None, 100),
        (8000, 2000, 3600),
        (4100, 4000, None),
        (-5, 100, 20),
        (500, 9000, 500),
    ],
)
def test_a_suppressed_quota_falls_at_once_and_rises_in_steps(budget, current, written):
    assert suppressed(budget, capacity=16_000, current=current) == written


@pytest.mark.parametrize(
    ("budget", "current", "jitter", "written"),
    [
        (600, None, 1, 600),
        (-100, None, 1, 0),
        (700, 400, 1, 440),
        (590, 600, 10, None),
        (700, 10, 1, 20),
        (700, 400, 20, 440),
    ],
)
def test_a_throttled_quota_always_finds_its_way_back_up(budget, current, jitter, written):
    assert throttled(budget, current=current, jitter=jitter, recover=10) == written


@pytest.mark.parametrize(
    ("full", "start", "end", "fewest", "mask"),
    [
        (0x7FF, 0, 30, 1, 0xF),
        (0x7FF, 10, 50, 1, 0x3C),
        (0x7F7, 0, 100, 1, None),
        (0x7FF, 1, 5, 1, 1),
        (0x7FF, 95, 100, 2, 0x600),
    ],
)
def test_an_l3_mask_is_never_empty(full, start, end, fewest, mask):
    assert l3_mask(full, start, end, fewest_bits=fewest) == mask


def test_memory_bandwidth_is_in_the_vendors_unit():
    asked = [("GenuineIntel", 81), ("AuthenticAMD", 40), ("AuthenticAMD", 100), ("GenuineIntel", 0)]
    assert [memory_bandwidth(*each) for each in asked] == [90, 64, 2048, None]


def test_memory_is_released_from_the_threshold_down_to_the_lower_bound():
    used = [(70 * GIB - 1, Band(70, 68)), (86_843_064_320, Band(70, 68)), (70 * GIB, Band(70, 60))]
    assert [usage_to_release(each, 100 * GIB, band) for each, band in used] == [0, 12 * GIB, 10 * GIB]


def test_cpu_is_released_only_for_borrowers_that_are_both_busy_and_starved():
    figures = [(4000, 3800), (6000, 5700), (4000, 2000), (7000, 7000), (500, 0)]
    released = [starved_to_release(BorrowedCpu(16_000, *each), Band(40, 75), 90) for each in figures]
    assert released == [8000, 6000, 0, 0, 11_500]


def test_static_burst_goes_with_the_policy():
    assert [burst_microseconds(policy, 2000, 1000) for policy in ("auto", "cfsQuotaBurstOnly")] == [
        2_000_000,
        0,
    ]


def test_the_nodes_state_decides_the_step():
    states = [node_state(used, 10_000, 50) for used in (4499, 4500, 5000)] + [NodeState.UNKNOWN]
    steps = [step_for(state, allowed=True, throttled=True) for state in states]
    assert steps == [Step.UP, Step.KEEP, Step.DOWN, Step.KEEP]
    assert step_for(NodeState.IDLE, allowed=False, throttled=True) is Step.DOWN
    assert node_state(0, 0, 50) is NodeState.OVERLOAD


def test_the_limiter_is_spent_above_the_limit_and_earned_well_under_it():
    limiter = Limiter(1000, start_fraction=0.25, now=0)
    usages = (200, 200, 200, 80, 80, 0)
    assert [limiter.allows(now + 1, usage) for now, usage in enumerate(usages)] == [
        True,
        True,
        False,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("limit", "percents", "bounds"),
    [
        (2 * GIB, (50, 75, 80), (536_870_912, 805_306_368, 1_932_734_464)),
        (9 * GIB, (100, 50, 50), (GIB, GIB, 5 * GIB)),
        (2 * GIB, (100, 0, 0), (GIB, 0, None)),
    ],
)
def test_memory_bounds(limit, percents, bounds):
    named = dict(zip(("min_percent", "low_percent", "throttling_percent"), percents, strict=True))
    assert koordinator_bounds(GIB, limit, **named, page=4096) == bounds


def test_a_missing_high_ratio_is_no_throttle():
    assert volcano_bounds(1000, 2000, min_percent=10, low_percent=20, high_percent=0) == (100, 200, None)


def test_topology_comes_from_sysfs(tmp_path):
    cpus = {
        f"cpu/cpu{cpu}/topology/{name}": str(value)
        for cpu in range(4)
        for name, value in (("core_id", cpu % 2), ("physical_package_id", cpu // 2))
    }
    write_files(tmp_path / "sys/devices/system", cpus | {"node/node1/cpulist": "2-3\n"})
    assert read_topology(tmp_path) == ((0, 0, 0, 0), (1, 1, 0, 0), (2, 0, 1, 1), (3, 1, 1, 1))
    write_files(tmp_path / "sys/devices/system", {"cpu/online": "0,3\n"})
    assert [cpu.id for cpu in read_topology(tmp_path)] == [0, 3]
