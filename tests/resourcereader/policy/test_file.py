import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from resourcereader import InputError
from resourcereader.documents.typed.records import keys_of
from resourcereader.policy import file
from resourcereader.policy.doubts import doubts_about
from resourcereader.policy.model import PeerPolicy, Policy, PoolPolicy
from tests.resourcereader.policy.test_keys import CASES
from tests.support.helpers import one_message, run_cli

ROOT = Path(__file__).parents[3]
SCHEMA = file.policy_schema()
EXAMPLE = (ROOT / "examples/policy.yaml").read_text()
DOCUMENTED = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.DOTALL)


def read(tmp_path, content):
    (tmp_path / "policy").write_bytes(content if isinstance(content, bytes) else content.encode())
    return file.read_policy(str(tmp_path / "policy"))


def fits_schema(text):
    return jsonschema.Draft202012Validator(SCHEMA).is_valid(yaml.safe_load(text))


# The file, what the message must say, and whether the schema can tell too.
REFUSED = [
    ("", "is empty", True),
    ("# just a comment\n---\n", "is empty", True),
    ("- share: 80", "expected keys with values, found a list", True),
    ("shar: 80", "shar: unknown key; did you mean 'share'?", True),
    ("unknownpeers: deny", "did you mean 'unknownPeers'?", True),
    ("share: 80\npools:", "pools: has no value", True),
    ("share: 180", "share: '180' is not a percentage from 0 to 100", True),
    ("share: true", "share: 'true' is not a percentage", True),
    ("share: 80\nshare: 10", "line 2, column 1: the key 'share' appears twice", False),
    ("share: 80\n---\nshare: 10", "the key 'share' is in more than one document", False),
    ("divide: maybe", "divide: expected true or false, found 'maybe'", True),
    ("unknownPeers: denny", "unknownPeers: 'denny' is not allowed; did you mean 'deny'?", True),
    ("resources: {cpu: 50}", "resources.cpu: expected keys with values, found '50'", True),
    (
        "pools: [{name: a, nodeSelecter: {}}]",
        "pools[0].nodeSelecter: unknown key; did you mean 'nodeSelector'?",
        True,
    ),
    (
        "pools: [{nodeSelector: {zone: x}}]",
        "pools[0].nodeSelector.zone: unknown key; expected matchLabels",
        True,
    ),
    (
        "pools: [{nodeSelector: {matchExpressions: [{key: a, operator: in}]}}]",
        "operator: 'in' is not allowed; did you mean 'In'?",
        True,
    ),
    (
        "pools: [{nodeSelector: {matchExpressions: [{key: a, operator: In}]}}]",
        "values: In needs at least one",
        False,
    ),
    (
        "pools: [{tolerations: [{value: x}]}]",
        "tolerations[0]: a toleration without a key needs the operator Exists",
        False,
    ),
    (
        "pools: [{name: a}, {name: b}, {name: a, fixed: {}}]",
        "pools[2]: duplicate: the name 'a' is already used by pools[0]",
        False,
    ),
    ("pools: [{}, {fixed: {}}]", "pools[1]: duplicate: the name '(default)'", False),
    ("pools: [{upstream: 'h:1'}, {upstream: 'h:1', name: x}]", "duplicate: the upstream h:1", False),
    ("pools: [{name: a, prefix: b}]", "pools[0]: has both name and prefix", True),
    ("pools: [{fixed: {}, nodeSelector: {}}]", "has both fixed and nodeSelector", True),
    ("pools: [{upstream: reader}]", "pools[0].upstream: 'reader' is not HOST:PORT", True),
    ("pools: [{upstream: 'h:1', tls: {cert: c}}]", "pools[0].tls: a TLS certificate and its key", True),
    ("pools: [{tls: {}}]", "has tls but no upstream", True),
    ("pools: [{reserve: {memory: 4GB}}]", "pools[0].reserve.memory: '4GB' is not a quantity", True),
    ("pools: [{fixed: {cpu: -1}}]", "fixed.cpu: '-1' is negative", True),
    ('pools: [{name: "a\\e[2J"}]', r"name: 'a\x1b[2J' is not a name", False),
    ("peers: [{share: 5}]", "peers[0].id: is missing", True),
    ("peers: [{id: a}, {id: a}]", "peers[1]: duplicate: the id 'a'", False),
    ("peers: [{id: a, weight: 0}]", "weight: '0' is not a number above 0", True),
    ("peers: [{id: a, max: {cpus: 1}}]", "peers[0].max.cpus: unknown resource; did you mean 'cpu'?", False),
    (
        "pools: [{name: general}]\npeers: [{id: a, pools: [genral]}]",
        "pools[0]: there is no pool 'genral'; did you mean 'general'?",
        False,
    ),
    ("peers: [" + "{id: a}," * 1025 + "]", "peers: has 1,025 entries; the limit is 1,024", True),
    ("#" * (1 << 20) + "\nshare: 1", "larger than the limit of 1 MiB", False),
]


@pytest.mark.parametrize(("text", "cause", "schema_tells"), REFUSED, ids=[cause for _, cause, _ in REFUSED])
def test_an_invalid_file_names_its_path_the_field_and_the_cause(tmp_path, text, cause, schema_tells):
    with pytest.raises(InputError) as caught:
        read(tmp_path, text)
    assert str(caught.value).startswith(f"{tmp_path}/policy: ")
    assert cause in str(caught.value)
    assert not (schema_tells and fits_schema(text))


@pytest.mark.parametrize(
    "content",
    [
        EXAMPLE.encode("utf-8-sig"),
        EXAMPLE.replace("\n", "\r\n").encode("utf-16"),
        json.dumps(yaml.safe_load(EXAMPLE), indent="\t"),
        EXAMPLE.replace("80", '"80 %"').replace('"4"', "4.0"),
        "---\n" + EXAMPLE.replace("peers:", "---\npeers:") + "---\n",
    ],
    ids=["bom", "utf-16 with crlf", "json with tabs", "other spellings of numbers", "several documents"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert read(tmp_path, content) == read(tmp_path, EXAMPLE)


def test_the_schema_takes_every_valid_policy():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert [
        text
        for text in (EXAMPLE, *DOCUMENTED, *(text for text, _ in CASES.values()))
        if not fits_schema(text)
    ] == []


def test_the_docs_have_a_sound_example_of_each_key(tmp_path):
    assert [doubt for text in DOCUMENTED for doubt in doubts_about(read(tmp_path, text))] == []
    policies = [yaml.safe_load(text) for text in DOCUMENTED]
    pools, peers = (
        [each for policy in policies for each in policy.get(key, ())] for key in ("pools", "peers")
    )
    assert set().union(*policies) == keys_of(Policy).keys()
    assert set().union(*pools) == keys_of(PoolPolicy).keys()
    assert set().union(*peers) == keys_of(PeerPolicy).keys()
    assert set().union(*(pool.get("tls", ()) for pool in pools)) == set(
        SCHEMA["properties"]["pools"]["items"]["properties"]["tls"]["properties"]
    )


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("share: 0.8", "80 means 80%"),
        ("peers: [{id: a, weight: 2}]", "no effect without divide"),
        ("peers: [{id: a, max: {gpu: 0}}]", "need a domain"),
        ("resources: {gpu: {share: 0}}", "resources: no node has"),
        ("pools: [{reserve: {gpu: 1}}]", "reserve: no node has"),
        ("divide: true", "nobody is offered anything"),
        ("pools: [{name: all}, {name: gpu, nodeSelector: {matchLabels: {a: b}}}]", "pools[1]: gets no node"),
        ("pools: [{name: My_Pool}]", "cannot name a node"),
        ("pools: [{fixed: {cpu: 1}}]", "has no memory or pods"),
        ("pools: [{upstream: 'h:1'}]\npeers: [{id: a, pools: [theirs]}]", "an upstream must offer it"),
    ],
)
def test_what_is_valid_but_odd_gets_a_warning(tmp_path, text, doubt):
    (only,) = doubts_about(read(tmp_path, text))
    assert doubt in only


def test_check_and_serve_give_the_same_verdict(tmp_path):
    good = run_cli("check", ROOT / "examples/policy.yaml")
    assert (good.returncode, good.stderr, "valid" in good.stdout) == (0, "", True)
    assert json.loads(run_cli("check", "--schema").stdout) == SCHEMA
    (tmp_path / "bad").write_text("shar: 80")
    message = one_message(run_cli("check", tmp_path / "bad"))
    assert message == one_message(run_cli("serve", "--policy", tmp_path / "bad", "--listen", "127.0.0.1:0"))
    assert message == f"Error: {tmp_path}/bad: shar: unknown key; did you mean 'share'?"
