import json
import subprocess

import pytest
import yaml

from lab.objects import node, pod
from resourcereader import InputError
from resourcereader.accounting.snapshot_file import MAX_SNAPSHOT_MIB, read_snapshot
from tests.support.helpers import run_cli

ITEMS = [node(), pod("p", {"cpu": "1500m"}), {"apiVersion": "v1", "kind": "Service", "spec": 7}]
LIST = {"apiVersion": "v1", "kind": "List", "items": ITEMS}
JSON, YAML = json.dumps(LIST, indent=4), yaml.safe_dump(LIST)
LOG = (
    '==== START logs for container c of pod n/p ====\n{"kind": \x00 [\n'
    "==== START logs for container x of pod y ====\n"
    "no newline==== END logs for container c of pod n/p ====\n"
)


def read(tmp_path, content):
    path = tmp_path / "cluster"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_snapshot(str(path))


@pytest.mark.parametrize(
    "command",
    [
        "get nodes,pods -A -o json",
        "get nodes,pods,services -A -o yaml",
        "cluster-info dump -A",
        "cluster-info dump -A -o yaml",
    ],
)
def test_what_kubectl_prints_gives_the_same_offer_as_the_cluster(cluster, programs, command, tmp_path):
    # The pod's node has no address, so the dump's request for logs goes nowhere.
    cluster.api.create(node(), pod("p", {"cpu": "1500m"}, origin="rome"), pod("q", {"memory": "1Gi"}))
    kubectl = [
        programs("kubectl"),
        "--kubeconfig",
        cluster.kubeconfig,
        "--cache-dir",
        tmp_path,
        *command.split(),
    ]
    printed = subprocess.run(kubectl, capture_output=True, text=True, check=True).stdout
    from_file = run_cli("read", "--snapshot", "-", "-o", "json", input=printed)
    assert json.loads(from_file.stdout)["pools"][0]["resources"] == {
        "cpu": "6500m",
        "memory": "31Gi",
        "pods": "108",
    }
    assert from_file.stderr == ""
    assert from_file.stdout == run_cli("read", "--kubeconfig", cluster.kubeconfig, "-o", "json").stdout


SAME_CLUSTER = {
    "yaml": YAML,
    "bom": JSON.encode("utf-8-sig"),
    "utf-16": YAML.encode("utf-16"),
    "utf-16 without a mark": JSON.encode("utf-16-be"),
    "utf-32": JSON.encode("utf-32"),
    "crlf": YAML.replace("\n", "\r\n"),
    "yaml documents": "---\n# nothing\n---\n" + yaml.safe_dump_all(ITEMS) + "---\n",
    "json documents": "\n".join(map(json.dumps, ITEMS)),
    "json documents joined with their marks": b"".join(
        json.dumps(item).encode("utf-8-sig") for item in ITEMS
    ),
    "json array": json.dumps(ITEMS),
    "json with a comment and a trailing comma": JSON[:-1] + ", # done\n}",
    "bare numbers in json": JSON.replace('"1500m"', "1.5").replace('"8"', "8").replace('"110"', "1.1e2"),
    "bare values in yaml": YAML.replace("1500m", "1.5").replace("'", ""),
    "merge keys": YAML.replace("capacity:", "capacity: &all")
    .replace("allocatable:", "unused:")
    .replace("    conditions:", "    allocatable: {<<: *all}\n    conditions:"),
    "logs between lists": json.dumps(ITEMS[0]) + "\n" + LOG + json.dumps(ITEMS[1]),
    "logs that are not UTF-8": (JSON + "\n" + LOG).encode().replace(b"no newline", b"\xff\xfe"),
    "another group's Node": JSON + json.dumps(node("other") | {"apiVersion": "longhorn.io/v1beta2"}),
}


@pytest.mark.parametrize("form", SAME_CLUSTER)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, form):
    clean = read(tmp_path, JSON)
    assert (list(clean.nodes), clean.pods["default/p"].held["cpu"]) == (["a"], 1500)
    assert read(tmp_path, SAME_CLUSTER[form]) == clean


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
REFUSED = {
    "empty": (" \n", "is empty"),
    "table": ("NAME STATUS\nnode-1 Ready\n", "is not JSON or YAML from kubectl"),
    "cut json": (JSON[: JSON.index('"status"')], "the file ends too early"),
    "cut yaml": (YAML[: YAML.index("kind: List")], "kind: is missing; the file was cut short"),
    "cut log": (JSON + "\n" + LOG[:60], "ends inside a container's log"),
    "quantity": (
        JSON.replace("1500m", "1,5"),
        "items[1].spec.containers[0].resources.requests.cpu: '1,5' is not a quantity",
    ),
    "negative": (JSON.replace('"32Gi"', '"-1"'), "items[0].status.capacity.memory: '-1' is negative"),
    "shape": (json.dumps(node(taints="none")), "spec.taints: expected a list, found 'none'"),
    "items": ('{"kind": "List", "items": {"a": 1}}', "items: expected a list"),
    "nameless": (JSON + json.dumps(node("")), "document 2: metadata.name: is missing"),
    "yaml joined without dashes": (YAML + YAML, "appears twice; separate documents with a line of ---"),
    "key twice in json": ('{"kind": "Node", "spec": {"a": 1, "a": 2}}', "the key 'a' appears twice"),
    "latin-1": (YAML.replace("name: p", "name: é").encode("latin-1"), "save the file as UTF-8"),
    "tab": ("kind: Node\nspec:\n\ttaints: []", "line 3, column 1: invalid YAML: a tab is used to indent"),
    "fence": ("```yaml\n" + YAML, "a Markdown fence"),
    "slashes": ("// note\n" + JSON, "// does not start a comment"),
    "no-break space": (YAML.replace("apiVersion: ", "apiVersion:\xa0", 1), "a no-break space"),
    "deep yaml": ("a: " + "[" * 500, "nested more than 100 levels"),
    "deep json": ('{"a":' * 100_000, "nested too deeply"),
    "aliases": (BOMB, "aliases expand to more than"),
    "alias of itself": ("a: &a [*a]", "has no anchor before it"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_bad_input_names_the_file_the_field_and_the_cause(tmp_path, fault):
    content, cause = REFUSED[fault]
    with pytest.raises(InputError) as caught:
        read(tmp_path, content)
    assert str(caught.value).startswith(f"{tmp_path}/cluster: ")
    assert cause in str(caught.value)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate((MAX_SNAPSHOT_MIB << 20) + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_snapshot(str(tmp_path / "huge"))


def test_a_dump_of_two_namespaces_gets_a_warning(tmp_path, caplog):
    read(tmp_path, JSON + '{"kind": "EventList"}' * 2)
    assert "without -A" in caplog.text


def test_a_file_without_pods_gets_a_warning(tmp_path, caplog):
    read(tmp_path, json.dumps(node()))
    assert "holds no pod" in caplog.text
