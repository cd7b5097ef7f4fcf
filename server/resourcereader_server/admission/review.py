"""An AdmissionReview as it arrives, and the answer to it."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from resourcereader.model.errors import InputError
from resourcereader.policy.model import PoolPolicy

Object = Mapping[str, Any]
Patch = Sequence[Mapping[str, object]]

MAX_CONTAINERS = 256
MAX_LIST = 1024
_API = "admission.k8s.io/v1"
_Amounts = Annotated[dict[str, str | int | float], Meta(max_length=64)] | None
_Objects = Annotated[list[dict[str, Any]], Meta(max_length=MAX_LIST)] | None
_Texts = dict[str, str] | None


class _Part(Struct, frozen=True, rename="camel"):
    """These say what the rules rely on. The rules read the pod itself, so a field unknown to us survives."""


class _Resources(_Part, frozen=True):
    requests: _Amounts = None
    limits: _Amounts = None


class _Reference(_Part, frozen=True):
    resource: str = ""
    container_name: str = ""
    divisor: str | int | float | None = None


class _Source(_Part, frozen=True):
    resource_field_ref: _Reference | None = None


class _Variable(_Part, frozen=True):
    value_from: _Source | None = None


class _Container(_Part, frozen=True):
    name: str = ""
    resources: _Resources | None = None
    env: list[_Variable] | None = None


class _Files(_Part, frozen=True):
    items: list[_Source] | None = None


class _Projection(_Part, frozen=True):
    files: _Files | None = msgspec.field(default=None, name="downwardAPI")


class _Projected(_Part, frozen=True):
    sources: list[_Projection] | None = None


class _Volume(_Projection, frozen=True):
    projected: _Projected | None = None


class _Term(_Part, frozen=True):
    match_expressions: _Objects = None


class _Terms(_Part, frozen=True):
    node_selector_terms: Annotated[list[_Term], Meta(max_length=MAX_LIST)] | None = None


class _NodeAffinity(_Part, frozen=True):
    required_during_scheduling_ignored_during_execution: _Terms | None = None


class _PodAffinity(_Part, frozen=True):
    required_during_scheduling_ignored_during_execution: _Objects = None


class _Affinity(_Part, frozen=True):
    node_affinity: _NodeAffinity | None = None
    pod_anti_affinity: _PodAffinity | None = None


class _Toleration(_Part, frozen=True):
    key: str | None = None
    effect: str | None = None


class _Spec(_Part, frozen=True):
    containers: Annotated[list[_Container], Meta(min_length=1, max_length=MAX_CONTAINERS)]
    init_containers: Annotated[list[_Container], Meta(max_length=MAX_CONTAINERS)] | None = None
    resources: _Resources | None = None
    node_selector: _Texts = None
    affinity: _Affinity | None = None
    tolerations: Annotated[list[_Toleration], Meta(max_length=MAX_LIST)] | None = None
    priority: int | None = None
    volumes: list[_Volume] | None = None


class _Metadata(_Part, frozen=True):
    name: str = ""
    generate_name: str = ""
    labels: _Texts = None
    annotations: _Texts = None


class _Status(_Part, frozen=True):
    conditions: _Objects = None


class _Pod(_Part, frozen=True):
    spec: _Spec
    metadata: _Metadata = _Metadata()
    status: _Status | None = None


class _Resource(_Part, frozen=True):
    resource: str = "pods"


class _User(_Part, frozen=True):
    username: str = ""
    extra: dict[str, list[str]] = {}


class Request(_Part, frozen=True):
    uid: Annotated[str, Meta(min_length=1, max_length=256)]
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"] = "CREATE"
    namespace: Annotated[str, Meta(pattern=r"\A[-a-z0-9]{0,63}\Z")] = ""
    name: str = ""
    resource: _Resource = _Resource()
    sub_resource: str = ""
    user_info: _User = _User()
    dry_run: bool = False
    object: Any = None
    old_object: Any = None


class _Review(_Part, frozen=True):
    request: Request


class Seated(NamedTuple):
    """A peer's pod as it will be stored, and its pool."""

    peer: str
    pool: PoolPolicy
    metadata: Object
    spec: Object


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Literal["passed", "firm", "borrower", "failed", "vouched", "refused", "malformed"]
    patch: Patch = ()
    warnings: Sequence[str] = ()
    refusal: str = ""
    seated: Seated | None = None


def request_in(body: bytes) -> Request:
    try:
        return msgspec.json.decode(body, type=_Review).request
    except RecursionError:
        raise InputError("the review is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"this is no AdmissionReview: {error}") from None


def checked_pod(item: Any, field: str) -> Object:
    try:
        msgspec.convert(item, _Pod)
    except msgspec.ValidationError as error:
        raise InputError(f"request.{field} is no pod: {error}") from None
    return {"metadata": {}, **item}


def operations(parent: str, before: Object, changes: Object) -> Patch:
    """JSON Patch for the fields under `parent` that differ. None removes one."""
    return [
        {"op": "remove", "path": f"{parent}/{key}"}
        if value is None
        else {"op": "add", "path": f"{parent}/{key}", "value": value}
        for key, value in changes.items()
        if value != before.get(key)
    ]


def answer(request: Request, verdict: Verdict) -> bytes:
    response: dict[str, object] = {"uid": request.uid, "allowed": not verdict.refusal}
    if verdict.refusal:
        code = HTTPStatus.BAD_REQUEST if verdict.outcome == "malformed" else HTTPStatus.FORBIDDEN
        response["status"] = {"code": code, "message": verdict.refusal}
    if verdict.patch:
        response |= {
            "patchType": "JSONPatch",
            "patch": b64encode(msgspec.json.encode(verdict.patch)).decode(),
        }
    if verdict.warnings:
        response["warnings"] = verdict.warnings
    return msgspec.json.encode({"apiVersion": _API, "kind": "AdmissionReview", "response": response})


class RefusalError(Exception):
    """The pod may not be admitted. Its author is shown why."""
