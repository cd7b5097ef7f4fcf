"""When a figure that moves all the time is worth writing to the API server."""

OVERDUE_SECONDS = 60


def status_is_due(shown: int, wanted: int, *, overdue: bool) -> bool:
    """Volcano's rule: a change of over a tenth is written at once, and a smaller one when overdue."""
    return abs(wanted - shown) * 10 > shown or (overdue and wanted != shown)
