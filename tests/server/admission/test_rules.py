"""The webhook's decisions, with no cluster."""

import copy
import itertools
import random
from dataclasses import replace

import pytest

from lab.objects import ORIGIN, container, pod
from resourcereader.apis.liqo.objects import Grant, resource_slice
from resourcereader.documents.typed.reader import read
from resourcereader.kube.objects.namespaces import Namespace
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from resourcereader.model.selectors import matches
from resourcereader.policy.model import Policy
from resourcereader.policy.sharing import Sharing
from resourcereader_server.admission.confinement import nodes_of
from resourcereader_server.admission.review import RefusalError
from resourcereader_server.admission.rules import Terms, on_create
from tests.support.offer_cases import GPU
from tests.support.scheduling import random_pod

ROMES = Namespace("jobs", peer="rome")
IDLE = {"resourcereader.io/capacity": "idle"}
SPARE = {"name": "spare", "capacity": "idle"}
TAINTED = {
    "name": "gpu",
    "nodeSelector": {"matchLabels": {"gpu": "a"}},
    "tolerations": [{"key": GPU, "operator": "Exists"}],
}


def terms_of(pools, *grants):
    blank = resource_slice({"metadata": {"name": "s", "uid": "s"}})
    slices = [replace(blank, key=f"tenant/of-{each.pool}", grant=each) for each in grants]
    return Terms(
        sharing=Sharing(read(Policy, {"pools": pools})), slices_of=lambda _: slices, priority_class="peer"
    )


def admitted(item, terms, namespace=ROMES):
    verdict, item = on_create(item, namespace, terms), copy.deepcopy(item)
    for each in verdict.patch:
        _, part, key = each["path"].split("/")
        item[part].pop(key) if each["op"] == "remove" else item[part].update({key: each["value"]})
    return item, verdict.outcome


def pool_of(item, terms):
    """For pools that each select the label `pool`."""
    (required,) = admitted(item, terms)[0]["spec"]["affinity"]["nodeAffinity"].values()
    return required["nodeSelectorTerms"][0]["matchExpressions"][0]["values"][0]


def labelled(*pools):
    return [
        each | {"nodeSelector": {"matchLabels": {"pool": each.get("name") or each["prefix"]}}}
        for each in pools
    ]


@pytest.mark.parametrize(
    ("fields", "pool"),
    [
        ({}, "first"),
        ({"nodeSelector": IDLE}, "spare"),
        ({"nodeSelector": {"pool": "eu"}}, "eu"),
        ({"labels": {"virtualkubelet.liqo.io/nodename": "spare"}}, "spare"),
        ({"labels": {"virtualkubelet.liqo.io/nodename": "eu-rome"}}, "eu"),
        ({"labels": {"virtualkubelet.liqo.io/nodename": "eu-west-rome"}}, "eu-west"),
        ({"labels": {"virtualkubelet.liqo.io/nodename": "unknown"}}, "first"),
        ({"requests": {GPU: "1"}}, "gpu"),
        ({"requests": {BATCH_CPU: "100"}}, "spare"),
    ],
)
def test_what_a_pod_says_chooses_among_the_open_pools(fields, pool):
    pools = labelled(TAINTED, SPARE, {"name": "first"}, {"prefix": "eu"}, {"prefix": "eu-west"})
    assert pool_of(pod(on=None, **fields), terms_of(pools)) == pool


def test_the_slice_that_pays_for_a_pod_beats_what_the_consumer_writes():
    terms = terms_of(labelled({"name": "firm"}, SPARE), Grant("firm", {}), Grant("spare", {}, is_idle=True))
    # It ends in the start of the peer id's SHA-256, as Liqo names a slice's account.
    labels = {"liqo.io/creator-user": "of-spare-a8a4c692b93b", "offloading.liqo.io/nodename": "of-firm"}
    assert pool_of(pod(on=None, labels=labels), terms) == "spare"


def test_a_loan_opens_no_pool_that_has_since_become_firm():
    with pytest.raises(RefusalError, match="holds no grant"):
        admitted(pod(on=None), terms_of([{"name": "spare"}], Grant("spare", {}, is_idle=True)))


def test_a_firm_pod_cannot_take_the_loan_that_an_idle_pool_offers():
    with pytest.raises(RefusalError, match="no node of the pool firm"):
        admitted(
            pod("p", {BATCH_CPU: "100"}, on=None), terms_of([{"name": "firm"}, SPARE], Grant("firm", {}))
        )


def test_a_second_pass_changes_nothing():
    rng, terms = random.Random(15), terms_of([TAINTED, {"name": "firm"}, *labelled(SPARE)])
    own_affinity = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "Exists"}]}]}
    extras = {
        "nodeSelector": IDLE,
        "priorityClassName": "high",
        "tolerations": [{"operator": "Exists"}, {"key": "x", "effect": "PreferNoSchedule"}],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": own_affinity}},
    }
    outcomes = set()
    for _ in range(200):
        item = random_pod(rng, "p", None)
        item["spec"] |= {key: value for key, value in extras.items() if rng.random() < 0.5}
        once, outcome = admitted(item, terms)
        again = on_create(once, ROMES, terms)
        assert (again.outcome, again.patch, again.warnings) == (outcome, [], [])
        outcomes.add(outcome)
    assert outcomes == {"firm", "borrower"}


def test_the_affinity_matches_just_the_nodes_that_the_ledger_puts_in_the_pool():
    rng = random.Random(3)
    tests = [
        ("In", ["1"]),
        ("In", ["1", "3"]),
        ("NotIn", ["2"]),
        ("Exists", []),
        ("DoesNotExist", []),
        ("Gt", ["1"]),
        ("Lt", ["3"]),
    ]
    nodes = [
        {key: value for key, value in zip("ab", values, strict=True) if value}
        for values in itertools.product([None, "1", "2", "3"], repeat=2)
    ]
    for _ in range(200):
        selectors = [
            [
                {"key": rng.choice("ab"), "operator": operator, "values": values}
                for operator, values in rng.sample(tests, rng.randint(1, 2))
            ]
            for _ in range(3)
        ]
        policy = terms_of(
            [
                {"name": f"p{n}", "nodeSelector": {"matchExpressions": each}}
                for n, each in enumerate(selectors)
            ]
        ).sharing.policy
        try:
            terms = nodes_of(policy.pools[-1], policy, policy.pools, set())
        except RefusalError:
            terms = ()
        for labels in nodes:
            matching = [matches(each.nodes.selector, labels) for each in policy.pools]
            assert any(matches(term, labels) for term in terms) == (matching == [False, False, True])


def test_the_downward_api_gives_what_it_would_have():
    def reading(resource, **more):
        return {"resourceFieldRef": {"resource": resource, **more}}

    sources = [
        reading("limits.cpu"),
        reading("requests.cpu", divisor="1m"),
        reading("requests.memory", divisor="1Mi"),
        reading("requests.cpu", containerName="helper", divisor="0"),
        reading("limits.memory"),
        reading("limits.ephemeral-storage"),
    ]
    app = container(
        "app", {"cpu": "250m", "memory": "1G"}, env=[{"name": "V", "valueFrom": each} for each in sources]
    )
    app["resources"]["limits"] = {"cpu": "1500m"}
    files = {"downwardAPI": {"items": [{"path": "cpu", **reading("limits.cpu", containerName="app")}]}}
    volumes = [{"name": "plain", **files}, {"name": "projected", "projected": {"sources": [files]}}]
    item, _ = admitted(
        pod(on=None, containers=[app, container("helper", {"cpu": "3"})], volumes=volumes), terms_of([SPARE])
    )
    values = [each.get("value", "left") for each in item["spec"]["containers"][0]["env"]]
    assert values == ["2", "250", "954", "3", "left", "left"]
    plain, projected = item["spec"]["volumes"]
    for each in (plain, projected["projected"]["sources"][0]):
        (file,) = each["downwardAPI"]["items"]
        assert file.keys() == {"path", "fieldRef"}
        assert item["metadata"]["annotations"][file["fieldRef"]["fieldPath"].split("'")[1]] == "2"


def test_a_pod_level_request_raises_no_containers_limit():
    limited = {"requests": {"cpu": "100m"}, "limits": {"cpu": "500m"}}
    containers = [{"name": name, "resources": limited} for name in "ab"]
    item, _ = admitted(
        pod(on=None, containers=containers, resources={"requests": {"cpu": "800m"}}), terms_of([SPARE])
    )
    sides = [[each["resources"][side][BATCH_CPU] for side in limited] for each in item["spec"]["containers"]]
    assert sides == [["500", "500"], ["300", "500"]]


def test_a_pod_that_asks_for_nothing_gets_a_request_that_marks_it():
    item, _ = admitted(pod(on=None, labels={ORIGIN: "rome"}), terms_of([SPARE]), Namespace("plain"))
    requests = item["spec"]["containers"][0]["resources"]["requests"]
    assert requests == {"cpu": "0", "memory": "0", BATCH_CPU: "10", BATCH_MEMORY: "16Mi"}
