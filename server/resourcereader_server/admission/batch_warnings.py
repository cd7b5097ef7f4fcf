"""Warns of batch amounts that were probably meant in another unit."""

from collections.abc import Iterator

from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY, BATCH_OVERLAPS
from resourcereader.model.text import quoted
from resourcereader.peer_pods.conversion import containers_of, units_in
from resourcereader_server.admission.review import Object

# The API server has turned 5000m into 5 by now, so only the size gives it away.
_SUSPECT_UNDER = {BATCH_CPU: 10, BATCH_MEMORY: 1 << 20}
_ADVICE = {
    BATCH_CPU: "counts millicores, so this is {} millicores. For 5 cores write 5000, not 5 or 5000m",
    BATCH_MEMORY: "counts bytes, so this is {} bytes. For 512 MiB write 512Mi",
}


def batch_warnings(spec: Object) -> Iterator[str]:
    for container in containers_of(spec):
        resources = container.get("resources") or {}
        for name, plain in BATCH_OVERLAPS.items():
            is_our_doing = (resources.get("limits") or {}).get(plain) == "0"
            for side in () if is_our_doing else ("requests", "limits"):
                units = units_in(resources, side, name) or 0
                in_thousandths = str((resources.get(side) or {}).get(name)).endswith("m")
                if 0 < units < _SUSPECT_UNDER[name] or in_thousandths:
                    advice = _ADVICE[name].format(units)
                    yield f"container {quoted(container.get('name', ''))}: {name} {advice}"
                    break
