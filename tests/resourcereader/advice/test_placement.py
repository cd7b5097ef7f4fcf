"""Rules between pods, and claims. The scheduler is the oracle for the counts; the rest is ours alone."""

import json
import subprocess

import pytest

from lab.devices import allocated_claim, asking, claim_template, device_class, device_slice, gpu
from lab.objects import container, node, pod
from lab.oracle import play
from lab.scenarios import HOST, scenario
from resourcereader.advice.manifest import demand_of_json, parts_of_json, whole_json, workload_json
from resourcereader.policy.file import parse_policy
from resourcereader_clients import Client
from resourcereader_clients.readers.assembly import ChainSettings, open_chain
from tests.support.helpers import run_cli, write_snapshot

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
WEB = {"matchLabels": {"app": "web"}}
NODES = [
    node(name, labels={HOST: name, "zone": zone, "kind": kind})
    for name, zone, kind in ("axp", "bxq", "cyp", "dyq")
]
TWO_POOLS = "pools: [{name: p, nodeSelector: {matchLabels: {kind: p}}}, {name: q}]"


def term(kind, key=HOST, **fields):
    return {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": WEB, **fields}]}}


def spread(key="zone", **fields):
    return [
        {
            "topologyKey": key,
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": WEB,
            **fields,
        }
    ]


def web(name="web", **spec):
    return pod(name, {"cpu": "2"}, **({"on": None} | spec), labels={"app": "web"})


def deployment(made, replicas=1):
    template = {"metadata": {"labels": made["metadata"]["labels"]}, "spec": made["spec"]}
    metadata = {"name": made["metadata"]["name"], "namespace": made["metadata"]["namespace"]}
    return {"kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas, "template": template}}


@pytest.fixture
def fit(tmp_path):
    async def ask(manifest, *items, policy="share: 100", peer="", whole=False):
        settings = ChainSettings(snapshot=str(write_snapshot(tmp_path / "cluster.json", *NODES, *items)))
        async with open_chain(settings, parse_policy(policy)) as chain:
            await chain.until_read(5)
            if whole:
                return await chain.advisor.fit_whole(parts_of_json(whole_json(manifest)), peer)
            return await chain.advisor.fit(
                demand_of_json(workload_json(manifest), through_liqo=bool(peer)), peer
            )

    return ask


@pytest.mark.parametrize("seeds", [range(11), range(11, 22)], ids=str)
def test_fit_agrees_with_the_scheduler_from_a_server_and_from_a_dump(
    cluster, serve, tmp_path, programs, seeds
):
    server = serve("--kubeconfig", cluster.kubeconfig)
    kinds = "nodes,pods,namespaces,resourceslices,resourceclaims,deviceclasses,resourceclaimtemplates"
    dump = [
        programs("kubectl"),
        f"--kubeconfig={cluster.kubeconfig}",
        f"--cache-dir={tmp_path}",
        "get",
        kinds,
        "-Aojson",
    ]

    def ask(replica):
        answer = client.fit(replica)
        (tmp_path / "replica.json").write_text(json.dumps(replica))
        words = ("fit", tmp_path / "replica.json", "--snapshot", "-", "-o", "json")
        result = run_cli(*words, input=subprocess.check_output(dump, text=True))
        offline = json.loads(result.stdout)
        assert (offline["replicas"], offline["upperBound"], result.stderr) == (
            answer.replicas,
            answer.upper_bound,
            "",
        )
        return answer

    with cluster.start_scheduler(), Client(server.address) as client:
        for seed in seeds:
            outcome = play(cluster.api, made := scenario(seed), ask)
            assert outcome.is_right, (seed, made.features, outcome)
            assert not (made.must_be_exact and outcome.fit.upper_bound), (seed, made.features, outcome)


@pytest.mark.parametrize(
    ("replica", "others", "count", "rule"),
    [
        (web(), [pod(affinity=term("podAntiAffinity"))], 12, "other pods' anti-affinity"),
        (web(affinity=term("podAntiAffinity", "zone")), [], 2, "pod anti-affinity"),
        (web(affinity=term("podAffinity", "zone")), [web("first", on="a")], 7, "pod affinity"),
        (web(topologySpreadConstraints=spread(minDomains=3)), [], 2, "topology spread"),
        (
            web(containers=[container("app", {}, ports=[{"containerPort": 80}])], hostNetwork=True),
            [],
            4,
            "host ports",
        ),
    ],
)
async def test_the_answer_names_the_rule(fit, replica, others, count, rule):
    answer = await fit(replica, *others)
    assert (answer.replicas, answer.upper_bound) == (count, False)
    assert f"nodes: {rule}" in answer.pools[0].limited_by


async def test_pools_that_share_a_domain_share_its_one_place(fit):
    answer = await fit(web(affinity=term("podAntiAffinity", "zone")), policy=TWO_POOLS)
    assert (answer.replicas, answer.upper_bound) == (2, False)


async def test_offers_that_cut_pools_are_exact_while_the_pools_are_apart_and_else_a_bound(fit):
    policy = f"share: 20\n{TWO_POOLS}"
    apart = await fit(web(affinity=term("podAntiAffinity")), policy=policy)
    tied = await fit(web(topologySpreadConstraints=spread()), policy=policy)
    assert [(each.replicas, each.upper_bound) for each in (apart, tied)] == [(2, False), (2, True)]


async def test_a_virtual_node_is_a_domain_that_holds_the_others_back(fit):
    virtual = node("v", labels={HOST: "v", "liqo.io/type": "virtual-node"})
    assert (await fit(web(topologySpreadConstraints=spread(HOST)), virtual)).replicas == 4


async def test_a_deployment_is_a_new_revision_in_its_own_namespace(fit):
    old = web("old", on="a")
    old["metadata"]["labels"]["pod-template-hash"] = "1"
    by_revision = deployment(web(affinity=term("podAntiAffinity", matchLabelKeys=["pod-template-hash"])))
    plain = deployment(web(affinity=term("podAntiAffinity")))
    elsewhere = plain | {"metadata": {"name": "web", "namespace": "other"}}
    assert [(await fit(each, old)).replicas for each in (by_revision, plain, elsewhere)] == [4, 3, 4]


async def test_liqos_hard_preset_is_one_a_node(fit):
    replica = web()
    replica["metadata"]["annotations"] = {"liqo.io/anti-affinity-preset": "hard"}
    answer = await fit(replica, web("there", on="a"), peer="rome")
    assert (answer.replicas, answer.upper_bound) == (3, False)


async def test_without_namespaces_or_devices_the_answer_says_what_it_lacks(fit):
    chosen = term("podAntiAffinity", namespaceSelector={"matchLabels": {"team": "red"}})
    claims = [{"name": "gpu", "resourceClaimTemplateName": "one"}]
    answer = await fit(web(resourceClaims=claims), pod(affinity=chosen))
    assert answer.not_evaluated == (
        "a namespace selector, since namespaces cannot be read",
        "resource claims, since the cluster's devices cannot be read",
    )


async def test_a_named_claim_holds_replicas_to_its_node_and_a_share_limits_devices(fit):
    devices = [device_class("gpu"), *(device_slice(name, list(map(gpu, "wxyz")), pool=name) for name in "ab")]
    devices += [allocated_claim("held", "a", "w"), claim_template("two", asking(count=2))]

    async def count(policy="share: 100", **claim):
        answer = await fit(web(resourceClaims=[{"name": "c", **claim}]), *devices, policy=policy)
        assert not answer.upper_bound
        return answer.replicas

    assert await count(resourceClaimName="held") == 4
    assert await count(resourceClaimName="none") == await count(resourceClaimTemplateName="none") == 0
    assert await count(resourceClaimTemplateName="two") == 3
    assert (
        await count(
            "resources: {deviceclass.resource.kubernetes.io/gpu: {share: 50}}",
            resourceClaimTemplateName="two",
        )
        == 1
    )


async def test_the_whole_heeds_each_templates_rules_and_is_not_refused_for_a_sibling_still_to_come(fit):
    one_a_node = web(affinity=term("podAntiAffinity"))
    follower = pod("cache", {"cpu": "1"}, on=None, affinity=term("podAffinity"))
    verdicts = [await fit(deployment(one_a_node, count), whole=True) for count in (4, 5)]
    verdicts.append(
        await fit({"kind": "List", "items": [deployment(web()), deployment(follower)]}, whole=True)
    )
    assert [(each.fits, each.upper_bound) for each in verdicts] == [
        (True, False),
        (False, False),
        (True, True),
    ]


@pytest.mark.parametrize(
    ("kind", "selector", "expected"),
    [
        ("Job", {"matchLabels": {"job-name": "web"}}, (4, False)),
        ("StatefulSet", {"matchLabels": {"apps.kubernetes.io/pod-index": "0"}}, (None, True)),
        ("RayCluster", {"matchLabels": {"ray.io/cluster": "web"}}, (None, True)),
        ("StatefulSet", {"matchLabels": {"example.com/role": "db"}}, (None, False)),
    ],
)
async def test_a_label_that_the_controller_adds_is_counted_or_makes_a_bound(fit, kind, selector, expected):
    workload = deployment(web(affinity=term("podAntiAffinity", labelSelector=selector))) | {"kind": kind}
    answer = await fit(workload | {"metadata": {"name": "web"}})
    assert (answer.replicas, answer.upper_bound) == (expected[0] or (await fit(web())).replicas, expected[1])
