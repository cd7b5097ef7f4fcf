"""Which devices of a slice pass a list of selectors. Each answer is kept until the slice changes."""

import re
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

from resourcereader.kube.objects.devices import DeviceSlice

if TYPE_CHECKING:
    from resourcereader.devices.expressions import Expression

_KEPT_A_SLICE = 64
_ONE_AT_A_TIME = threading.Lock()


def selected(devices: DeviceSlice, selectors: Iterable[str]) -> tuple[int, int]:
    """Those that pass all, and those on which one fails. Slow at first, so not for the event loop."""
    passing, failing = (1 << len(devices.names)) - 1, 0
    for text in selectors:
        if not passing:
            break
        matching, failed = devices.verdicts.get(text) or _evaluate(devices, text)
        passing, failing = passing & matching, failing | passing & failed
    return passing, failing


def can_evaluate(text: str) -> bool:
    """False for one that uses a function which we lack, or has cost too much."""
    return _compiled(text).is_usable


def _compiled(text: str) -> "Expression":
    # It takes 20 MiB, which a cluster without devices should not pay.
    from resourcereader.devices.expressions import compiled

    return compiled(text)


def _evaluate(devices: DeviceSlice, text: str) -> tuple[int, int]:
    with _ONE_AT_A_TIME:
        expression = _compiled(text)
        if re.search(r"\bdevice\b(?!\.driver\b)", text):
            verdicts = [expression.matches(devices.driver, *each) for each in devices.descriptions()]
        else:
            verdicts = [expression.matches(devices.driver, {}, {})] * len(devices.names)
        if len(devices.verdicts) >= _KEPT_A_SLICE:
            devices.verdicts.clear()
        devices.verdicts[text] = verdict = (
            sum(bool(each) << at for at, each in enumerate(verdicts)),
            sum((each is None) << at for at, each in enumerate(verdicts)),
        )
    return verdict
