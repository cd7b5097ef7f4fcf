"""Plays a scenario on a real API server and scheduler, and counts the replicas that are bound."""

import time
from collections.abc import Callable
from copy import deepcopy
from itertools import count
from typing import NamedTuple

from lab.cluster import NODES, ApiServer, Object
from lab.devices import claim_from, clear_devices, collection_of, store
from lab.processes import wait_for
from lab.scenarios import NAMESPACES, Scenario
from resourcereader_clients import Fit

_SETTLE_SECONDS = 0.35
_SECOND_THOUGHT_SECONDS = 2.5


class Outcome(NamedTuple):
    fit: Fit
    bound: int
    """By the scheduler."""

    @property
    def is_right(self) -> bool:
        return self.bound <= self.fit.replicas if self.fit.upper_bound else self.bound == self.fit.replicas


def verdict(stored: Object) -> str | None:
    """`placed`, `refused`, or None while the scheduler has not decided."""
    if stored["spec"].get("nodeName"):
        return "placed"
    reasons = {each.get("reason") for each in stored["status"].get("conditions", ())}
    return "refused" if reasons & {"Unschedulable", "SchedulerError"} else None


def play(api: ApiServer, scenario: Scenario, ask: Callable[[Object], Fit]) -> Outcome:
    for name, labels in NAMESPACES.items():
        api.send("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
    try:
        store(api, *scenario.objects)
        time.sleep(_SETTLE_SECONDS)
        fit = ask(scenario.replica)
        # The scheduler may refuse for a moment, until its cache has caught up.
        certain = 0 if fit.upper_bound else fit.replicas
        return Outcome(
            fit, next(at for at in count() if not _is_bound(api, scenario, at, is_patient=at < certain))
        )
    finally:
        for name in NAMESPACES:
            options = {"kind": "DeleteOptions", "apiVersion": "v1", "gracePeriodSeconds": 0}
            api.call("DELETE", f"/api/v1/namespaces/{name}/pods", options)
        api.call("DELETE", NODES)
        clear_devices(api, list(NAMESPACES))


def _is_bound(api: ApiServer, scenario: Scenario, number: int, *, is_patient: bool) -> bool:
    replica = deepcopy(scenario.replica)
    name = replica["metadata"]["name"] = f"replica-{number}"
    templates = {
        each["metadata"]["name"]: each for each in scenario.objects if each["kind"] == "ResourceClaimTemplate"
    }
    # No controller runs to make a claim from each template.
    for claim in replica["spec"].get("resourceClaims", ()):
        if template := claim.pop("resourceClaimTemplateName", None):
            claim["resourceClaimName"] = f"{name}-{template}"
            store(api, claim_from(templates[template], claim["resourceClaimName"]))
            time.sleep(0.02)
    store(api, replica)

    def now() -> str | None:
        return verdict(api.call("GET", f"{collection_of(replica)}/{name}"))

    if wait_for(now, pause=0.01) == "refused" and is_patient:
        time.sleep(_SECOND_THOUGHT_SECONDS)
    return now() == "placed"
