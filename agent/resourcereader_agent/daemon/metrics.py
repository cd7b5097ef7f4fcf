"""The agent's metrics."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from prometheus_client import Metric

from resourcereader.concurrency.workqueue import WorkQueue
from resourcereader.model.resources import CPU, MEMORY
from resourcereader.runtime.metrics import family, queue_metrics
from resourcereader_agent.daemon.agent import Agent
from resourcereader_agent.lending.outlook import Outlook
from resourcereader_agent.model.stalling import STALLING_RESOURCES
from resourcereader_agent.model.state import State
from resourcereader_agent.plugins.strategy_runner import QosManager
from resourcereader_agent.usage.metric_cache import NODE, OWNERS


def agent_metrics(agent: Agent) -> Iterator[Metric]:
    loan = agent.resources.latest
    lent = [(CPU, loan.millicores / 1000 if loan else 0), (MEMORY, loan.memory_bytes if loan else 0)]
    usage = [
        row
        for key in (NODE, OWNERS)
        if (latest := agent.sampler.cache.latest(key))
        for row in ((key, CPU, latest.millicores / 1000), (key, MEMORY, latest.memory_bytes))
    ]
    queues: list[WorkQueue[Any]] = [
        agent.writer.work,
        *(queue.work for queue in agent.queues.queues.values()),
    ]
    yield family("agent_loan", "What the node can lend, in cores or bytes.", ["resource"], lent)
    yield family("agent_usage", "In cores or bytes. Absent while stale.", ["of", "resource"], usage)
    yield family("agent_withdrawn", "1 from pressure until recovery.", [], [(agent.machine.is_withdrawn,)])
    states = [(state.value, state is agent.machine.state) for state in State]
    yield family("agent_state", "1 for the state that the agent is in.", ["state"], states)
    yield family(
        "agent_evictions_total", "Attempts that had an answer.", ["outcome"], agent.evictor.outcomes.items()
    )
    yield family(
        "agent_config_valid",
        "0 while the ConfigMap or a part of the NodeSLO is refused.",
        [],
        [(not agent.view.sources.errors,)],
    )
    yield family(
        "agent_servers", "Replicas that take this node's reports.", [], [(agent.publisher.connected,)]
    )
    yield family(
        "agent_owner_stall_ratio",
        "The largest share of the last second in which an owner waited.",
        ["resource"],
        agent.stalls.worst.items(),
    )
    squeezed = [(name, name in agent.machine.stalling.squeezed) for name in STALLING_RESOURCES]
    yield family("agent_squeezing", "1 while borrowers are squeezed for a stall.", ["resource"], squeezed)
    yield from _outlook_metrics(agent.outlook)
    yield from _qos_metrics(agent.qos)
    yield from queue_metrics(queues)


def _outlook_metrics(outlook: Outlook) -> Iterator[Metric]:
    def rows(amounts: Mapping[str, float]) -> list[tuple[str, float]]:
        return [(name, units / 1000 if name == CPU else units) for name, units in amounts.items()]

    lent = rows({name: score.lent for name, score in outlook.scores.items()})
    broken = rows({name: score.broken for name, score in outlook.scores.items()})
    known = [(name, each.history.hours_known * 3600) for name, each in outlook.forecasts.items()]
    yield family("agent_lent_seconds_total", "Core-seconds or byte-seconds.", ["resource"], lent)
    yield family(
        "agent_broken_seconds_total", "Of those, what did not last the horizon.", ["resource"], broken
    )
    yield family(
        "agent_expected_peak", "The owners', within the horizon.", ["resource"], rows(outlook.expected)
    )
    yield family("agent_history_seconds", "How much the forecast rests on.", ["resource"], known)


def _qos_metrics(manager: QosManager) -> Iterator[Metric]:
    context, by_strategy = manager.context, ["strategy"]

    def counted(counts: Mapping[str, int]) -> Iterable[tuple[str, int]]:
        """From 0, or Prometheus would miss the first rise."""
        return {**dict.fromkeys(manager.enabled, 0), **counts}.items()

    failures = counted(manager.failures + context.policies.failures)
    unsupported = [(feature, 1) for feature in context.unsupported]
    yield family("agent_strategy_enabled", "1 while it is on.", by_strategy, manager.enabled.items())
    yield family(
        "agent_strategy_failures_total", "Rounds and plugin calls that failed.", by_strategy, failures
    )
    yield family(
        "agent_writes_total", "Writes to kernel files.", by_strategy, counted(context.executor.writes)
    )
    yield family(
        "agent_write_failures_total", "Those that failed.", by_strategy, counted(context.executor.failures)
    )
    yield family(
        "agent_changed_files", "Files in the journal.", [], [(len(context.executor.journal.entries),)]
    )
    yield family("agent_unsupported", "What is asked for and cannot be done.", ["feature"], unsupported)
