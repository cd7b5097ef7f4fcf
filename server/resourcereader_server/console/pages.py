"""What each page shows. A function gives a template's name and its values, and changes nothing."""

import time
from collections import defaultdict
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from resourcereader.advice.history import History, RecordedChange
from resourcereader.advice.survey import NodeRow, PeerRow, total_of
from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.offers import check_cluster_id
from resourcereader.model.resources import BATCH_OVERLAPS, CPU, MEMORY, PODS
from resourcereader.model.text import quoted
from resourcereader_clients.commands.views.history import history_table
from resourcereader_clients.commands.views.output import by_resource
from resourcereader_clients.installation.observer import Picture
from resourcereader_server.console import charts, node_map
from resourcereader_server.console.board import Board
from resourcereader_server.console.rendering import blocks

NODES_A_PAGE = 50
MOST_TILES = 60
_MOST_EVICTIONS = 8
_MOST_CHANGES = 40

Query = Mapping[str, str]


class Page(NamedTuple):
    template: str
    values: Mapping[str, Any]
    status: int = HTTPStatus.OK


def message(title: str, text: str, status: int) -> Page:
    return Page("message.html", {"title": title, "text": text}, status)


async def overview(board: Board, picture: Picture, _: Query) -> Page:
    nodes = picture.survey.nodes
    parts = ("allocatable", "owners", "firm", "loan", "borrowed")
    sums: dict[str, Any] = {part: total_of(getattr(each, part) for each in nodes) for part in parts}
    idle = total_of(
        {name: max(0, units - each.borrowed.get(name, 0)) for name, units in each.loan.items()}
        for each in nodes
    )
    values = {
        "whole": NodeRow(name="", borrowers=sum(each.borrowers for each in nodes), **sums),
        "idle": idle,
        "lenders": sum(bool(each.loan) for each in nodes),
        "groups": node_map.by_kind(nodes),
        "withdrawn": node_map.TAKEN_BACK,
        "findings": board.findings,
        "is_examined": board.is_examined,
        "evictions": [each for each in picture.notices if each.reason == "Evicted"][:_MOST_EVICTIONS],
    }
    return Page("overview.html", values)


async def nodes(board: Board, picture: Picture, query: Query) -> Page:
    words, chosen = query.get("q", "")[:200], query.get("show", "")
    groups = node_map.by_kind(node_map.matching(picture.survey.nodes, words))
    shown = {kind: found for kind, found in groups.items() if found and chosen in ("", kind.key)}
    listed = [node for found in shown.values() for node in found]
    pages = max(1, -(-len(listed) // NODES_A_PAGE))
    asked = query.get("page", "")[:6]
    page = min(pages, max(1, int(asked))) if asked.isdecimal() else 1
    values = {
        "q": words,
        "show": chosen,
        "groups": groups,
        "shown": shown,
        "found": len(listed),
        "as_tiles": len(listed) <= MOST_TILES,
        "rows": listed[(page - 1) * NODES_A_PAGE : page * NODES_A_PAGE],
        "page": page,
        "pages": pages,
    }
    return Page("nodes.html", values)


async def node(board: Board, picture: Picture, query: Query) -> Page:
    if (found := board.nodes.get(name := query.get("name", ""))) is None:
        text = f"There is no node {quoted(name)}. It may have been removed. Search for it under Nodes."
        return message("No such node", text, HTTPStatus.NOT_FOUND)
    pods = sorted(board.pods_on(name), key=lambda each: (not each.peer, each.key))
    values = {
        "node": found,
        "pods": sorted(
            ((each, not BATCH_OVERLAPS.keys().isdisjoint(each.held)) for each in pods),
            key=lambda pair: not pair[1],
        ),
        "has_pods": not board.chain.monitor.unknown_because,
        "notices": [each for each in picture.notices if each.node == name][:_MOST_CHANGES],
    }
    return Page("node.html", values)


async def peer(board: Board, picture: Picture, query: Query) -> Page:
    cluster_id = check_cluster_id(query.get("id", ""))
    known: PeerRow | None = next((each for each in picture.survey.peers if each.id == cluster_id), None)
    values: dict[str, Any] = {"id": cluster_id, "peer": known, "failure": "", "pools": [], "history": None}
    try:
        explanation, history = await board.explain(cluster_id), await board.history(cluster_id)
    except ResourceReaderError as error:
        return Page("peer.html", values | {"failure": str(error)})
    closed = {(each.name, each.prefix): each.closed_because for each in known.pools} if known else {}
    # Slots move with nearly every event, and would push the rest off the list.
    latest = [each for each in reversed(history.changes) if each.resource != PODS or not each.new.nanos]
    del latest[_MOST_CHANGES:]
    return Page(
        "peer.html",
        values
        | {
            "pools": [
                (pool, closed.get((pool.name, pool.prefix), ""), by_resource(pool.lines))
                for pool in explanation.pools
            ],
            "history": history,
            "traces": _traces(history),
            "changes": blocks([history_table(latest)]) if latest else [],
            "more": len(history.changes) + history.earlier - len(latest),
        },
    )


def _traces(history: History) -> dict[tuple[str, str], charts.Trace]:
    series = defaultdict[tuple[str, str], list[RecordedChange]](list)
    for each in history.changes:
        if each.resource in (CPU, MEMORY):
            series[each.pool, each.resource].append(each)
    start = history.changes[0].time if history.earlier else history.began
    return {key: charts.trace(changes, start, time.time()) for key, changes in series.items()}
