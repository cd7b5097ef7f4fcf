"""The two forms. Their answers are worked out, and nothing is applied."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from resourcereader.advice.manifest import demand_of_json, parts_of_json, whole_json, workload_json
from resourcereader.concurrency.tasks import in_thread
from resourcereader.documents.files import naming_file
from resourcereader.model.errors import InputError, ResourceReaderError
from resourcereader.model.offers import check_cluster_id
from resourcereader.policy.doubts import doubts_about
from resourcereader.policy.file import parse_policy
from resourcereader_clients.commands.views.fit import fit_parts, whole_parts
from resourcereader_clients.commands.views.offer import changes_table, excess_text
from resourcereader_clients.fleet.trial import try_policy
from resourcereader_clients.installation.observer import Picture
from resourcereader_server.console.board import Board
from resourcereader_server.console.pages import Page, Query
from resourcereader_server.console.rendering import blocks

_MOST_CHANGES = 1000
_NO_POLICY = "share: 100\n"
_EXAMPLE = """\
apiVersion: v1
kind: Pod
metadata: {name: example}
spec:
  containers:
    - name: app
      resources:
        requests: {cpu: "2", memory: 4Gi}
"""


async def fit(board: Board, picture: Picture, form: Query) -> Page:
    peer, text, whole = form.get("id", ""), form.get("manifest"), "whole" in form
    values = {"id": peer, "manifest": _EXAMPLE if text is None else text, "whole": whole}
    if text is None:
        return Page("fit.html", values | {"answer": None, "error": ""})
    try:
        check_cluster_id(peer)
        with naming_file("the manifest"):
            manifest = await in_thread(
                lambda: (whole_json if whole else workload_json)(text.lstrip("\ufeff"))
            )
        if whole:
            together = await board.observer.ask(
                lambda client: client.fit_whole(manifest, peer),
                lambda chain: chain.advisor.fit_whole(parts_of_json(manifest, through_liqo=bool(peer)), peer),
            )
            answer = blocks(whole_parts(together))
        else:
            alone = await board.observer.ask(
                lambda client: client.fit(manifest, peer),
                lambda chain: chain.advisor.fit(demand_of_json(manifest, through_liqo=bool(peer)), peer),
            )
            answer = blocks(fit_parts(alone))
    except ResourceReaderError as error:
        return _refused("fit.html", values, error)
    return Page("fit.html", values | {"answer": answer, "error": ""})


async def what_if(board: Board, picture: Picture, form: Query) -> Page:
    present, text = _present_policy(board, picture), form.get("policy")
    values = {"policy": present if text is None else text}
    if text is None:
        return Page("what_if.html", values | {"answer": None, "error": ""})
    try:
        with naming_file("the policy"):
            new = await in_thread(lambda: parse_policy(text.lstrip("\ufeff")))
        moved, over = await try_policy(board.chain, board.chain.reader.written, new)
    except ResourceReaderError as error:
        return _refused("what_if.html", values, error)
    warnings = [*map(excess_text, over[:_MOST_CHANGES]), *doubts_about(new)]
    if any(pool.upstream for pool in new.pools):
        warnings.append("upstream pools are not compared; `resourcereader diff` can do that")
    more = f"{len(moved) - _MOST_CHANGES:,} more are not shown." * (len(moved) > _MOST_CHANGES)
    answer = blocks([changes_table(moved[:_MOST_CHANGES]), more] if moved else ["No offer changes."])
    return Page("what_if.html", values | {"answer": answer, "warnings": warnings, "error": ""})


def _present_policy(board: Board, picture: Picture) -> str:
    installation = board.observer.installation
    stored = installation.policy_text if installation and not board.observer.viewpoint.policy else None
    return stored or picture.survey.policy_text or _NO_POLICY


def _refused(template: str, values: Mapping[str, Any], error: ResourceReaderError) -> Page:
    status = HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
    words = re.sub(
        r"choose one with --.*", "paste only one, or tick the box for the whole workload", str(error)
    )
    return Page(template, {**values, "answer": None, "error": words}, status)
