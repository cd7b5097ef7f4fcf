"""Sorts nodes into the kinds that the map shows, and searches them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from resourcereader.advice.survey import NodeRow
from resourcereader.model.reports import BLIND, SILENT, WITHDRAWN


class Kind(NamedTuple):
    key: str
    sign: str
    """So that colour is not the only signal."""
    words: str


FAULT = Kind("fault", "\N{MULTIPLICATION SIGN}", "Agent at fault")
TAKEN_BACK = Kind("withdrawn", "!", "Loan withdrawn")
UNUSABLE = Kind("unusable", "/", "Not offered")
BORROWED = Kind("borrowed", "\N{BLACK CIRCLE}", "Has borrowers")
LENDING = Kind("lending", "\N{WHITE CIRCLE}", "Lending")
PLAIN = Kind("plain", "", "Not lending")
KINDS = (FAULT, TAKEN_BACK, UNUSABLE, BORROWED, LENDING, PLAIN)


def kind_of(node: NodeRow) -> Kind:
    if node.agent in (SILENT, BLIND) and node.is_ready:
        return FAULT
    if node.agent == WITHDRAWN:
        return TAKEN_BACK
    if node.unusable:
        return UNUSABLE
    return BORROWED if node.borrowers else LENDING if node.loan else PLAIN


def matching(nodes: Iterable[NodeRow], query: str) -> list[NodeRow]:
    """Every word must be somewhere in the node's name, pools, peers or state."""
    words = query.lower().split()[:10]
    return [node for node in nodes if not words or all(map(_text_of(node).__contains__, words))]


def _text_of(node: NodeRow) -> str:
    return " ".join((node.name, *node.pools, *node.peers, node.agent, node.unusable)).lower()


def by_kind(nodes: Sequence[NodeRow]) -> dict[Kind, list[NodeRow]]:
    """What needs attention comes first."""
    groups: dict[Kind, list[NodeRow]] = {kind: [] for kind in KINDS}
    for node in nodes:
        groups[kind_of(node)].append(node)
    return groups
