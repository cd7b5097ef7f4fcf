import json
import re
from decimal import Decimal

import pytest

from lab.objects import node, pod
from resourcereader import RefusedError
from resourcereader_clients import Client
from tests.support.helpers import on_terminal, one_message, run_cli, write_policy, write_snapshot
from tests.support.offer_cases import GPU


@pytest.fixture
def source(tmp_path):
    snapshot = write_snapshot(
        tmp_path / "c.json",
        node("a", {"cpu": "40", GPU: "1"}),
        node("crowded", {"cpu": "1"}),
        node("down", ready="False"),
        node("cordoned", {"cpu": "4"}, unschedulable=True),
        node("tainted", {"cpu": "2"}, taints=[{"key": "k", "effect": "NoExecute"}]),
        node("full", {"cpu": "3", "pods": "0"}),
        pod("local", {"cpu": "5", "memory": "1234567890"}),
        pod("large", {"cpu": "1500m"}, on="crowded"),
        pod("oslos", {"cpu": "3"}, origin="oslo"),
        pod("romes", {"cpu": "2"}, origin="rome"),
        pod("stranded", {"cpu": "1"}, on="down", origin="rome"),
    )
    pools = [
        {"name": "nodes", "reserve": {"cpu": 3}},
        {"name": "burst", "fixed": {"cpu": 10, "memory": 1, "pods": 1}},
    ]
    policy = write_policy(
        tmp_path / "p.json", share=90, pools=pools, peers=[{"id": "rome", "max": {"cpu": "20"}}]
    )
    return ("--snapshot", snapshot, "--policy", policy)


def lines(resource):
    return [tuple(line.values()) for line in resource["lines"]], resource["offer"]


def test_shows_each_step_from_allocatable_to_the_offer(serve, source):
    asked = ("--cluster-id", "rome", "--nodes", "-o", "json")
    printed = run_cli("explain", "--server", serve(*source, "--insecure-explain").address, *asked).stdout
    assert printed == run_cli("explain", *source, *asked).stdout
    nodes, burst = json.loads(printed)["pools"]
    assert lines(nodes["resources"]["cpu"]) == (
        [
            ("allocatable", "", "58"),
            ("unusable", "cordoned", "-4"),
            ("unusable", "no pod slot", "-3"),
            ("unusable", "not ready", "-8"),
            ("unusable", "tainted", "-2"),
            ("held_locally", "", "-6500m"),
            ("held_by_peer", "oslo", "-3"),
            ("held_by_peer", "rome", "-2"),
            ("overcommitted", "", "500m"),
            ("own", "rome", "3"),
            ("reserve", "", "-3"),
            ("share", "90%", "-3"),
            ("cap", "", "-7"),
        ],
        "20",
    )
    assert lines(nodes["resources"][GPU]) == (
        [("allocatable", "", "1"), ("share", "90%", "-100m"), ("rounding", "", "-900m")],
        "0",
    )
    assert lines(burst["resources"]["cpu"]) == ([("fixed", "", "10"), ("share", "90%", "-1")], "9")
    assert [(each["name"], each["unusable"], each["free"]["cpu"]) for each in nodes["nodes"][:2]] == [
        ("a", "", "30"),
        ("cordoned", "cordoned", "0"),
    ]


def test_the_digits_in_the_table_add_up_and_a_pipe_gets_no_bar(source):
    printed = run_cli("explain", *source, "--cluster-id", "rome").stdout
    blocks = [re.findall(r"^  .*?  +([-+]?[0-9.]+)", block, re.MULTILINE) for block in printed.split("\n\n")]
    blocks = [list(map(Decimal, figures)) for figures in blocks if figures]
    assert len(blocks) == 7
    assert all(sum(figures[:-1]) == figures[-1] for figures in blocks)
    assert "█" not in printed
    assert "NODE" not in printed


def test_a_terminal_gets_a_bar_for_each_resource(source):
    bars = re.findall(
        r"^(\S+)  ([█▓▒░]+)", on_terminal("explain", *source, "--cluster-id", "rome"), re.MULTILINE
    )
    assert [name for name, _ in bars] == ["cpu", "memory", "pods", GPU, "cpu", "memory", "pods"]
    # Of 58 cores in 40 cells: 20 are offered, 33 are available and 41 are usable.
    assert bars[0][1] == "█" * 13 + "▓" * 9 + "▒" * 6 + "░" * 12


def test_plaintext_callers_are_refused_unless_the_server_allows_them(serve, source):
    server = serve(*source)
    with Client(server.address) as client, pytest.raises(RefusedError) as caught:
        client.explain("rome")
    assert caught.value.code == "PERMISSION_DENIED"
    assert "--insecure-explain" in one_message(run_cli("explain", "--server", server.address))
