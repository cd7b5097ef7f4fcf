"""Agents' reports to and from their message."""

from resourcereader.model.reports import MAX_REASON_LENGTH, Report
from resourcereader.model.text import printable
from resourcereader.wire.resource_reader_pb2 import NodeReport


def report_to_wire(report: Report) -> NodeReport:
    return NodeReport(
        node=report.node,
        made_at=report.made_at,
        batch_cpu_millicores=report.millicores,
        batch_memory_bytes=report.memory_bytes,
        under_pressure=report.under_pressure,
        state=report.state,
        reason=printable(report.reason)[:MAX_REASON_LENGTH],
    )


def report_from_wire(message: NodeReport) -> Report:
    return Report(
        node=message.node,
        made_at=message.made_at,
        millicores=message.batch_cpu_millicores,
        memory_bytes=message.batch_memory_bytes,
        under_pressure=message.under_pressure,
        state=message.state[:20],
        reason=message.reason[:MAX_REASON_LENGTH],
    )
