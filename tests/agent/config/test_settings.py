"""The agent's pure decisions. The figures are Volcano's wherever its rule is kept."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.lending import OPT_IN, borrower
from lab.objects import node, pod
from resourcereader import InputError
from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS
from resourcereader.documents.merge import merge
from resourcereader.model.resources import BATCH_MEMORY
from resourcereader.model.status_damping import status_is_due
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.config.settings import settings_of
from resourcereader_agent.config.volcano import sections_for
from resourcereader_agent.lending.loan import Books, Smoother, idle_share, loan
from resourcereader_agent.model.pressure import Watermarks
from tests.support.agent import as_node, as_pod


@pytest.mark.parametrize(
    ("allocatable", "owners", "pinned", "expected"),
    [
        (3000, 1000, 0, 1200),
        (10000, 2000, 0, 4800),
        (3000, 1000, 2000, 0),
        (7910, 1234, 0, 4005),
        (17179869184, 18253611008, 0, 0),
    ],
)
def test_the_loan_is_a_share_of_what_is_idle(allocatable, owners, pinned, expected):
    assert idle_share(Books(allocatable=allocatable, owners=owners, pinned=pinned), 60) == expected


@given(st.integers(0, 10**6), st.integers(0, 10**6), st.integers(1, 100), st.integers(1, 150))
def test_a_fully_used_loan_stays_five_points_under_the_watermark(allocatable, owners, ratio, high):
    lent = loan(Books(allocatable=allocatable, owners=owners), ratio=ratio, thresholds=[(high, allocatable)])
    assert lent == 0 or (0 < lent <= allocatable and (owners + lent) * 100 <= allocatable * (high - 5))


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([1000, 2000, 4000], 3000),
        ([900000, *[1000] * 9, 4000], 2501),
        ([900000, *[4000] * 9, 1000], 1000),
        ([4000, 0, 4000], 2001),
    ],
)
def test_rises_are_smoothed_and_cuts_are_whole(samples, expected):
    smoother = Smoother()
    for sample in samples:
        smoother.add(sample)
    assert smoother.value == expected


def test_node_status_is_due_past_a_tenth_or_when_overdue():
    rows = [
        (1000, 1100, False),
        (2000, 1800, False),
        (1000, 1101, False),
        (2000, 1799, False),
        (0, 0, True),
        (0, 1, False),
        (1000, 1001, True),
    ]
    assert [status_is_due(shown, wanted, overdue=overdue) for shown, wanted, overdue in rows] == [
        False,
        False,
        True,
        True,
        False,
        True,
        True,
    ]


def configured(config, labels=OPT_IN, annotations=None):
    item, warnings = node(labels=labels), []
    item["metadata"]["annotations"] = annotations or {}
    sections = sections_for(
        config if isinstance(config, str) else json.dumps(config), labels, warnings.append
    )
    return settings_of(as_node(item), sections, AGENT_DEFAULTS, Flags(), warnings.append), warnings


def evicting(**marks):
    return {"evictingConfig": {f"evicting{name}Watermark": value for name, value in marks.items()}}


def test_only_the_last_matching_node_entry_applies():
    entries = [
        {"selector": {"matchLabels": {"pool": "a"}}, **evicting(MemoryHigh=75)},
        {
            "selector": {"matchLabels": {"zone": "z"}},
            "cpuBurstConfig": {"enable": False},
            **evicting(CPUHigh=70),
        },
        {"selector": {"matchLabels": {"pool": "b"}}, **evicting(CPUHigh=50)},
        evicting(CPUHigh=51),
    ]
    everywhere = {"cpuBurstConfig": {"enable": True}, **evicting(CPUHigh=90, MemoryLow=40)}
    config, warnings = configured(
        {"globalConfig": everywhere, "nodesConfig": entries}, OPT_IN | {"pool": "a", "zone": "z"}
    )
    assert config.watermarks == {"cpu": Watermarks(30, 70), "memory": Watermarks(40, 60)}
    assert config.sections["cpuBurstConfig"] == {"enable": False}
    assert config.sections["nodeLabelConfig"] == {
        "nodeColocationEnable": True,
        "nodeOverSubscriptionEnable": True,
    }
    assert [warning.split(":")[0] for warning in warnings] == ["nodesConfig[3].selector matches no node"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (
            {"globalConfig": {}, "nodesConfig": [{"selector": {}, **evicting(CPUHigh=10)}]},
            "evictingCPUHighWatermark: is 10, which is under",
        ),
        ({"globalConfig": evicting(MemoryLow=0)}, "evictingMemoryLowWatermark: is 0, but must be at least 1"),
        (
            {"globalConfig": evicting(CPUHigh="high")},
            "globalConfig.evictingConfig.evictingCPUHighWatermark: 'high' is not a whole",
        ),
        ({"globalConfig": {"cpuThrottlingConfig": {"cpuThrottlingThreshold": 101}}}, "must be from 1 to 100"),
        (
            {"globalConfig": {"overSubscriptionConfig": {"overSubscriptionTypes": "gpu"}}},
            "may list only cpu and memory",
        ),
        ('{"globalConfig": {', "the file ends too early"),
        ("", "is empty"),
    ],
)
def test_validation_sees_the_merged_result_and_names_the_field(config, cause):
    with pytest.raises(InputError) as caught:
        configured(config)
    assert cause in str(caught.value)


def test_keys_are_read_as_go_reads_them_and_near_misses_get_a_warning():
    config, warnings = configured(
        {"GlobalConfig": {"evictingconfig": {"evictingCpuHighWatermark": 70, "evictingCPULowWatermrk": 5}}}
    )
    assert config.watermarks["cpu"] == Watermarks(30, 70)
    assert "did you mean 'evictingCPULowWatermark'" in warnings[0]


@pytest.mark.parametrize(
    ("config", "home"),
    [
        ({"overSubscriptionConfig": {"enable": False}}, "globalConfig"),
        ({"globalConfig": {"evictingMemoryHighWatermark": 90}}, "evictingConfig"),
    ],
)
def test_a_key_at_the_wrong_level_gets_a_warning(config, home):
    (warning,) = configured(config)[1]
    assert f"is ignored; it belongs in {home}" in warning


def test_only_the_label_opts_in_and_a_config_map_that_tries_is_told_so():
    config, warnings = configured(
        {"globalConfig": {"nodeLabelConfig": {"nodeOverSubscriptionEnable": True}}},
        {"volcano.sh/colocation": "t"},
    )
    assert (config.lending, config.opted_in, config.colocation) == (False, False, True)
    assert "has no effect" in warnings[0]


@pytest.mark.parametrize(
    ("annotations", "cpu", "memory"),
    [
        ({"volcano.sh/evicting-cpu-high-watermark": "50"}, (30, 50), (30, 60)),
        ({"volcano.sh/oversubscription-evicting-memory-low-watermark": "0"}, (30, 80), (0, 60)),
        (
            {
                "volcano.sh/evicting-cpu-high-watermark": "50",
                "volcano.sh/oversubscription-evicting-cpu-high-watermark": "40",
            },
            (30, 50),
            (30, 60),
        ),
        ({"volcano.sh/evicting-cpu-high-watermark": "30"}, (30, 80), (30, 90)),
        (
            {"volcano.sh/evicting-cpu-high-watermark": "50", "volcano.sh/evicting-memory-low-watermark": "x"},
            (30, 80),
            (30, 90),
        ),
    ],
)
def test_annotations_beat_the_config_map_unless_one_is_wrong(annotations, cpu, memory):
    config, _ = configured(
        {"globalConfig": evicting(MemoryHigh=90)},
        annotations=annotations | {"volcano.sh/oversubscription-types": " memory ,"},
    )
    assert (config.watermarks, config.lent_resources) == (
        {"cpu": Watermarks(*cpu), "memory": Watermarks(*memory)},
        {"memory"},
    )


def test_a_merge_takes_false_zero_and_empty_but_not_null_and_changes_no_layer():
    below = {"a": {"on": True, "n": 1, "text": "x", "kept": 1}}
    assert merge(below, {"a": {"on": False, "n": 0, "text": "", "kept": None}}) == {
        "a": {"on": False, "n": 0, "text": "", "kept": 1}
    }
    assert below["a"]["n"] == 1


def test_borrowers_are_marked_in_either_convention_or_ask_for_batch_resources():
    pods = [
        borrower("v"),
        pod(labels={"koordinator.sh/qosClass": "BE"}),
        pod("b", {BATCH_MEMORY: "1"}),
        pod(),
    ]
    assert [as_pod(each).is_borrower for each in pods] == [True, True, True, False]


@pytest.mark.parametrize(
    ("features", "admitted"), [("*", True), ("A", False), ("*,-B", False), ("B, -B", True), ("-B,B,*", False)]
)
def test_the_first_mention_of_a_feature_decides(features, admitted):
    assert Flags(supported_features=features).supports("B") is admitted


@pytest.mark.parametrize(
    ("annotation", "value", "complaint"),
    [
        ("oversubscription-types", "cpu, memroy", "'memroy' is neither cpu nor memory"),
        ("evicting-memory-high-watermark", "600", "the high memory watermark is 600%"),
    ],
)
def test_a_slip_in_a_nodes_annotation_gets_a_warning(annotation, value, complaint):
    item, warnings = node(labels=OPT_IN), []
    item["metadata"]["annotations"] = {f"volcano.sh/{annotation}": value}
    sections = sections_for("{}", OPT_IN, warnings.append)
    settings_of(as_node(item), sections, AGENT_DEFAULTS, Flags(), warnings.append)
    assert [complaint in each for each in warnings] == [True]
