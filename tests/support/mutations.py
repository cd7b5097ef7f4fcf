"""Valid samples, damaged in their structure or in their bytes.

Every run tries the same few cases. `FUZZ_EXAMPLES=5000 pytest -k fuzz` tries that many new ones a test.
"""

import copy
import json
import os

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "0"))
_DEEP = "<deep>"

ODD_TEXTS = (
    *("", " ", "\0", "\n", "\ud800", "\u202e", "é", "\u0663", "²", "../..", "a" * 5000, "9" * 5000),
    *("-1", "0", "+1", "1.", ".", "1e1000", "1e1001", "1e-99999", "9Ei", "1_0", "NaN", "100%", "true"),
    *("0000-01-01T00:00:00Z", "9999-12-31T23:59:60Z", "List", "Node", "Pod", "Gt", "Exists", "<<", "items"),
)
ODD_VALUES = (None, True, False, 0, -1, 1.5, 2**63, 1e308, [], {}, [None], [[]], [{}], {"": None}, _DEEP)
_TOKENS = (
    *(bytes([byte]) for byte in b'\0\xff\x80\n\t "\\[]{},:-#|?!'),
    *(b"&a ", b"*a", b"<<: ", b"\n---\n", b"\\ud800", b"\xef\xbb\xbf", b"null", b"1e999", b"-1", b"max"),
    *(b"9" * 5000, b"[" * 2000, b"\xff" * 11),
)


def fuzz(**strategies):
    def decorate(test):
        test = settings(max_examples=_EXAMPLES or 30, derandomize=not _EXAMPLES)(given(**strategies)(test))
        return pytest.mark.timeout(0)(test) if _EXAMPLES else test

    return decorate


def nested(levels):
    """As JSON, since Python's encoder would refuse."""
    return '{"a":' * levels + "1" + "}" * levels


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


@st.composite
def reshaped(draw, sample):
    """With a few members replaced, dropped, renamed or moved."""
    root = [copy.deepcopy(sample)]
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(root))
        parent, key = places[draw(st.integers(0, len(places) - 1))]
        step = draw(st.sampled_from(["value", "text", "drop", "rename", "move"]))
        if step == "drop" and parent is not root:
            del parent[key]
        elif step == "rename" and isinstance(parent, dict):
            parent[draw(st.sampled_from([key.upper(), *ODD_TEXTS]))] = parent.pop(key)
        elif step == "move":
            source, name = places[draw(st.integers(0, len(places) - 1))]
            parent[key] = copy.deepcopy(source[name])
        else:
            parent[key] = copy.deepcopy(draw(st.sampled_from(ODD_TEXTS if step == "text" else ODD_VALUES)))
    return root[0]


@st.composite
def reshaped_json(draw, sample):
    # Where Python's recursion limit lies, one walk of a document can pass and the next fail.
    levels = draw(st.sampled_from([99, 101, 400, 600, 5000]) | st.integers(850, 1000))
    return json.dumps(draw(reshaped(sample))).replace(f'"{_DEEP}"', nested(levels)).encode()


@st.composite
def corrupted(draw, sample):
    data = bytearray(sample)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        new = draw(st.sampled_from(_TOKENS) | st.binary(max_size=4))
        data[start : start + draw(st.sampled_from([0, len(new), 1, 8, len(data)]))] = new
    return bytes(data)


def damaged_bytes(sample):
    return corrupted(sample) | st.binary()


def damaged_json(sample):
    return reshaped_json(sample) | corrupted(json.dumps(sample).encode())


def damaged_document(sample):
    """JSON or YAML."""
    as_yaml = reshaped(sample).map(lambda value: yaml.safe_dump(value).encode())
    return damaged_json(sample) | as_yaml | damaged_bytes(yaml.safe_dump(sample).encode())
