"""Seeded changes to nodes and pods, which go on in the background through every fault."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random
from typing import Self

import requests

from drill.lender import Lender
from drill.settings import SHARES, SQUEEZES
from lab.cluster import NODES, PODS, ApiServer
from lab.objects import node, pod

_PAUSE_SECONDS = 0.1
# Names are drawn from fixed sets, so the cluster does not grow and names come back with new UIDs.
_NODES = [f"node-{number}" for number in range(8)]
_PODS = [f"pod-{number}" for number in range(40)]


class Churn:
    """A change that finds its object missing, or the API server away, is dropped."""

    def __init__(self, api: ApiServer, lender: Lender, random: Random) -> None:
        self.changes = 0
        self._api = api
        self._lender = lender
        self._random = random
        self._turn = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._weights = {
            self._create_pod: 30,
            self._delete_pod: 12,
            self._finish_pod: 4,
            self._create_node: 10,
            self._delete_node: 3,
            self._cordon: 4,
            self._taint: 3,
            self._set_readiness: 3,
            self._squeeze: 1,
            lender.tend: 10,
            lender.replace_borrower: 2,
        }

    def __enter__(self) -> Self:
        self._api.create(*map(node, _NODES))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._turn:
            if not self._thread.is_alive():
                raise RuntimeError("the churn has died")
            yield

    def _run(self) -> None:
        while not self._stopped.wait(_PAUSE_SECONDS):
            (change,) = self._random.choices(list(self._weights), list(self._weights.values()))
            with self._turn, suppress(RuntimeError, requests.RequestException):
                change()
                self.changes += 1

    def _create_pod(self) -> None:
        pick = self._random.choice
        wanted = {"cpu": pick(("50m", "333m", "1", "5")), "memory": pick(("100M", "512Mi", "3Gi", "20Gi"))}
        self._api.create(pod(pick(_PODS), wanted, on=pick([*_NODES, None]), origin=pick([*SHARES, None])))

    def _delete_pod(self) -> None:
        """With grace it stays terminating, since no kubelet ends it."""
        name, grace = self._random.choice(_PODS), self._random.choice((0, 0, 0, 30))
        self._api.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds={grace}")

    def _finish_pod(self) -> None:
        name, phase = self._random.choice(_PODS), self._random.choice(("Succeeded", "Failed"))
        self._api.call("PATCH", f"{PODS}/{name}/status", {"status": {"phase": phase}})

    def _create_node(self) -> None:
        pick = self._random.choice
        self._api.create(node(pick(_NODES), {"cpu": pick(("4", "7500m", "16")), "pods": pick(("3", "110"))}))

    def _delete_node(self) -> None:
        self._api.call("DELETE", self._some_node())

    def _cordon(self) -> None:
        self._api.call("PATCH", self._some_node(), {"spec": {"unschedulable": self._seldom()}})

    def _taint(self) -> None:
        taint = {"key": "drill", "effect": "NoSchedule" if self._seldom() else "PreferNoSchedule"}
        self._api.call("PATCH", self._some_node(), {"spec": {"taints": [taint]}})

    def _set_readiness(self) -> None:
        condition = {"type": "Ready", "status": "Unknown" if self._seldom() else "True"}
        self._api.call("PATCH", f"{self._some_node()}/status", {"status": {"conditions": [condition]}})

    def _squeeze(self) -> None:
        self._lender.squeeze_unless_reserved(self._random.choice(SQUEEZES))

    def _some_node(self) -> str:
        return f"{NODES}/{self._random.choice(_NODES)}"

    def _seldom(self) -> bool:
        return self._random.random() < 0.3
