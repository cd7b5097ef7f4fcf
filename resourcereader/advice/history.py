"""The answer of `history`, as plain values and as its message."""

from dataclasses import dataclass

from resourcereader.model.quantity import Quantity
from resourcereader.wire.advice_pb2 import HistoryReply

MAX_CHANGES_A_REPLY = 5000


@dataclass(frozen=True, slots=True)
class RecordedChange:
    time: float
    """In seconds since the epoch."""
    pool: str
    resource: str
    old: Quantity
    new: Quantity
    cause: str


@dataclass(frozen=True, slots=True, kw_only=True)
class History:
    changes: tuple[RecordedChange, ...]
    """Oldest first."""
    began: float
    """When the server began its record."""
    earlier: int = 0
    """How many more changes the range holds, before the first of these."""
    forgotten: int = 0
    """How many of the peer's changes the record has had to drop."""


def history_to_wire(history: History) -> HistoryReply:
    changes = (
        HistoryReply.Change(
            time=each.time,
            pool=each.pool,
            resource=each.resource,
            old=str(each.old),
            new=str(each.new),
            cause=each.cause,
        )
        for each in history.changes
    )
    return HistoryReply(
        changes=changes, began=history.began, earlier=history.earlier, forgotten=history.forgotten
    )


def history_from_wire(reply: HistoryReply) -> History:
    changes = (
        RecordedChange(
            each.time,
            each.pool,
            each.resource,
            Quantity.parse(each.old),
            Quantity.parse(each.new),
            each.cause,
        )
        for each in reply.changes
    )
    return History(
        changes=tuple(changes), began=reply.began, earlier=reply.earlier, forgotten=reply.forgotten
    )
