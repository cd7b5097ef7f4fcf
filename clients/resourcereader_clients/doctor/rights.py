"""Whether each part's service account may do what the part cannot do without."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

from resourcereader.kube.objects import reclaims
from resourcereader_clients.doctor.findings import Commands, Finding
from resourcereader_clients.installation.installed import Installation
from resourcereader_clients.installation.objects import (
    AGENT,
    SERVER,
    SLICE_CONTROLLER,
    SLO_CONTROLLER,
    WEBHOOK,
    Workload,
)

_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
_READ = "list watch"


class _Right(NamedTuple):
    verbs: str
    resource: str
    """As kubectl writes it: `PLURAL[.GROUP][/SUBRESOURCE]`."""
    namespace: str = ""
    name: str = ""


def _needs(part: Workload, *, has_agents: bool) -> Iterator[_Right]:
    component, home, answers_karmada = (
        part.component,
        part.namespace,
        bool(part.program.flag("--karmada-peer")),
    )
    if component != WEBHOOK:
        yield _Right(_READ, "nodes")
    if component in (SERVER, AGENT, SLICE_CONTROLLER):
        yield _Right(_READ, "pods")
    if component in (SERVER, WEBHOOK, SLICE_CONTROLLER):
        yield _Right(_READ, "configmaps", reclaims.NAMESPACE, reclaims.NAME)
    if component in (WEBHOOK, SLICE_CONTROLLER):
        yield from (_Right(_READ, "namespaces"), _Right(_READ, "resourceslices.authentication.liqo.io"))
    if component in (SLICE_CONTROLLER, SLO_CONTROLLER):
        yield _Right("create", "leases.coordination.k8s.io", home)
    if component in (SERVER, SLICE_CONTROLLER):
        yield from (
            _Right(_READ, f"{kind}.resource.k8s.io")
            for kind in ("resourceslices", "resourceclaims", "deviceclasses")
        )
    if component == SERVER and has_agents:
        yield from (_Right("create", "tokenreviews.authentication.k8s.io"), _Right("patch", "nodes/status"))
    yield from {
        SERVER: (
            _Right(_READ, "namespaces"),
            _Right(_READ, "resourceclaimtemplates.resource.k8s.io"),
            _Right("get" * answers_karmada, "deployments.apps"),
            _Right("list" * answers_karmada, "replicasets.apps"),
        ),
        AGENT: (
            _Right("patch", "nodes"),
            _Right("patch", "nodes/status"),
            _Right("create", "pods/eviction"),
            _Right("create", "events"),
            _Right("delete" * (part.program.flag("--no-override-budgets") is None), "pods"),
            _Right(_READ, "nodeslos.slo.koordinator.sh"),
            _Right(_READ, "configmaps", home, "volcano-agent-configuration"),
        ),
        SLICE_CONTROLLER: (
            _Right(_READ, "tenants.authentication.liqo.io"),
            _Right("patch", "resourceslices.authentication.liqo.io/status"),
            _Right("get patch", "configmaps", home, "resourcereader-grants"),
        ),
        SLO_CONTROLLER: (_Right("list watch create patch delete", "nodeslos.slo.koordinator.sh"),),
    }.get(component, ())


async def about_rights(installation: Installation) -> AsyncIterator[Finding]:
    parts = installation.parts
    for part in parts.values():
        asked = [
            (verb, each) for each in _needs(part, has_agents=AGENT in parts) for verb in each.verbs.split()
        ]
        answers = await asyncio.gather(*(_may(installation, part, *each) for each in asked))
        lacks = [
            f"{verb} {right.resource}" for (verb, right), may in zip(asked, answers, strict=True) if not may
        ]
        if lacks:
            yield Finding(
                check="missing-rights",
                problem=f"Rights are missing: the account {part.account} may not {', '.join(lacks)}.",
                cause="one of its roles or role bindings was changed or deleted",
                mend=Commands(installation).helm("--force-conflicts"),
                objects=[part.account],
            )


async def _may(installation: Installation, part: Workload, verb: str, right: _Right) -> bool:
    whole, _, subresource = right.resource.partition("/")
    resource, _, group = whole.partition(".")
    attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    spec = {
        "user": f"system:serviceaccount:{part.namespace}:{part.account}",
        "groups": [
            "system:authenticated",
            "system:serviceaccounts",
            f"system:serviceaccounts:{part.namespace}",
        ],
        "resourceAttributes": attributes | {"namespace": right.namespace, "name": right.name},
    }
    review = await installation.api.call(
        "POST", _REVIEWS, {"spec": spec}, needs="create subjectaccessreviews"
    )
    return bool(review["status"]["allowed"])
