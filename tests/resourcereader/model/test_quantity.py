from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab.cluster import PODS
from lab.objects import pod
from resourcereader import InputError, Quantity
from resourcereader.model.resources import quantity_of


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("0", "0"), ("-0Gi", "0"), ("1.5", "1500m"), ("1000m", "1"), ("1000", "1k"),
        (".5", "500m"), ("5.", "5"),
        ("+007", "7"), ("1.5Gi", "1536Mi"), ("1024Mi", "1Gi"), ("0.5Ki", "512"), ("1000Ki", "1000Ki"),
        ("1.0001Ki", "1024102400u"), ("1E", "1E"), ("1E3", "1e3"), ("12e4", "120e3"), ("1e-3", "1e-3"),
        ("1000e-3", "1"), ("0.1n", "1n"), ("-0.1n", "-1n"), ("1e-999999999", "1e-9"), ("-1.5Gi", "-1536Mi"),
        ("9Ei", "9223372036854775807"), ("9007199254740993", "9007199254740993"), ("1000E", "1e21"),
    ],
)  # fmt: skip
def test_prints_the_canonical_form(text, canonical):
    assert str(Quantity.parse(text)) == canonical


@pytest.mark.parametrize(
    "text",
    ["", " 1", "1\n", "1 Gi", "1K", "1gi", "1GB", "1ki", "Gi", ".", "1e", "1e1.5", "1Gie3",
     "1,5", "1_0", "0x1", "nan", "\u0663", "1e999999999", "9" * 5000],
)  # fmt: skip
def test_refuses_what_the_grammar_does_not_allow(text):
    with pytest.raises(InputError):
        Quantity.parse(text)


def test_is_exact_and_compares_by_value():
    assert Quantity.parse("0.1").value == Fraction(1, 10)
    assert Quantity.parse("1Ki") == Quantity.parse("1024") > Quantity.parse("1k")


@given(
    st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**40), st.sampled_from([1, 1000, 1024, 2**20])
)
def test_what_is_sent_is_canonical_and_loses_nothing(resource, digits, scale):
    sent = str(quantity_of(resource, digits * scale))
    assert str(Quantity.parse(sent)) == sent
    assert Quantity.parse(sent).value * (1000 if resource == "cpu" else 1) == digits * scale


SUFFIXES = ["", "n", "u", "m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti", "e0", "e4", "E-2", "e-12"]
# The trailing zeros keep Kubernetes from echoing a spelling that it takes for canonical.
spellings = st.builds(
    "{}.{}{}{}".format,
    st.integers(0, 999_999) | st.sampled_from([1000, 1024, 2048]),
    st.text("0125", max_size=11),
    st.just("0" * 20),
    st.sampled_from(SUFFIXES),
)


@settings(max_examples=30)
@given(st.lists(spellings, min_size=30, max_size=30))
def test_agrees_with_the_api_server(shared_cluster, texts):
    volumes = [{"name": f"v{index}", "emptyDir": {"sizeLimit": text}} for index, text in enumerate(texts)]
    stored = shared_cluster.api.call("POST", f"{PODS}?dryRun=All", pod(volumes=volumes))
    theirs = [volume["emptyDir"]["sizeLimit"] for volume in stored["spec"]["volumes"]]
    assert [str(Quantity.parse(text)) for text in texts] == theirs


def test_quantities_add_subtract_and_compare_like_numbers():
    half, memory = Quantity.parse("500m"), Quantity.parse("1Gi")
    assert [str(each) for each in (half + half, 2 - half, half - 0.6, sum([memory, memory]))] == [
        "1",
        "1500m",
        "-100m",
        "2Gi",
    ]
    assert (float(half), 0.1 < half <= 0.5, half == 0.5, half > memory, half == "500m") == (
        0.5,
        True,
        True,
        False,
        False,
    )
    assert len({Quantity.parse("2000m"), 2, half, 0.5}) == 2
    with pytest.raises(TypeError):
        half + "1"
