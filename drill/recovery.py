"""Whether everything is at work again. Each part gets a new task, so that old results cannot pass."""

import itertools
import time
from collections.abc import Iterator

import grpc
import requests

from drill.lender import NODE_NAME
from drill.offers import count_offers, ordinary, read_offer
from drill.settings import CALM_PERCENT, LENDER
from drill.stage import AGENT, SERVERS, Stage
from lab.cluster import NODES, PODS, Object
from lab.crds import NODE_SLOS
from lab.objects import node, pod
from resourcereader.model.resources import BATCH_CPU

LIMIT_SECONDS = 35
_PAUSE_SECONDS = 0.4


class NotRecoveredError(Exception):
    pass


class Recovery:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._numbers = itertools.count(1)

    def wait(self, since: float) -> tuple[float, float]:
        """With the churn paused. Seconds until the offers were right, and until all else was too."""
        borrower, offers_right_after = None, None
        while True:
            try:
                borrower = borrower or self._set_tasks()
                if (complaint := next(self._wrong_offers(), None)) is None:
                    offers_right_after = offers_right_after or time.monotonic() - since
                    idle = (self._idle_leader(), self._idle_agent(borrower), self._idle_webhook())
                    complaint = next(itertools.chain(*idle), None)
            except grpc.RpcError as error:
                complaint = f"a replica answers {error.code().name}: {error.details()}"
            except (RuntimeError, requests.RequestException) as error:
                complaint = str(error)
            elapsed = time.monotonic() - since
            if elapsed > LIMIT_SECONDS:
                raise NotRecoveredError(f"after {elapsed:.1f} s, {complaint or 'it had only just recovered'}")
            if complaint is None:
                return offers_right_after or elapsed, elapsed
            time.sleep(_PAUSE_SECONDS)

    def _set_tasks(self) -> Object:
        """A node and a pod of new sizes for the replicas and the leader, and a borrower for the agent."""
        api, number = self._stage.api, next(self._numbers)
        self._stage.lender.squeeze(None)
        api.call("DELETE", f"{PODS}?labelSelector=marker&gracePeriodSeconds=0")
        api.call("DELETE", f"{NODES}?labelSelector=marker")
        name, labels = f"marker-{number}", {"marker": ""}
        api.create(node(name, {"memory": f"{1000 + number}Mi"}, labels=labels))
        api.create(pod(name, {"cpu": f"{number * 7}m"}, on=name, labels=labels))
        return self._stage.lender.replace_borrower()

    def _wrong_offers(self) -> Iterator[str]:
        counted = count_offers(self._stage.api)
        for name in SERVERS:
            with self._dial(name) as channel:
                for peer, expected in counted.items():
                    found = {pool: ordinary(amounts) for pool, amounts in read_offer(channel, peer).items()}
                    if found != expected:
                        yield f"{name} offers {peer} {found}, and a count gives {expected}"

    def _idle_leader(self) -> Iterator[str]:
        if len(leaders := self._stage.leaders()) != 1:
            yield f"the leaders are {leaders}"
        nodes, slos = (
            {each["metadata"]["name"]: each["spec"] for each in self._stage.api.call("GET", path)["items"]}
            for path in (NODES, NODE_SLOS)
        )
        if nodes.keys() != slos.keys():
            yield f"NodeSLOs are missing or left over: {sorted(nodes.keys() ^ slos.keys())}"
        limits = slos.get(NODE_NAME, {}).get("resourceUsedThresholdWithBE", {})
        if not limits.get("enable") or limits.get("memoryEvictThresholdPercent") != CALM_PERCENT:
            yield f"the lender's NodeSLO has {limits}"

    def _idle_agent(self, borrower: Object) -> Iterator[str]:
        stage, agent = self._stage, self._stage.daemons[AGENT]
        if not stage.lender.is_limited(borrower):
            yield "the agent has not limited a new borrower"
        # Until it notices, the agent counts a silent stream as one that works.
        connected = all(proxy.in_use for proxy in stage.publish_proxies)
        if not connected or agent.metric("agent_servers") != len(SERVERS):
            yield "the agent does not publish to every replica"
        for name in SERVERS:
            with self._dial(name) as channel:
                if not read_offer(channel, "rome")[LENDER].get(BATCH_CPU):
                    yield f"{name} offers no loan"

    def _idle_webhook(self) -> Iterator[str]:
        if (requests := self._stage.admitted_requests() or {}).get(BATCH_CPU) != "250":
            yield f"the webhook does not make a borrower of a plain pod: {requests}"

    def _dial(self, name: str) -> grpc.Channel:
        """A new handshake each time, which trusts only the latest authority."""
        credentials = grpc.ssl_channel_credentials(self._stage.authority.cert_pem.bytes())
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        return grpc.secure_channel(f"127.0.0.1:{self._stage.tls_ports[name]}", credentials, options)
