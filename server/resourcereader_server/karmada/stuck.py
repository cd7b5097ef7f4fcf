"""How many of a Deployment's pods the scheduler has long had no room for."""

import re
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import StatusError
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_REVISION = "deployment.kubernetes.io/revision"


async def stuck_replicas(api: ApiClient, namespace: str, name: str, seconds: float) -> int:
    """Only the newest ReplicaSet counts, since an older one is on its way out."""
    if not (_NAME.fullmatch(namespace) and _NAME.fullmatch(name)):
        raise InputError(f"{quoted(f'{namespace}/{name}')} is not a Deployment's name")
    apps = f"/apis/apps/v1/namespaces/{namespace}"
    try:
        deployment = await api.call("GET", f"{apps}/deployments/{name}", needs="get deployments")
    except StatusError as error:
        if error.code != HTTPStatus.NOT_FOUND:
            raise
        return 0
    # From the API server's cache, since whoever can reach our port can ask.
    query = {"labelSelector": ",".join(_written(deployment["spec"]["selector"])), "resourceVersion": "0"}
    sets = (await api.call("GET", f"{apps}/replicasets?{urlencode(query)}", needs="list replicasets"))[
        "items"
    ]
    newest = max((each for each in sets if _is_owned(each, deployment)), key=_age_order, default=None)
    query["fieldSelector"] = "spec.nodeName=,status.phase=Pending"
    pods = await api.call("GET", f"/api/v1/namespaces/{namespace}/pods?{urlencode(query)}", needs="list pods")
    return sum(
        _is_stuck(each, time.time() - seconds)
        for each in pods["items"]
        if newest is None or _is_owned(each, newest)
    )


def _written(selector: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"{key}={value}" for key, value in selector.get("matchLabels", {}).items())
    for each in selector.get("matchExpressions", ()):
        key, operator = each["key"], each["operator"]
        listed = f"{key} {operator.lower()} ({','.join(each.get('values', ()))})"
        yield {"Exists": key, "DoesNotExist": f"!{key}"}.get(operator, listed)


def _is_owned(item: Any, owner: Any) -> bool:
    return any(
        each["uid"] == owner["metadata"]["uid"] for each in item["metadata"].get("ownerReferences", ())
    )


def _age_order(item: Any) -> tuple[int, str]:
    revision = item["metadata"].get("annotations", {}).get(_REVISION, "")
    return int(revision[:18]) if revision.isdecimal() else 0, item["metadata"]["creationTimestamp"]


def _is_stuck(pod: Any, before: float) -> bool:
    return "deletionTimestamp" not in pod["metadata"] and any(
        (each["type"], each["status"], each.get("reason")) == ("PodScheduled", "False", "Unschedulable")
        and datetime.fromisoformat(
            each.get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]
        ).timestamp()
        < before
        for each in pod["status"].get("conditions", ())
    )
