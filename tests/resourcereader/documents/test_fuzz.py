"""What people write is either refused with an `InputError`, or read as something that makes sense."""

import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import strategies as st

from resourcereader.accounting.snapshot_file import read_snapshot
from resourcereader.advice.manifest import demand_of_json, workload_json
from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS
from resourcereader.apis.nodeslo.resource import NODE_SLOS
from resourcereader.apis.nodeslo.spec import HOST_APPLICATIONS
from resourcereader.documents.files import text_of
from resourcereader.documents.typed.reader import read
from resourcereader.documents.typed.selectors import LabelSelector, Tolerations
from resourcereader.model.errors import InputError
from resourcereader.model.quantity import Quantity, QuantityTooLargeError
from resourcereader.model.selectors import Taint, matches
from resourcereader.policy.file import read_policy
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.config.node_slo import slo_of
from resourcereader_agent.config.settings import settings_of
from resourcereader_agent.config.volcano import DEFAULTS, sections_for
from resourcereader_server.slo.sections import SPEC_FIELDS, entry_selector, parse_section
from tests.support import samples
from tests.support.agent import as_node
from tests.support.mutations import ODD_TEXTS, damaged_document, damaged_json, fuzz, nested, reshaped
from tests.support.samples import ALIAS_TOWER, LABELS, SELECTOR

SNAPSHOT = {"kind": "List", "items": [samples.NODE, {"kind": "PodList", "items": [samples.POD]}]}


def ignore(warning):
    pass


def settings(sections=DEFAULTS, slo=None):
    return settings_of(as_node(samples.NODE), sections, slo or AGENT_DEFAULTS, Flags(), ignore)


def label_selector(written):
    return read(LabelSelector, written).requirements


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
    assert slo_of(samples.SLO_SPEC, AGENT_DEFAULTS, pytest.fail)[1] == {}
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


@pytest.mark.parametrize("parse", [label_selector, entry_selector])
@fuzz(written=reshaped(SELECTOR), size=st.sampled_from(ODD_TEXTS))
def test_a_selector_that_is_read_loses_no_requirement_and_heeds_only_its_own_labels(parse, written, size):
    try:
        selector = parse(written)
    except InputError:
        return
    assert len(selector) == sum(len(part or ()) for part in written.values())
    labels = LABELS | {"size": size}
    named = {each.key: labels[each.key] for each in selector if each.key in labels}
    assert matches(selector, labels) == matches(selector, named)


@fuzz(written=reshaped(samples.TOLERATIONS))
def test_no_slip_makes_a_toleration_cover_every_taint(written):
    try:
        tolerations = read(Tolerations, written)
    except InputError:
        return
    for each, source in zip(tolerations, written, strict=True):
        assert not each.covers(Taint("other", "other", "NoSchedule")) or source["operator"] == "Exists"


@pytest.mark.parametrize(
    ("read_file", "sample"),
    [(read_snapshot, SNAPSHOT), (read_policy, samples.POLICY)],
    ids=["snapshot", "policy"],
)
@fuzz(data=st.data(), mark=st.sampled_from([b""] * 8 + [b"\xff\xfe", b"\0\0\xfe\xff"]))
def test_a_file_is_refused_by_name_or_reads_the_same_in_utf_16(saved, read_file, sample, data, mark):
    content = mark + data.draw(damaged_document(sample))
    path = saved(content)
    try:
        found, refusal = read_file(path), None
    except InputError as error:
        found, refusal = None, str(error)
    if refusal:
        assert refusal.startswith(f"{path}: ")
        assert "\n" not in refusal
    else:
        assert read_file(saved(text_of(content).encode("utf-16"))) == found


@fuzz(content=damaged_document(samples.POD) | damaged_document(samples.DEPLOYMENT))
def test_a_manifest_that_a_client_sends_is_one_that_the_server_takes(content):
    try:
        sent = workload_json(content.decode(errors="surrogateescape"))
    except InputError:
        return
    assert demand_of_json(workload_json(sent)) == demand_of_json(sent)


@fuzz(content=damaged_document(samples.VOLCANO))
def test_a_config_map_that_is_taken_gives_watermarks_in_order(content):
    try:
        sections = sections_for(content.decode(errors="replace"), LABELS, ignore)
    except InputError:
        return
    assert [0 < marks.low <= marks.high for marks in settings(sections).watermarks.values()] == [True, True]


@pytest.mark.parametrize("key", SPEC_FIELDS)
@fuzz(data=st.data())
def test_what_the_controller_takes_from_koordinators_config_map_the_agent_takes_too(key, data):
    try:
        section = parse_section(key, data.draw(damaged_json(section_sample(key))).decode(errors="replace"))
    except InputError:
        return
    written = json.loads(json.dumps(section.outcome_for(LABELS).spec, default=dict))
    assert slo_of(written, AGENT_DEFAULTS, ignore)[1] == {}


def slo_with(spec):
    raw = json.dumps(samples.stored({})).encode()[:-1] + b', "spec": ' + spec + b"}"
    return NODE_SLOS.from_json(raw)


@fuzz(spec=damaged_json(samples.SLO_SPEC))
def test_a_refused_field_of_a_node_slo_stays_as_it_was_and_the_rest_can_be_applied(spec):
    try:
        cached = slo_with(spec)
    except (ValueError, RecursionError):
        return
    last = slo_of(samples.SLO_SPEC, AGENT_DEFAULTS, ignore)[0]
    slo, errors = slo_of(cached.spec(), last, ignore)
    assert all(slo[field] == last[field] and error.startswith(field) for field, error in errors.items())
    assert all(rule.band.start >= 0 for rule in settings(slo=slo).evictions.rules)


@pytest.mark.parametrize("spec", [b'"text"', b"[1]", b"1"])
def test_a_node_slo_whose_spec_is_no_mapping_sets_nothing(spec):
    assert slo_with(spec).spec() == {}


def test_deep_extensions_leave_the_rest_of_a_node_slo_in_force():
    spec = f'{{"extensions": {nested(600)}, "cpuBurstStrategy": {{"policy": "auto"}}}}'
    assert (
        settings(slo=slo_of(slo_with(spec.encode()).spec(), AGENT_DEFAULTS, ignore)[0]).qos.burst.policy
        == "auto"
    )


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
    assert read_policy(saved(text)).peers[63].pools == tuple(names)
