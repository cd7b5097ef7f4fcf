"""What people write is either read, or refused with an `InputError`."""

import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import strategies as st

from resourcereader.accounting.snapshot_feed import read_snapshot
from resourcereader.advice.manifest import workload_json
from resourcereader.apis.nodeslo.resource import NODE_SLOS
from resourcereader.apis.nodeslo.spec import HOST_APPLICATIONS
from resourcereader.model.errors import InputError
from resourcereader.model.quantity import Quantity, QuantityTooLargeError
from resourcereader.model.selectors import matches, parse_label_selector, parse_tolerations
from resourcereader.policy.file import read_policy
from resourcereader_agent.config.node_slo import NO_SLO, enables_anything, slo_of
from resourcereader_agent.config.volcano import sections_for
from resourcereader_server.slo.sections import SPEC_FIELDS, parse_section
from resourcereader_server.slo.selectors import entry_selector
from tests.support import samples
from tests.support.mutations import ODD_TEXTS, damaged_document, damaged_json, fuzz, nested, reshaped
from tests.support.samples import ALIAS_TOWER, LABELS, SELECTOR

SNAPSHOT = {"kind": "List", "items": [samples.NODE, {"kind": "PodList", "items": [samples.POD]}]}


def ignore(warning):
    pass


def section_sample(key):
    value, entry = samples.SLO_SPEC[SPEC_FIELDS[key]], {"name": "n", "nodeSelector": SELECTOR}
    if SPEC_FIELDS[key] == HOST_APPLICATIONS:
        return {"applications": value, "nodeConfigs": [entry | {"applications": value}]}
    return {"clusterStrategy": value, "nodeStrategies": [entry | value]}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "input"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


def test_the_samples_are_valid(saved):
    assert read_snapshot(saved(json.dumps(SNAPSHOT))).pods
    assert read_policy(saved(json.dumps(samples.POLICY))).peers
    assert workload_json(samples.POD)
    assert workload_json(samples.DEPLOYMENT)
    assert sections_for(json.dumps(samples.VOLCANO), LABELS, pytest.fail)
    assert slo_of(samples.SLO_SPEC, NO_SLO, pytest.fail)[1] == {}
    for key in SPEC_FIELDS:
        assert parse_section(key, json.dumps(section_sample(key))).entries


@fuzz(
    text=st.from_regex(r"[+-]?\d{0,22}\.?[0-9]{0,12}([numkKMGTPE]i?|[eE][+-]?[0-9]{1,4})?", fullmatch=True)
    | st.lists(st.sampled_from(ODD_TEXTS) | st.text(), max_size=2).map("".join)
)
def test_a_quantity_that_is_read_keeps_its_value_when_printed(text):
    try:
        quantity = Quantity.parse(text)
    except InputError:
        return
    with suppress(QuantityTooLargeError):
        assert Quantity.parse(str(quantity)) == quantity


@pytest.mark.parametrize("parse", [parse_label_selector, entry_selector])
@fuzz(written=reshaped(SELECTOR), size=st.sampled_from(ODD_TEXTS))
def test_a_selector_that_is_read_can_be_matched(parse, written, size):
    try:
        selector = parse(written)
    except InputError:
        return
    matches(selector, LABELS | {"size": size})


@fuzz(written=reshaped(samples.TOLERATIONS))
def test_tolerations(written):
    with suppress(InputError):
        parse_tolerations(written)


@pytest.mark.parametrize(
    ("read", "sample"), [(read_snapshot, SNAPSHOT), (read_policy, samples.POLICY)], ids=["snapshot", "policy"]
)
@fuzz(data=st.data(), mark=st.sampled_from([b""] * 8 + [b"\xff\xfe", b"\0\0\xfe\xff"]))
def test_files(saved, read, sample, data, mark):
    with suppress(InputError):
        read(saved(mark + data.draw(damaged_document(sample))))


@fuzz(content=damaged_document(samples.POD) | damaged_document(samples.DEPLOYMENT))
def test_manifests(content):
    with suppress(InputError):
        workload_json(content.decode(errors="surrogateescape"))


@fuzz(content=damaged_document(samples.VOLCANO))
def test_volcanos_config_map(content):
    with suppress(InputError):
        sections_for(content.decode(errors="replace"), LABELS, ignore)


@pytest.mark.parametrize("key", SPEC_FIELDS)
@fuzz(data=st.data())
def test_what_the_controller_takes_from_koordinators_config_map_the_agent_takes_too(key, data):
    try:
        section = parse_section(key, data.draw(damaged_json(section_sample(key))).decode(errors="replace"))
    except InputError:
        return
    written = json.loads(json.dumps(section.outcome_for(LABELS).spec, default=dict))
    assert slo_of(written, NO_SLO, ignore)[1] == {}


def slo_with(spec):
    raw = json.dumps(samples.stored({})).encode()[:-1] + b', "spec": ' + spec + b"}"
    return NODE_SLOS.from_json(raw)


@fuzz(spec=damaged_json(samples.SLO_SPEC))
def test_a_node_slo_that_reaches_the_cache_can_be_applied(spec):
    try:
        cached = slo_with(spec)
    except (ValueError, RecursionError):
        return
    enables_anything(slo_of(cached.spec(), NO_SLO, ignore)[0])


@pytest.mark.parametrize("spec", [b'"text"', b"[1]", b"1"])
def test_a_node_slo_whose_spec_is_no_mapping_sets_nothing(spec):
    assert slo_with(spec).spec() == {}


def test_deep_extensions_leave_the_rest_of_a_node_slo_in_force():
    spec = f'{{"extensions": {nested(600)}, "cpuBurstStrategy": {{"policy": "auto"}}}}'
    assert enables_anything(slo_of(slo_with(spec.encode()).spec(), NO_SLO, ignore)[0])


def test_aliases_count_toward_the_nesting_limit(saved):
    with pytest.raises(InputError, match="nested more than 100 levels"):
        read_snapshot(saved(ALIAS_TOWER + "items: [*a40]"))
    with pytest.raises(InputError, match="nested more than 100 levels"):
        sections_for(ALIAS_TOWER + "globalConfig: *a40", {}, ignore)


def test_a_plugins_section_has_the_nesting_limit_in_json_too():
    with pytest.raises(InputError, match="nested more than 100 levels"):
        sections_for(f'{{"globalConfig": {nested(600)}}}', {}, ignore)


def test_half_a_surrogate_pair_in_yaml_is_refused():
    with pytest.raises(InputError, match="neither YAML nor JSON"):
        workload_json("kind: \ud800")


def test_a_large_cluster_strategy_is_not_copied_into_thousands_of_entries():
    strategy = {"schedFeatures": {f"F{number}": True for number in range(1000)}}
    text = json.dumps({"clusterStrategy": strategy, "nodeStrategies": [{"nodeSelector": {}}] * 5000})
    with pytest.raises(InputError, match="inherit over 1,000,000 values"):
        parse_section("system-config", text)


def test_a_misspelling_that_aliases_repeat_is_not_looked_up_each_time():
    warnings = []
    sections_for("x: &x {cpuQosConfg: 1}\nnodesConfig: [" + "*x," * 5000 + "]", {}, warnings.append)
    assert 0 < sum("did you mean 'cpuQosConfig'" in each for each in warnings) <= 1000


def test_peers_can_share_the_longest_lists_by_alias(saved):
    names = [f"p{number}" for number in range(256)]
    first = {"pools": names, "max": dict.fromkeys(names, 1)}
    peers = [first | {"id": f"peer{number}"} for number in range(64)]
    text = yaml.safe_dump({"pools": [{"name": name} for name in names], "peers": peers})
    assert read_policy(saved(text)).peers["peer63"].pools == set(names)
