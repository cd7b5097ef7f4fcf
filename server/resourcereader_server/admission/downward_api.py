"""Gives a borrower the CPU and memory figures that the downward API would have, before they become 0."""

from dataclasses import dataclass, field
from typing import Any

from resourcereader.model.resources import CPU, MEMORY, parse_amount, scheduler_units
from resourcereader.peer_pods.conversion import CONTAINER_LISTS, containers_of, units_in
from resourcereader_server.admission.review import Object

_ANNOTATION = "resourcereader.io/downward-{}"


@dataclass
class DownwardValues:
    """A variable takes a literal. A file cannot, so it reads one of `annotations`."""

    spec: Object
    annotations: dict[str, str] = field(default_factory=dict)

    def changes(self) -> dict[str, Any]:
        changes = {
            key: list(map(self._container, self.spec[key])) for key in CONTAINER_LISTS if self.spec.get(key)
        }
        if volumes := self.spec.get("volumes"):
            changes["volumes"] = list(map(self._volume, volumes))
        return changes

    def _container(self, container: Object) -> Object:
        if not container.get("env"):
            return container
        return {**container, "env": [self._variable(each, container) for each in container["env"]]}

    def _variable(self, variable: Object, container: Object) -> Object:
        value = self._value(variable.get("valueFrom") or {}, container)
        return variable if value is None else {"name": variable.get("name"), "value": value}

    def _volume(self, volume: Object) -> Object:
        """Or one source of a projected volume."""
        if sources := (volume.get("projected") or {}).get("sources"):
            return {
                **volume,
                "projected": {**volume["projected"], "sources": list(map(self._files, sources))},
            }
        return self._files(volume)

    def _files(self, source: Object) -> Object:
        if not (items := (source.get("downwardAPI") or {}).get("items")):
            return source
        return {**source, "downwardAPI": {**source["downwardAPI"], "items": list(map(self._file, items))}}

    def _file(self, item: Object) -> Object:
        if (value := self._value(item, {})) is None:
            return item
        self.annotations[key := _ANNOTATION.format(len(self.annotations))] = value
        rest = {name: item[name] for name in item if name != "resourceFieldRef"}
        return {**rest, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}}

    def _value(self, source: Object, container: Object) -> str | None:
        """None where the answer stays the same: 0 for no request, and the node's size for no limit."""
        reference = source.get("resourceFieldRef") or {}
        side, _, name = reference.get("resource", "").partition(".")
        if side not in ("requests", "limits") or name not in (CPU, MEMORY):
            return None
        if named := reference.get("containerName"):
            container = self._by_name.get(named, {})
        units = units_in(container.get("resources"), side, name)
        if not units and side == "limits":
            units = units_in(self.spec.get("resources"), side, name)
        divisor = parse_amount(str(reference.get("divisor") or 0)).nanos or parse_amount("1").nanos
        return str(-(-units // scheduler_units(name, divisor))) if units else None

    def __post_init__(self) -> None:
        self._by_name = {each.get("name"): each for each in containers_of(self.spec)}
