"""Vouches that an agent evicts a pod of its own node, which spares the API server a search for that pod.

The chart's admission policy searches the namespace for every Eviction that has the agent's label, and
refuses an agent's Eviction that has neither the label nor a UID. The API server wipes the UID that a client
sends, so only a webhook can put one there. An Eviction that is not vouched for passes, and is searched.
"""

import logging
from typing import Annotated

import msgspec
from msgspec import Meta

from resourcereader.kube.client.api import ApiClient
from resourcereader.model.errors import InputError, ResourceReaderError
from resourcereader.model.reports import AGENT_LABEL
from resourcereader_server.admission.review import Request, Verdict, operations
from resourcereader_server.admission.rules import PASSED
from resourcereader_server.auth.token_review import NODE_NAME_KEY

log = logging.getLogger(__name__)


class _Metadata(msgspec.Struct):
    name: Annotated[str, Meta(pattern=r"\A[a-z0-9][-.a-z0-9]{0,252}\Z")]
    labels: dict[str, str] = {}


class _Eviction(msgspec.Struct):
    metadata: _Metadata


async def on_eviction(api: ApiClient, request: Request) -> Verdict:
    try:
        metadata = msgspec.convert(request.object, _Eviction).metadata
    except msgspec.ValidationError as error:
        raise InputError(f"request.object is no Eviction: {error}") from None
    node = next(iter(request.user_info.extra.get(NODE_NAME_KEY, ())), "")
    if not (node and AGENT_LABEL in metadata.labels and metadata.name == request.name):
        return PASSED
    try:
        path = f"/api/v1/namespaces/{request.namespace}/pods/{metadata.name}"
        pod = await api.call("GET", path, needs="get pods")
    except ResourceReaderError as error:
        log.info("cannot vouch for an eviction by the agent of %s: %s", node, error)
        return PASSED
    if pod["spec"].get("nodeName") != node:
        return PASSED
    others = {key: value for key, value in metadata.labels.items() if key != AGENT_LABEL}
    changes = {"uid": pod["metadata"]["uid"], "labels": others}
    return Verdict("vouched", patch=operations("/metadata", {"labels": metadata.labels}, changes))
