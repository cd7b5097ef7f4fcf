"""The agent's writes to the API server."""

import logging
from datetime import UTC, datetime
from http import HTTPStatus

from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import AccessError, StatusError
from resourcereader.model.errors import UnavailableError
from resourcereader.model.reports import AGENT_LABEL, EVICTING_TAINT, SILENT_LABEL
from resourcereader.model.resources import BATCH_OVERLAPS, Amounts, quantity_of
from resourcereader.runtime.events import Recorder, Subject
from resourcereader_agent.cluster.actions import EvictionRefusedError
from resourcereader_agent.model.objects import AgentNode, AgentPod

log = logging.getLogger(__name__)


class KubeActions:
    """`Actions` on a real API server."""

    def __init__(self, api: ApiClient, node_name: str, recorder: Recorder) -> None:
        self._recorder = recorder
        self._api = api
        self._node_path = f"/api/v1/nodes/{node_name}"
        self._eviction_version: str | None = None

    async def set_batch(self, amounts: Amounts | None) -> None:
        figures = {
            name: str(quantity_of(name, amounts[name])) if amounts else None for name in BATCH_OVERLAPS
        }
        patch = {
            "metadata": {"labels": {AGENT_LABEL: "true" if amounts else None, SILENT_LABEL: None}},
            "status": {"capacity": figures, "allocatable": figures},
        }
        await self._api.call("PATCH", f"{self._node_path}/status", patch, needs="patch nodes/status")

    async def set_taint(self, present: bool) -> None:
        node = await self._api.call("GET", self._node_path, needs="get nodes")
        taints = [taint for taint in node["spec"].get("taints", ()) if taint["key"] != EVICTING_TAINT]
        if present:
            taints.append({"key": EVICTING_TAINT, "effect": "NoSchedule"})
        # The list is replaced whole, so the version guards what others have added meanwhile.
        patch = {
            "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
            "spec": {"taints": taints},
        }
        await self._api.call("PATCH", self._node_path, patch, needs="patch nodes")

    async def evict(self, pod: AgentPod, grace_seconds: int, reason: str) -> None:
        self._eviction_version = self._eviction_version or await self._discover_eviction()
        eviction = {
            "apiVersion": self._eviction_version,
            "kind": "Eviction",
            # The chart's admission policy asks for the label.
            "metadata": {"name": pod.name, "namespace": pod.namespace, "labels": {AGENT_LABEL: "true"}},
            "deleteOptions": _delete_options(pod, grace_seconds),
        }
        await self._end(pod, "POST", "/eviction", eviction, needs="create pods/eviction")

    async def delete(self, pod: AgentPod, grace_seconds: int, reason: str) -> None:
        await self._mark_disrupted(pod, reason)
        await self._end(pod, "DELETE", "", _delete_options(pod, grace_seconds), needs="delete pods")

    async def _mark_disrupted(self, pod: AgentPod, reason: str) -> None:
        """As the Eviction API does, so that a Job can tell this from a failure of its own."""
        condition = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "LoanTakenBack",
            "message": f"Deleted because {reason}",
            "lastTransitionTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        patch = {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
        try:
            await self._api.call(
                "PATCH", f"{_path_of(pod)}/status", patch, needs="patch pods/status", patch="strategic-merge"
            )
        except (AccessError, StatusError) as error:
            log.warning("%s is not told why it is deleted: %s", pod.key, error)

    async def _end(self, pod: AgentPod, method: str, subresource: str, body: object, *, needs: str) -> None:
        try:
            await self._api.call(method, _path_of(pod) + subresource, body, needs=needs)
        except AccessError as error:
            raise EvictionRefusedError(str(error)) from None
        except StatusError as error:
            # Not found, or another UID under that name: the pod has gone, which is all that was wanted.
            if error.code == HTTPStatus.NOT_FOUND or (
                error.code == HTTPStatus.CONFLICT and await self._is_gone(pod)
            ):
                return
            # A failure of the server's own leaves it open whether the eviction went through.
            if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            raise EvictionRefusedError(str(error)) from None

    def record(self, subject: AgentPod | AgentNode, severity: str, reason: str, message: str) -> None:
        if isinstance(subject, AgentPod):
            about = Subject("Pod", subject.namespace, subject.name, subject.uid)
        else:
            about = Subject("Node", "", subject.key, subject.uid)
        self._recorder.record(about, severity, reason, message)

    async def _is_gone(self, pod: AgentPod) -> bool:
        """A conflict may also be one over a disruption budget."""
        path = f"/api/v1/namespaces/{pod.namespace}/pods?fieldSelector=metadata.name%3D{pod.name}"
        found = await self._api.call("GET", path, needs="list pods")
        return all(item["metadata"]["uid"] != pod.uid for item in found["items"])

    async def _discover_eviction(self) -> str:
        resources = (await self._api.call("GET", "/api/v1", needs="get /api/v1")).get("resources", ())
        for resource in resources:
            if resource["name"] == "pods/eviction" and resource.get("version"):
                return f"{resource['group']}/{resource['version']}"
        raise UnavailableError("the API server lists no Eviction API")


def _path_of(pod: AgentPod) -> str:
    return f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"


def _delete_options(pod: AgentPod, grace_seconds: int) -> dict[str, object]:
    return {"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": pod.uid}}
