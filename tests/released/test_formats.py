"""What users stored with a release opens whole."""

import json
import shutil
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

from lab.host_files import write_files
from resourcereader import Quantity
from resourcereader.apis.liqo.grant_record import records_in
from resourcereader.apis.liqo.objects import Grant
from resourcereader.model.selectors import Requirement, Toleration
from resourcereader.policy.file import read_policy
from resourcereader_agent.config.lending import Disk, Network, Protection, Watermark, Watermarks, terms_for
from resourcereader_agent.executor.journal import FILE_NAME, IO_FILE_NAME
from resourcereader_agent.executor.table import FILES, IO_FILES
from resourcereader_agent.forecast import history_file
from resourcereader_agent.plugins.built_in import built_in_factories
from resourcereader_server.slo.last_good import LastGood
from resourcereader_server.slo.sections import SPEC_FIELDS, parse_section
from tests.support.helpers import run_cli

HERE = Path(__file__).parent


def test_the_policy_keeps_the_meaning_of_every_key():
    policy, amount = read_policy(str(HERE / "policy-v1.yaml")), Quantity.parse
    assert (policy.share, policy.divide, policy.unknown_peers) == (Fraction(4, 5), True, "deny")
    assert policy.resources["nvidia.com/gpu"].share == 1
    gpu, spare, far = policy.pools
    assert (gpu.name, gpu.share, gpu.reserve) == (
        "gpu",
        Fraction(5, 8),
        {"cpu": amount("4"), "memory": amount("8Gi")},
    )
    assert gpu.nodes.selector == (
        Requirement("accelerator", "In", {"a100"}),
        Requirement("zone", "NotIn", {"b", "c"}),
    )
    assert gpu.tolerations == (
        Toleration("nvidia.com/gpu", None, "NoSchedule"),
        Toleration("team", "ml", "NoExecute"),
    )
    assert (spare.prefix, spare.fixed) == ("spare", {"cpu": amount("1500m"), "pods": amount("10")})
    assert (far.name, far.upstream, far.tls.server_name) == ("far", "reader.example:7000", "reader")
    assert [far.tls.ca, far.tls.cert, far.tls.key] == [
        str(HERE / name) for name in ("ca.crt", "client.crt", "client.key")
    ]
    oslo, rome = policy.peers
    assert (oslo.id, oslo.share, oslo.pools, oslo.max) == (
        "oslo",
        Fraction(1, 2),
        ("gpu", "spare"),
        {"memory": amount("40Gi")},
    )
    assert (rome.id, rome.pools, oslo.weight / rome.weight) == ("rome", None, 2.5)


def test_the_lending_values_keep_the_meaning_of_every_key():
    terms = terms_for((HERE / "lending-v1.yaml").read_text(), {"pool": "db"})
    assert (terms.enabled, terms.resources, terms.percent_of_idle) == (True, ("cpu",), 50)
    assert terms.watermarks == Watermarks(Watermark(50, 40), Watermark(70, 35))
    disk = Disk("/dev/sda", Quantity.parse("1Mi"), Quantity.parse("2M"), 30, 40)
    assert terms.protection == Protection(True, 75, 15, (disk,), Network(1000, 10, 30))


def test_every_file_in_the_journal_is_put_back(tmp_path):
    """The fixture has each file's content before the released agent ran, and after. Null is absent."""
    files = json.loads((HERE / "journal-v1-files.json").read_text())
    host, state = tmp_path / "host", tmp_path / "state"
    write_files(
        host,
        {"sys/fs/cgroup/cgroup.controllers": "cpu cpuset memory"}
        | {path: after for path, (_, after) in files.items()},
    )
    state.mkdir()
    shutil.copy(HERE / "journal-v1.jsonl", state / FILE_NAME)
    result = run_cli("agent-restore", "--host-root", str(host), "--state-dir", str(state))
    assert result.returncode == 0, result.stderr
    # The kernel's list of features takes one name at a time. A plain file shows that name as its last word.
    assert (host / "sys/kernel/debug/sched/features").read_text().split()[-1] == "NO_NEXT_BUDDY"
    del files["sys/kernel/debug/sched/features"]
    now = {path: (host / path).read_text().strip() if (host / path).exists() else None for path in files}
    assert now == {path: before for path, (before, _) in files.items()}


def test_the_journals_strategies_all_still_exist():
    batches = (HERE / "journal-v1.jsonl").read_text().splitlines()[1:]
    writers = {record["entry"]["strategy"] for batch in batches for record in json.loads(batch)}
    assert len(writers) == 8
    assert writers <= built_in_factories().keys()


def test_the_journal_names_only_files_that_the_release_knows():
    """That agent refuses a journal with any other, so after a rollback it would limit nobody."""
    assert FILES.keys() - IO_FILES <= set((HERE / "journal-v1-file-keys.txt").read_text().splitlines())


def test_the_journal_of_disks_and_the_network_is_restored(tmp_path):
    limits = tmp_path / "sys/fs/cgroup/kubepods/besteffort/io.max"
    write_files(tmp_path / "sys/fs/cgroup", {"cgroup.controllers": "io"})
    write_files(limits.parent, {"io.max": "8:0 rbps=1000 wbps=max riops=7 wiops=max"})
    shutil.copy(HERE / "journal-io-v1.jsonl", tmp_path / IO_FILE_NAME)
    result = run_cli("agent-restore", "--host-root", str(tmp_path), "--state-dir", str(tmp_path))
    assert limits.read_text() == "8:0 rbps=max wbps=max riops=7 wiops=max\n"
    assert "2 could not be restored" in result.stderr
    assert "another network namespace" in result.stderr


async def test_the_last_good_config_map_stands_in_for_broken_keys():
    data = json.loads((HERE / "slo-last-good-v1.json").read_text())
    last_good = LastGood(SimpleNamespace(api=None, namespace="default"), print, print)
    stored = last_good.informer.kind.from_json(
        json.dumps(
            {
                "metadata": {"name": "n", "namespace": "default", "uid": "1", "resourceVersion": "1"},
                "data": data,
            }
        ).encode()
    )
    last_good.informer.objects[stored.key] = stored
    texts = last_good.texts(data["source-uid"])
    specs = [parse_section(key, texts[key]).outcome_for({}).spec for key in SPEC_FIELDS if key in data]
    assert sorted(
        each.get("cpuBurstPercent") or each["cpuSuppressThresholdPercent"]
        for spec in specs
        for each in spec.values()
    ) == [55, 500]


def test_the_record_of_grants_is_read_and_written_back_whole():
    data = json.loads((HERE / "grants-v1.json").read_text())
    record = records_in(data)["exact"]
    assert list(record.grants.values()) == [
        Grant("spare", {"cpu": 1500, "memory": 1 << 20}, is_remainder=True, is_idle=True)
    ]
    assert record.data() == data


def test_the_history_of_usage_is_read_and_written_back_whole(tmp_path):
    released = (HERE / "usage-history-v1.json").read_text()
    (path := tmp_path / history_file.FILE_NAME).write_text(released)
    stored = history_file.load(tmp_path)
    path.unlink()
    history_file.save(tmp_path, stored)
    assert json.loads(path.read_text()) == json.loads(released)
