"""A slip that changes the offer is named, and a valid snapshot gets no word."""

import json

import pytest

from lab.objects import container, node, pod
from resourcereader import InputError
from resourcereader.accounting.snapshot_file import read_snapshot
from tests.support.helpers import run_cli

NODE = node(
    labels={"liqo.io/type": "real"}, taints=[{"key": "k", "effect": "NoSchedule"}], unschedulable=True
)
SIDECAR = container("proxy", {"memory": "1Gi"}, restartPolicy="Always")
POD = pod("db", {"cpu": "2"}, origin="rome", init=[SIDECAR], status={"phase": "Running"})
SOUND = json.dumps({"kind": "List", "items": [NODE, POD, pod("web")]})


def warnings_about(text, tmp_path, caplog):
    (tmp_path / "c").write_text(text, encoding="utf-8")
    read_snapshot(str(tmp_path / "c"))
    return [each.partition(": ")[2] for each in caplog.messages]


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ('"Pod"', '"pod"', "items[1].kind: 'pod' is passed over; did you mean 'Pod'?"),
        ('"v1", "kind": "Pod"', '"apps/v1", "kind": "Pod"', "items[1].apiVersion"),
        ('"items"', '"Items"', "Items: is passed over"),
        ('"nodeName"', '"nodename"', "items[1].spec.nodename: is passed over; did you mean 'nodeName'?"),
        ('"nodeName"', '"host"', "items[1].spec.nodeName: is missing"),
        ('"nodeName": "a"', '"nodeName": "A"', "spec.nodeName: there is no node 'A'"),
        ('"requests"', '"request"', "items[1].spec.containers[0].resources.request"),
        (
            '"resources": {"requests": {"cpu": "2"}, "limits": {}}',
            '"requests": {"cpu": "2"}',
            "containers[0].requests: is in the wrong place",
        ),
        ('"cpu": "2"', '"CPU": "2"', "requests.CPU: did you mean 'cpu'?"),
        ('"initContainers"', '"init_containers"', "spec.init_containers"),
        ('"Always"', '"always"', "initContainers[0].restartPolicy"),
        ('"Running"', '"Completed"', "status.phase: 'Completed' is none of"),
        ("liqo.io/origin", "liqo.io/orgin", "labels.virtualkubelet.liqo.io/orgin"),
        ('"real"', '"virtualnode"', "labels.liqo.io/type"),
        ('"NoSchedule"', '"noschedule"', "taints[0].effect"),
        (', "effect": "NoSchedule"', "", "taints[0].effect: is missing"),
        ('"unschedulable"', '"unscheduable"', "spec.unscheduable"),
        ('"Ready"', '"ready"', "conditions[0].type"),
        ('"True"', '"yes"', "conditions[0].status"),
        ('"name": "web"', '"name": "db"', "items[2].metadata.name: 'default/db' appears twice"),
    ],
)
def test_a_slip_is_named(tmp_path, caplog, right, wrong, named):
    assert right in SOUND
    assert named in "\n".join(warnings_about(SOUND.replace(right, wrong, 1), tmp_path, caplog))


def test_no_real_field_and_no_new_one_is_taken_for_a_slip(cluster, tmp_path, caplog):
    schemas = cluster.api.call("GET", "/openapi/v3/api/v1")["components"]["schemas"]

    def with_every_field(written, schema):
        schema = schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        if "allOf" in schema:
            return with_every_field(written, schema["allOf"][0])
        if isinstance(written, list):
            return [with_every_field(each, schema["items"]) for each in written]
        if not (fields := schema.get("properties")):
            return written
        blanks = {"array": [], "string": "", "boolean": False}
        every = {key: blanks.get(each.get("type"), {}) for key, each in fields.items()} | written
        shallow = {
            key: with_every_field(value, fields[key]) if key in written else value
            for key, value in every.items()
        }
        return shallow | {"nodeNamePolicy": "x", "somethingNew": {"requests": 1}}

    status = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [{"name": "app"}],
    }
    items = [
        with_every_field(each, schemas[f"io.k8s.api.core.v1.{each['kind']}"])
        for each in (NODE, POD | {"status": status})
    ]
    kinds = {
        each["kind"]
        for schema in schemas.values()
        for each in schema.get("x-kubernetes-group-version-kind", ())
    }
    items += [{"apiVersion": "v1", "kind": kind} for kind in kinds - {"Node", "Pod"}]
    items.append({"apiVersion": "longhorn.io/v1beta2", "kind": "Node"})
    assert warnings_about(json.dumps({"kind": "List", "items": items}), tmp_path, caplog) == []


def test_a_dump_reads_with_its_last_line():
    logs = (
        "==== START logs for container c of pod n/p ====\nup\n==== END logs for container c of pod n/p ====\n"
    )
    lists = [
        {"kind": f"{each.pop('kind')}List", "items": [each]} for each in (node(), pod("p", {"cpu": "3"}))
    ]
    dump = "\n".join(map(json.dumps, lists)) + f"\n{logs}Cluster info dumped to standard output\n"
    result = run_cli("read", "--snapshot", "-", "-o", "json", input=dump)
    assert (result.stderr, json.loads(result.stdout)["pools"][0]["resources"]["cpu"]) == ("", "5")


def test_a_long_file_keeps_its_wide_characters_and_refuses_a_repeated_key(tmp_path):
    wide = node(labels={"note": "é漢\N{ROCKET}"}) | {"padding": "x" * (2 << 20)}
    (path := tmp_path / "c").write_text(
        json.dumps({"kind": "List", "items": [wide, POD]}, ensure_ascii=False), encoding="utf-8"
    )
    assert read_snapshot(str(path)).nodes["a"].labels == wide["metadata"]["labels"]
    path.write_text(
        path.read_text(encoding="utf-8").replace('"image"', '"image" : "x:1", "image"'), encoding="utf-8"
    )
    with pytest.raises(InputError, match="'image' appears twice"):
        read_snapshot(str(path))
