"""On a paused clock, with an API server that can refuse one node."""

import asyncio
from types import SimpleNamespace

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.concurrency.tasks import running
from resourcereader.kube.failures import StatusError
from resourcereader.model.records import NodeRecord
from resourcereader.model.reports import AGENT_LABEL, SILENT_LABEL
from resourcereader.model.resources import BATCH_CPU
from resourcereader_server.offers.dead_agents import ANSWER_SECONDS, DeadAgents
from tests.support.helpers import on_paused_clock


@on_paused_clock
async def test_a_node_whose_patch_is_refused_holds_up_no_other():
    monitor, patched = LocalMonitor(), []
    labels = {AGENT_LABEL: "true", SILENT_LABEL: "true"}
    lending = {"cpu": 8000, BATCH_CPU: 4000}
    monitor.apply_nodes(
        [(None, NodeRecord(name, "", labels, lending, True, False, (), False)) for name in "ab"]
    )
    monitor.set_unknown(None)
    list(monitor.reports.end_grace())

    async def call(_, path, patch, needs):
        patched.append(path.split("/")[-2])
        if patched[-1] == "a":
            raise StatusError(422, "invalid")

    async with running(DeadAgents(monitor, SimpleNamespace(call=call)).run()):
        await asyncio.sleep(ANSWER_SECONDS + 1)
        assert patched == []
        await asyncio.sleep(2)
        assert patched == ["a", "b"]
        await asyncio.sleep(10)
        assert patched.count("a") == 1
