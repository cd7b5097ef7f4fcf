"""`estimate`, from a CSV, a real Prometheus and a stand-in for metrics-server."""

import csv
import gzip
import json
import random
import time
from datetime import UTC, datetime

import pytest

from lab.crds import install_crd, remove_crd
from lab.objects import node
from lab.prometheus import running_prometheus
from tests.support.front_door import FrontDoor
from tests.support.helpers import on_terminal, one_message, run_cli

GIB = 1 << 30
HEADER = "time,node,cpu_allocatable,cpu_used,memory_allocatable,memory_used"
START = int(time.time()) // 3600 * 3600 - 3 * 86_400 - 7200
TIMES = range(START, START + 3 * 86_400, 300)


def used(name, at):
    """Cores and GiB. The node b has a busy hour each day, and one surprise."""
    is_busy, is_surprise = name == "b" and (at - START) // 3600 % 24 == 5, name == "b" and at == TIMES[700]
    return (5.5 if is_busy else 1.5), (55 if is_surprise else 25)


def stamp(at):
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


ROWS = [
    f"{stamp(at)},{name},10,{used(name, at)[0]},100Gi,{used(name, at)[1]}Gi" for name in "ab" for at in TIMES
]


@pytest.fixture
def estimate(tmp_path):
    def run(content, *flags):
        (tmp_path / "u.csv").write_bytes(
            content if isinstance(content, bytes) else "\n".join(content).encode()
        )
        return run_cli("estimate", "--usage", tmp_path / "u.csv", *flags)

    return run


def loans_of(estimate, tmp_path, rows):
    assert estimate([HEADER, *rows], "--loans", tmp_path / "l.csv", "-o", "json").returncode == 0
    return {
        (row["time"], row["node"]): (float(row["cpu"]), int(row["memory"]) / GIB)
        for row in csv.DictReader((tmp_path / "l.csv").read_text().splitlines())
    }


def test_a_steady_node_lends_as_without_a_horizon_and_a_surprise_breaks_one_horizon_of_loans(estimate):
    answer = json.loads(estimate([HEADER, *ROWS], "-o", "json", "--price", "cpu=0.1").stdout)
    steady, other = answer["nodes"]
    assert steady["cpu"] == {"lent": 0.51, "broken": 0, "meanLoan": pytest.approx(5.1, rel=0.002)}
    assert (steady["memory"]["lent"], steady["worthAMonth"]) == (0.3, pytest.approx(5.1 * 73, rel=0.002))
    # The first quarter and the last six hours are not scored. The 72 loans before the surprise break.
    all_lent = other["memory"]["lent"] * 100 * GIB * (len(TIMES) * 3 // 4 - 72)
    assert other["memory"]["broken"] * all_lent == pytest.approx(72 * 30 * GIB)
    assert (other["cpu"]["broken"], other["cpu"]["lent"] < 0.4) == (0, True)
    assert 0 < answer["memory"]["broken"] < other["memory"]["broken"]


def test_nodes_that_come_and_go_count_for_the_time_that_they_were_there(estimate):
    hours = range(30 * 24)
    rows = [f"{stamp(START + hour * 3600)},short-{hour // 72},10,0,100Gi,25Gi" for hour in hours]
    rows += [f"{stamp(START + hour * 3600)},by-day,10,0,100Gi,25Gi" for hour in hours if hour % 24 < 8]
    answer = json.loads(estimate([HEADER, *rows], "-o", "json").stdout)
    assert answer["cpu"]["meanLoan"] == pytest.approx(6 + 2, rel=0.01)
    assert {each["cpu"]["lent"] for each in answer["nodes"]} == {0.6, None}
    assert "10 of the nodes is too short" in answer["notes"][0]


def test_there_is_a_loan_for_each_row_and_cutting_the_file_short_changes_no_earlier_one(estimate, tmp_path):
    whole = loans_of(estimate, tmp_path, ROWS)
    short = loans_of(estimate, tmp_path, [row for row in ROWS if row < stamp(TIMES[690])])
    assert (len(whole), len(short), whole[stamp(START), "a"]) == (len(ROWS), 2 * 690, (5.1, 30))
    assert short.items() <= whole.items()


def test_a_spreadsheets_way_of_saving_gives_the_same(estimate):
    shuffled = random.Random(1).sample(ROWS, len(ROWS))
    continental = [
        each.replace(",", ";").replace(".", ",").replace("T", " ").replace("Z", "") + ";;"
        for each in shuffled
    ]
    forms = (
        "\r\n".join(["Usage in March", HEADER.upper().replace(",", ";"), *continental, ";;;;;"]).encode(
            "utf-8-sig"
        ),
        "\n".join([HEADER, *shuffled, shuffled[0]]).replace(",", "\t").encode("utf-16"),
        gzip.compress(
            "\n".join(
                ",".join(f'"{cell}"' for cell in row.split(",")[::-1]) for row in (HEADER, *ROWS)
            ).encode()
        ),
    )
    assert {estimate(each, "-o", "json").stdout for each in forms} == {
        estimate([HEADER, *ROWS], "-o", "json").stdout
    }


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (
            [HEADER, ROWS[0], ROWS[1].replace("1.5", "lots")],
            "u.csv: line 3: cpu_used: 'lots' is not a quantity",
        ),
        ([HEADER, ROWS[0].replace("25Gi", "-1")], "line 2: memory_used: '-1' is negative"),
        ([HEADER, "03/04/2026,a,1,1,1,1"], "line 2: time: '03/04/2026' is not a time"),
        ([HEADER, ROWS[0].replace("1.5", "1,5")], "line 2: has 7 cells"),
        ([HEADER, f"{stamp(START)},a,10"], "line 2: has 3 cells"),
        ([HEADER, ROWS[0], ROWS[1], ROWS[0].replace("1.5", "2")], "line 4: has other figures than line 2"),
        ([HEADER.replace("cpu_used", "cpu"), ROWS[0]], "no header with the columns cpu_used"),
        ([HEADER], "no rows"),
        ([HEADER, "x" * 70_000], "line 2: is longer than"),
        (gzip.compress("\n".join([HEADER, *ROWS]).encode())[:-40], "cut short"),
    ],
)
def test_a_bad_file_gives_one_message(estimate, content, complaint):
    assert complaint in one_message(estimate(content))


def test_a_person_gets_pools_horizons_and_a_page_in_which_names_stay_text(estimate, tmp_path):
    rows = [f"{row},{'<b>calm' if ',a,' in row else 'busy'}" for row in ROWS]
    shown = " ".join(estimate([f"{HEADER},pool", *rows], "--report", tmp_path / "r.html").stdout.split())
    assert "<b>calm 5.1 51% 0.0% 30.0 30% 0.0% busy" in shown
    assert all(f" {each} " in shown for each in ("none, judged over 6h", "1h", "1d"))
    page = (tmp_path / "r.html").read_text()
    assert ("&lt;b&gt;calm" in page, page.count("<polygon"), "//" in page) == (True, 6, False)
    assert "Replaying" in on_terminal("estimate", "--usage", tmp_path / "u.csv")


def counter(rate_at):
    total = 0
    for at in range(START - 600, TIMES[-1] + 1, 150):
        total += 150 * rate_at(-(-at // 300) * 300)
        yield at, total


def test_a_real_prometheus_gives_what_the_same_csv_does(programs, estimate, tmp_path):
    def gauge(value_at):
        return [(at, value_at(at)) for at in TIMES]

    exporter, root = 'instance="192.0.2.1:9100"', 'id="/",node="b"'
    past = {
        'kube_node_info{internal_ip="192.0.2.1",node="a"}': gauge(lambda _: 1),
        f"node_memory_MemTotal_bytes{{{exporter}}}": gauge(lambda _: 101 * GIB),
        f"node_memory_MemAvailable_bytes{{{exporter}}}": gauge(lambda _: 76 * GIB),
        f'node_cpu_seconds_total{{{exporter},mode="idle"}}': counter(lambda _: 8.5),
        **{
            f'node_cpu_seconds_total{{{exporter},job="{job}",mode="user"}}': counter(lambda _: 1.5)
            for job in ("x", "twice")
        },
        f'node_cpu_seconds_total{{{exporter},mode="user",pod="replaced"}}': list(counter(lambda _: 1.5))[
            :500
        ],
        f"container_cpu_usage_seconds_total{{{root}}}": counter(lambda at: used("b", at)[0]),
        f"container_memory_working_set_bytes{{{root}}}": gauge(lambda at: used("b", at)[1] * GIB),
    }
    for name in ("a", "b", "unscraped"):
        past[f'kube_node_labels{{label_example_com_pool="of-{name}",node="{name}"}}'] = gauge(lambda _: 1)
        for resource, size in (("cpu", 10), ("memory", 100 * GIB)):
            past[f'kube_node_status_allocatable{{node="{name}",resource="{resource}"}}'] = gauge(
                lambda _, size=size: size
            )
    # So few that a day is too much for one query.
    with running_prometheus(tmp_path, past, "--query.max-samples=700") as url:
        result = run_cli(
            "estimate", "--prometheus", url, "--since", "4d", "--pool-label", "example.com/pool", "-o", "json"
        )
        assert "it needs kube-state-metrics" in one_message(
            run_cli("estimate", "--prometheus", url, "--since", "1h")
        )
    answer, expected = (
        json.loads(result.stdout or result.stderr),
        json.loads(estimate([HEADER, *ROWS], "-o", "json").stdout),
    )
    for resource in ("cpu", "memory"):
        assert answer[resource] == pytest.approx(expected[resource], rel=0.01)
    assert ([each["name"] for each in answer["pools"]], "unscraped" in answer["notes"][0]) == (
        ["of-a", "of-b"],
        True,
    )


def test_the_bearer_token_is_sent_and_what_is_no_prometheus_is_named(tmp_path):
    (tmp_path / "token").write_text("secret\n")
    with FrontDoor() as door:
        result = run_cli("estimate", "--prometheus", door.url, "--token-file", tmp_path / "token")
    assert "not as Prometheus does" in one_message(result)
    assert door.last_authorization == "Bearer secret"


def test_with_only_a_kubeconfig_it_says_that_this_is_one_moment(cluster):
    api, flags = cluster.api, ("estimate", "--kubeconfig", cluster.kubeconfig)
    api.create(node("a", {"cpu": "10", "memory": "100Gi"}))
    assert "no working metrics-server" in one_message(run_cli(*flags))
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "metrics.k8s.io",
        "scope": "Cluster",
        "names": {"kind": "NodeMetrics", "plural": "nodes"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    install_crd(
        api,
        {
            "metadata": {
                "name": "nodes.metrics.k8s.io",
                "annotations": {"api-approved.kubernetes.io": "unapproved"},
            },
            "spec": spec,
        },
    )
    try:
        figures = {
            "apiVersion": "metrics.k8s.io/v1beta1",
            "kind": "NodeMetrics",
            "usage": {"cpu": "1499999999n", "memory": "26214400Ki"},
        }
        api.call("POST", "/apis/metrics.k8s.io/v1beta1/nodes", figures | {"metadata": {"name": "a"}})
        shown = run_cli(*flags).stdout
    finally:
        remove_crd(api, "nodes.metrics.k8s.io")
    assert "1 node could lend 5.1 cores and 30.0 GiB" in shown
    assert "This is one moment" in shown
