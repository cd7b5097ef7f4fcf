"""What bears on offers and on `fit` besides nodes and pods. A feed keeps it current."""

from collections.abc import Mapping
from dataclasses import dataclass

from resourcereader.devices.inventory import Inventory
from resourcereader.kube.objects.devices import ClaimTemplate
from resourcereader.kube.objects.namespaces import Namespace


@dataclass(frozen=True, slots=True)
class Surroundings:
    """A part is None if it cannot be read. Only look keys up in the mappings, since they may be live."""

    namespaces: Mapping[str, Namespace] | None = None
    templates: Mapping[str, ClaimTemplate] | None = None
    inventory: Inventory | None = None
