import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.crds import NODE_SLO_CRD
from resourcereader import InputError, UnavailableError
from resourcereader.documents.merge import merge, merge_patch
from resourcereader_server.slo import SloExtensions, SloNode
from resourcereader_server.slo.config import ConfigCache
from resourcereader_server.slo.extensions import ExtensionRunner
from resourcereader_server.slo.node_spec import node_spec
from tests.support.helpers import run_cli
from tests.support.slo_cases import APPLICATIONS, BURST, QOS, SYSTEM, THRESHOLD, T, at, entry, layers


class Rendering:
    def __init__(self, data=None):
        self.extensions = SloExtensions()
        self.runner = ExtensionRunner(self.extensions)
        self.cache = ConfigCache(self.runner)
        if data is not None:
            self.config = self.cache.update(data)

    def spec(self, existing=None, **labels):
        node = SloNode(name="a", labels=labels, annotations={}, allocatable={})
        return node_spec(self.cache.config, node, self.runner, existing, pytest.fail).spec


@pytest.mark.parametrize(
    ("key", "text", "complaint"),
    [
        (THRESHOLD, "", "is empty"),
        (THRESHOLD, layers({f"k{number}": 1 for number in range(200)}), "over 100 unknown fields"),
        (THRESHOLD, '{"clusterStratgy": {}}', "did you mean 'clusterStrategy'"),
        (THRESHOLD, '{"clusterStrategy": {},}', "line 1, column 2"),
        (THRESHOLD, "[]", "expected keys with values"),
        (THRESHOLD, "[" * 100_000, "nested too deeply"),
        (THRESHOLD, '{"a": NaN}', "NaN"),
        (THRESHOLD, '{"a": ' + "9" * 9000 + "}", "too many digits"),
        (
            THRESHOLD,
            layers({"cpuSuppressMinPercent": 60.0}),
            "clusterStrategy.cpuSuppressMinPercent: expected a whole",
        ),
        (THRESHOLD, layers({"cpuSuppressMinPercent": "60"}), "found the text '60'"),
        (THRESHOLD, layers({"cpuSuppressMinPercent": True}), "found true"),
        (THRESHOLD, layers({"enable": "true"}), "enable: expected true or false"),
        (THRESHOLD, layers({"evictEnabledPriorityThreshold": 2**31}), "32 bits"),
        (THRESHOLD, layers({"cpuSuppressThresholdPercent": 101}), "is 101, but must be from 0 to 100"),
        (THRESHOLD, layers({"cpuSuppressPolicy": "cfsquota"}), "did you mean 'cfsQuota'"),
        (
            THRESHOLD,
            layers({"memoryEvictLowerPercent": 70}),
            "must be under memoryEvictThresholdPercent, which is 70",
        ),
        (
            THRESHOLD,
            layers({"memoryEvictLowerPercent": 60}, entry({"a": "b"}, memoryEvictThresholdPercent=55)),
            "nodeStrategies[0].memoryEvictLowerPercent: is 60",
        ),
        (
            QOS,
            layers({"beClass": {"resctrlQOS": {"catRangeStartPercent": 40}}}),
            "catRangeEndPercent, which is 30",
        ),
        (QOS, layers({"beClass": {"networkQOS": {"egressLimit": 101}}}), "beClass.networkQOS.egressLimit"),
        (BURST, layers({"cfsQuotaBurstPercent": 99}), "at least 100"),
        (SYSTEM, layers({"totalNetworkBandwidth": "fast"}), "not a quantity"),
        (SYSTEM, layers({"schedFeatures": {"A B": True}}), "scheduler feature"),
        (
            APPLICATIONS,
            '{"applications": [{"cgroupPath": {"parentDir": "a/../.."}}]}',
            "[0].cgroupPath.parentDir",
        ),
        (APPLICATIONS, '{"applications": [{"name": "\\ud800"}]}', "applications[0].name"),
        (BURST, json.dumps({"nodeStrategies": [{}] * 5001}), "the limit is 5,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_key_is_refused_with_its_field_and_the_cause(key, text, complaint):
    errors = Rendering({key: text}).config.errors
    assert list(errors) == [key]
    assert complaint in errors[key]


def test_a_pair_may_be_split_over_two_layers():
    text = layers({"memoryEvictThresholdPercent": 90}, entry({"a": "b"}, memoryEvictLowerPercent=85))
    assert Rendering({THRESHOLD: text}).spec(a="b")[T]["memoryEvictLowerPercent"] == 85


@pytest.mark.parametrize(
    ("selector", "matched"),
    [
        ({}, True),
        ({"matchlabels": {"pool": "web"}, "matchExpressions": None}, True),
        ({"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["a"]}]}, True),
        (None, False),
        ({"pool": "web"}, False),
        ({"matchExpressions": [{"key": "pool", "operator": "Exists", "values": ["web"]}]}, False),
        ({"matchExpressions": [{"key": "no such!", "operator": "DoesNotExist"}]}, False),
        ({"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["1"]}]}, False),
    ],
)
def test_an_entry_with_a_malformed_selector_is_passed_over_with_a_warning(selector, matched):
    rendering = Rendering({THRESHOLD: layers({}, {"nodeSelector": selector, "enable": True})})
    assert rendering.spec(pool="web", cores="2")[T]["enable"] == matched
    assert len(rendering.config.warnings) == (not matched)


def test_an_unknown_field_gets_a_warning_and_a_misspelt_key_is_refused():
    data = {THRESHOLD: layers({"enabled": True}), "cpu-brust-config": "{}", "colocation-config": "{}"}
    assert Rendering(data).config.warnings == (
        f"{THRESHOLD}: clusterStrategy.enabled: unknown field, ignored; did you mean 'enable'?",
    )
    assert Rendering(data).config.errors == {BURST: f"'cpu-brust-config' is unknown; did you mean '{BURST}'?"}


def test_the_cache_says_whether_it_has_a_config_and_hands_out_immutable_ones():
    cache = Rendering().cache
    assert not cache.available
    with pytest.raises(UnavailableError):
        _ = cache.config
    first = cache.update({})
    cache.update({THRESHOLD: layers({"enable": True})})
    assert cache.available
    assert first.sections[THRESHOLD].cluster.spec[T]["enable"] is False
    with pytest.raises(TypeError):
        first.sections[THRESHOLD].cluster.spec[T]["enable"] = True


class Echo:
    """Copies one key of the ConfigMap, changing its argument in place as Koordinator's plugins must not."""

    def __init__(self, key):
        self.key = key

    def merge(self, configs, data, warn):
        configs[self.key] = "half done"
        configs[self.key] = json.loads(data.get(self.key, "null"))
        return configs

    def for_node(self, node, configs):
        value = configs[self.key]
        return self.key, {"nan": float("nan"), "huge": "x" * 100_000}.get(value, value)


def test_a_plugin_that_fails_keeps_its_last_result_and_disturbs_nobody():
    rendering = Rendering()
    for key in "ab":
        rendering.extensions.plugins.register(key, Echo(key))
    existing = {"extensions": {"Object": {"a": 0, "b": 0, "theirs": 9}}}

    def extensions_after(**data):
        rendering.cache.update(data)
        return at(rendering.spec(existing), "extensions.Object")

    assert extensions_after(a="{", b="1") == {"a": 0, "b": 1, "theirs": 9}
    assert extensions_after(a="2", b="2") == {"a": 2, "b": 2, "theirs": 9}
    assert extensions_after(a="{", b="3") == {"a": 2, "b": 3, "theirs": 9}
    assert "plugin a: failed" in rendering.cache.config.warnings[0]
    assert extensions_after(a='"nan"', b='"huge"') == {"a": 0, "b": 0, "theirs": 9}
    assert extensions_after(b="4") == {"b": 4, "theirs": 9}
    assert rendering.runner.failures == {"a": 3, "b": 1}


def test_plugins_and_default_extensions_can_be_registered_once_and_unregistered():
    rendering = Rendering()
    for registry, member in ((rendering.extensions.plugins, Echo("a")), (rendering.extensions.defaults, 5)):
        registry.register("a", member)
        with pytest.raises(InputError, match="already"):
            registry.register("a", member)
        registry.unregister("nobody")
    rendering.extensions.plugins.unregister("a")
    assert rendering.cache.update({"a": "1"}).extensions.by_key == {"a": {"clusterStrategy": 5}}
    assert "extensions" not in rendering.spec()


DOCUMENTS = st.dictionaries(
    st.sampled_from("abc"),
    st.recursive(
        st.integers(0, 2) | st.just([1]), lambda inner: st.dictionaries(st.sampled_from("abc"), inner)
    ),
)


def patched(target, patch):
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    return {
        key: patched(target.get(key), patch[key]) if key in patch else target[key]
        for key in target | patch
        if patch.get(key, "") is not None
    }


@given(DOCUMENTS, DOCUMENTS)
def test_a_merge_patch_leads_from_one_document_to_the_other(old, new):
    assert patched(old, merge_patch(old, new)) == new
    assert merge_patch(new, merge(new)) == {}


def test_the_committed_crd_is_the_one_that_the_command_prints():
    assert run_cli("slo-controller", "--print-crd").stdout == Path(NODE_SLO_CRD).read_text()
