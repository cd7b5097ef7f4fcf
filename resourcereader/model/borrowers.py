"""What makes a pod a borrower."""

from collections.abc import Iterable, Mapping

from resourcereader.model.resources import BATCH_OVERLAPS

VOLCANO_LEVEL = "volcano.sh/qos-level"
KOORDINATOR_CLASS = "koordinator.sh/qosClass"


def is_borrower(labels: Mapping[str, str], annotations: Mapping[str, str], requested: Iterable[str]) -> bool:
    marks = (annotations.get(VOLCANO_LEVEL), labels.get(KOORDINATOR_CLASS))
    return "BE" in marks or not BATCH_OVERLAPS.keys().isdisjoint(requested)
