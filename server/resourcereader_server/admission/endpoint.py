"""POST /pods."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus
from typing import get_args, get_type_hints

from aiohttp import web
from prometheus_client import Metric

from resourcereader.concurrency.latency import Latencies
from resourcereader.kube.client.api import ApiClient
from resourcereader.model.errors import InputError, ResourceReaderError
from resourcereader.model.liqo_labels import origin_of
from resourcereader.model.text import printable, quoted
from resourcereader.policy.model import Policy
from resourcereader.policy.sharing import Sharing
from resourcereader.runtime.metrics import family
from resourcereader_server.admission import rules
from resourcereader_server.admission.cluster_facts import ClusterFacts
from resourcereader_server.admission.enforcement import Enforcement
from resourcereader_server.admission.evictions import on_eviction
from resourcereader_server.admission.review import (
    RefusalError,
    Request,
    Verdict,
    answer,
    checked_pod,
    request_in,
)

log = logging.getLogger(__name__)

# An update carries the pod twice, and the API server takes one of up to 3 MiB.
MAX_REVIEW_MIB = 8
_PATIENCE_SECONDS = 4
_LATENCIES = Latencies("admission_seconds", "Time to answer an AdmissionReview.", "outcome")


class Endpoint:
    """What it cannot judge, it refuses. It writes nothing to the cluster."""

    def __init__(
        self,
        api: ApiClient,
        facts: ClusterFacts,
        enforcement: Enforcement,
        policy: Policy,
        priority_class: str | None,
    ) -> None:
        self._api, self._facts, self._enforcement = api, facts, enforcement
        self._terms = rules.Terms(
            sharing=Sharing(policy),
            slices_of=facts.slices_of,
            is_reclaimed=facts.is_reclaimed,
            priority_class=priority_class,
        )
        self._outcomes = Counter(dict.fromkeys(get_args(get_type_hints(Verdict)["outcome"]), 0))
        self.app = web.Application(client_max_size=MAX_REVIEW_MIB << 20)
        self.app.add_routes([web.post("/pods", self._review)])

    def apply_policy(self, policy: Policy) -> None:
        self._enforcement.apply_policy(policy)
        self._terms = replace(self._terms, sharing=Sharing(policy))

    def metrics(self) -> Iterator[Metric]:
        yield family(
            "admissions_total", "AdmissionReviews that were answered.", ["outcome"], self._outcomes.items()
        )

    async def _review(self, http: web.Request) -> web.Response:
        started = time.perf_counter()
        try:
            request = request_in(await http.read())
        except web.HTTPRequestEntityTooLarge:
            return self._unreadable(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"the review is larger than the limit of {MAX_REVIEW_MIB} MiB",
            )
        except (InputError, web.RequestPayloadError) as error:
            return self._unreadable(HTTPStatus.BAD_REQUEST, str(error))
        verdict = await self._verdict(request)
        if verdict.refusal:
            log.info("refused a pod in %s: %s", quoted(request.namespace), printable(verdict.refusal))
        body = answer(request, verdict)
        self._outcomes[verdict.outcome] += 1
        _LATENCIES.note(verdict.outcome, started)
        return web.Response(body=body, content_type="application/json")

    def _unreadable(self, status: HTTPStatus, why: str) -> web.Response:
        self._outcomes["malformed"] += 1
        return web.Response(status=status, text=printable(why) + "\n")

    async def _verdict(self, request: Request) -> Verdict:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await self._judge(request)
        except RefusalError as error:
            return Verdict("refused", refusal=str(error))
        except InputError as error:
            return Verdict("malformed", refusal=str(error))
        except (ResourceReaderError, TimeoutError) as error:
            return Verdict(
                "refused", refusal=f"the webhook cannot read the cluster: {str(error) or 'no answer'}"
            )

    async def _judge(self, request: Request) -> Verdict:
        if (request.resource.resource, request.sub_resource) == ("pods", "eviction"):
            return await on_eviction(self._api, request)
        is_write = request.operation in ("CREATE", "UPDATE") and request.sub_resource in ("", "status")
        if request.resource.resource != "pods" or not is_write:
            return rules.PASSED
        pod = checked_pod(request.object, "object")
        old = checked_pod(request.old_object, "oldObject") if request.operation == "UPDATE" else None
        if old and request.sub_resource:
            return rules.on_status(pod, old)
        # A kubelet creates only mirrors of pods that run already.
        if request.user_info.username.startswith("system:node:"):
            return rules.PASSED
        if not request.namespace:
            raise InputError("request.namespace is missing")
        await self._facts.known.wait()
        namespace = await self._facts.namespace(
            request.namespace, expect_labels=not origin_of(rules.labels_of(pod))
        )
        if old:
            return rules.on_update(pod, old, namespace)
        verdict = rules.on_create(pod, namespace, self._terms)
        if not ((seated := verdict.seated) and seated.pool.enforce and not seated.pool.upstream):
            return verdict
        ticket = await self._enforcement.ticket_for(
            seated, self._facts.slices_of(seated.peer), dry_run=request.dry_run
        )
        return rules.with_ticket(verdict, seated, ticket)
