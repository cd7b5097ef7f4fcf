"""The rules by which pods keep each other off nodes, or draw each other to them."""

from collections.abc import Mapping
from sys import intern
from typing import NamedTuple

from resourcereader.model.selectors import Selector, matches

ANY_ADDRESS = "0.0.0.0"
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        addresses = (self.address, other.address)
        return self[:2] == other[:2] and (ANY_ADDRESS in addresses or self.address == other.address)


class PodTerm(NamedTuple):
    """One term of required affinity or anti-affinity."""

    topology_key: str
    selector: Selector | None
    """None matches no pod."""
    namespaces: frozenset[str]
    """It has the pod's own, if the term names no other way."""
    namespace_selector: Selector | None = None

    @classmethod
    def of(
        cls, home: str, key: str, selector: Selector | None, named: frozenset[str], chosen: Selector | None
    ) -> "PodTerm":
        return cls(key, selector, named if named or chosen is not None else frozenset([home]), chosen)

    @property
    def needs_namespace_labels(self) -> bool:
        return any(each.key != NAMESPACE_NAME_LABEL for each in self.namespace_selector or ())

    def covers(self, namespace: str, its_labels: Mapping[str, str]) -> bool:
        if namespace in self.namespaces or self.namespace_selector is None:
            return namespace in self.namespaces
        return matches(self.namespace_selector, {**its_labels, NAMESPACE_NAME_LABEL: namespace})

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self.selector is not None and matches(self.selector, labels)


class Identity(NamedTuple):
    """What other pods' rules can see of a pod.

    It is kept as one text, which replicas share. The pods of a StatefulSet each have their own, and as
    dictionaries those would take three times the memory.
    """

    namespace: str
    is_terminating: bool
    labels: Mapping[str, str]

    def packed(self) -> str:
        labels = "".join(f"{key}\1{value}\0" for key, value in sorted(self.labels.items()))
        return intern(f"{self.namespace}\0{'T' * self.is_terminating}\0{labels}")

    @classmethod
    def unpacked(cls, text: str) -> "Identity":
        namespace, mark, *labels, _ = text.split("\0")
        return cls(namespace, bool(mark), dict(each.partition("\1")[::2] for each in labels))


def sign_of(selector: Selector) -> str:
    """A text that is in the packed identity of every pod that matches. Searching for it is quick."""
    exact = (
        f"\0{each.key}\1{min(each.values)}\0"
        for each in selector
        if each.operator == "In" and len(each.values) == 1
    )
    keyed = (f"\0{each.key}\1" for each in selector if each.operator in ("In", "Exists"))
    return next(exact, None) or next(keyed, "")
