"""Agents' reports to and from their message."""

from resourcereader.model.reports import Report
from resourcereader.wire.resource_reader_pb2 import NodeReport


def report_to_wire(report: Report) -> NodeReport:
    return NodeReport(
        node=report.node,
        made_at=report.made_at,
        batch_cpu_millicores=report.millicores,
        batch_memory_bytes=report.memory_bytes,
        under_pressure=report.under_pressure,
    )


def report_from_wire(message: NodeReport) -> Report:
    return Report(
        node=message.node,
        made_at=message.made_at,
        millicores=message.batch_cpu_millicores,
        memory_bytes=message.batch_memory_bytes,
        under_pressure=message.under_pressure,
    )
