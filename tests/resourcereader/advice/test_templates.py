"""Pod templates in any kind, and whether a whole workload fits. The nodes have 5 and 8 free cores."""

import json

import pytest
import yaml

from lab.objects import container, node, pod
from resourcereader import InputError
from resourcereader.advice.manifest import parts_of_json, whole_json, workload_json
from resourcereader_clients import Client
from tests.support.helpers import one_message, run_cli, write_policy, write_snapshot


def template(cpu, **spec):
    return {"spec": {"containers": [container("app", {"cpu": cpu})], **spec}}


def workload(kind, name="w", **spec):
    return {"kind": kind, "metadata": {"name": name}, "spec": spec}


def ray(workers=2, cpu="3"):
    group = {"groupName": "crunchers", "replicas": workers, "template": template(cpu)}
    return workload(
        "RayCluster", "tuning", headGroupSpec={"template": template("1")}, workerGroupSpecs=[group]
    )


REDIS = workload("Deployment", "redis", template=template("100m"))
JOB_SET = workload(
    "JobSet",
    replicatedJobs=[
        {
            "name": "trials",
            "replicas": 3,
            "template": {"spec": {"parallelism": 4, "completions": 2, "template": template("2500m")}},
        }
    ],
)
LEADER_WORKER = workload(
    "LeaderWorkerSet", replicas=2, leaderWorkerTemplate={"size": 3, "workerTemplate": template("1500m")}
)


@pytest.fixture
def snapshot(tmp_path):
    return write_snapshot(tmp_path / "c.json", node("a"), node("b"), pod("owner", {"cpu": "3"}))


def fit(snapshot, *documents, flags=()):
    return run_cli(
        "fit", "-", "--snapshot", snapshot, "-o", "json", *flags, input=yaml.safe_dump_all(documents)
    )


@pytest.mark.parametrize(
    ("manifest", "replicas", "wanted"),
    [
        (workload("Job", tasks=[{"name": "frames", "replicas": 2, "template": template("3")}]), 3, 2),
        (
            workload(
                "PyTorchJob", pytorchReplicaSpecs={"Worker": {"replicas": 2, "template": template("2")}}
            ),
            6,
            2,
        ),
        (JOB_SET, 5, 6),
        (LEADER_WORKER, 8, 6),
        (workload("Runner", podSpec=template("4")["spec"]) | {"status": {"last": template("1")}}, 3, 1),
    ],
    ids=lambda each: each["kind"] if isinstance(each, dict) else "",
)
def test_a_template_is_found_by_its_shape_and_its_pods_are_counted(snapshot, manifest, replicas, wanted):
    assert json.loads(fit(snapshot, manifest).stdout)["replicas"] == replicas
    assert [part.wanted for part in parts_of_json(whole_json(manifest))] == [wanted]


def test_several_templates_are_named_and_each_can_be_chosen(snapshot):
    message = one_message(fit(snapshot, ray(), REDIS))
    assert "'RayCluster/tuning headGroupSpec', 'RayCluster/tuning crunchers', 'Deployment/redis'" in message
    for flags, replicas in (
        (["--template", "crunchers"], 3),
        (["--template", "spec.headGroupSpec.template"], 13),
        (["--workload", "redis"], 130),
    ):
        assert json.loads(fit(snapshot, ray(), REDIS, flags=flags).stdout)["replicas"] == replicas
    assert "has no 'cruncher'" in one_message(fit(snapshot, ray(), flags=["--template", "cruncher"]))


def test_a_broken_template_is_not_passed_over_for_a_sound_one():
    broken = workload("Deployment", template={"spec": {"container": []}})
    with pytest.raises(InputError, match="choose one"):
        workload_json(yaml.safe_dump_all([broken, REDIS]))
    with pytest.raises(
        InputError, match=r"spec\.workerGroupSpecs\[0\]\.template\.spec\.containers\[0\].*not a quantity"
    ):
        workload_json(ray(cpu="lots"), template="crunchers")


def test_a_definition_of_a_kind_holds_no_template():
    schema = {"properties": {"spec": {"properties": {"containers": {"type": "array"}}}}}
    assert workload_json(yaml.safe_dump_all([workload("CustomResourceDefinition", versions=[schema]), REDIS]))


@pytest.mark.parametrize(
    "text",
    [
        "{kind: Pod, spec: {containers: [{name: a, name: b}]}}",
        '{"kind": "Pod", "spec": {"containers": [{"name": "a", "name": "b"}]}}',
    ],
)
def test_the_last_of_a_repeated_key_counts(text):
    assert json.loads(workload_json(text))["template"]["spec"] == {"containers": [{"name": "b"}]}


def test_the_whole_workload_fits_or_not_and_a_server_says_the_same(snapshot, serve):
    five_and_four = [
        workload("Job", "five", template=template("5")),
        workload("Job", "four", parallelism=2, template=template("4")),
    ]
    too_gappy = [
        workload("Job", "six", template=template("6")),
        workload("Job", "seven", template=template("7")),
    ]
    cases = (
        ([ray(3)], True),
        ([ray(4)], False),
        (five_and_four, True),
        ([*five_and_four, REDIS], False),
        (too_gappy, None),
    )
    with Client(serve("--snapshot", snapshot).address) as client:
        for documents, fits in cases:
            assert json.loads(fit(snapshot, *documents, flags=["--whole"]).stdout)["fits"] is fits
            assert client.fit_whole(yaml.safe_dump_all(documents)).fits is fits
    shown = run_cli(
        "fit", "-", "--snapshot", snapshot, "--whole", "--share", 50, input=json.dumps(ray())
    ).stdout
    assert "does not fit" in shown
    assert "RayCluster/tuning crunchers 2 2 2" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("operator", "value", "replicas"), [("Gt", "900", 2), ("Lt", "900", 4), ("Gt", "950", 0)]
)
def test_a_numeric_toleration_compares_the_taints_value(tmp_path, operator, value, replicas):
    graded = [
        node(name, taints=[{"key": "grade", "value": grade, "effect": "NoSchedule"}])
        for name, grade in (("a", "950"), ("b", "800"), ("c", "0999"))
    ]
    snapshot = write_snapshot(tmp_path / "c.json", *graded, pod("owner", {"cpu": "3"}))
    policy = write_policy(
        tmp_path / "p.json", pools=[{"tolerations": [{"key": "grade", "operator": "Exists"}]}]
    )
    picky = pod(
        "p", {"cpu": "2"}, on=None, tolerations=[{"key": "grade", "operator": operator, "value": value}]
    )
    assert json.loads(fit(snapshot, picky, flags=["--policy", policy]).stdout)["replicas"] == replicas


@pytest.mark.parametrize(
    "spec",
    [
        {"replicas": 20, **template("1")["spec"]},
        {"groups": [{"replicas": 1, "minReplicas": 20, "template": template("1")}]},
        {"executor": {"instances": 20, "template": template("1")}},
    ],
)
def test_other_ways_to_write_the_number_of_pods(spec):
    assert [part.wanted for part in parts_of_json(whole_json(workload("Custom", **spec)))] == [20]


def test_a_misspelt_count_is_refused_and_what_has_no_template_is_named(caplog):
    with pytest.raises(InputError, match=r"spec\.replica: unknown key"):
        whole_json(workload("Deployment", replica=20, template=template("1")))
    spark = workload("SparkApplication") | {"apiVersion": "sparkoperator.k8s.io/v1beta2"}
    whole_json(yaml.safe_dump_all([REDIS, spark, workload("Service") | {"apiVersion": "v1"}]))
    assert [each.getMessage().split()[0] for each in caplog.records] == ["'SparkApplication/w'"]


def test_every_choice_that_an_error_lists_can_be_chosen():
    twins = [REDIS | {"metadata": {"name": "redis", "namespace": name}} for name in "ab"]
    text = yaml.safe_dump_all([*twins, ray()])

    def names(**choice):
        return [part.name for part in parts_of_json(whole_json(text, **choice))]

    with pytest.raises(InputError, match="'a/Deployment/redis', 'b/Deployment/redis'"):
        workload_json(text)
    assert len(names(name=["b/Deployment/redis", "tuning"])) == 3
    assert len(names(name="redis")) == 2
    assert len(names(template="RayCluster/tuning crunchers")) == 1
