"""What a hostile borrower tries. The time limits are those that the agent's page promises."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from random import Random

import grpc

from drill import settings
from drill.expecting import expect, require
from drill.hostile import HostileBorrower
from drill.offers import read_offer
from drill.stage import AGENT, Stage
from resourcereader.model.resources import BATCH_CPU

_SHORT_GRACE_SECONDS = 15


@contextmanager
def hostile_borrower(stage: Stage, random: Random) -> Iterator[None]:
    """It holds on to memory."""
    with _contained(stage) as hostile:
        stage.lender.squeeze(random.choice(settings.SQUEEZES))
        since = time.monotonic()
        expect("the hostile borrower to be deleted", lambda: _is_hurried(hostile), seconds=40)
        require("its budget to be tried first", time.monotonic() > since + 15 and bool(hostile.refusals))
    yield


@contextmanager
def hostile_cpu_hog(stage: Stage, random: Random) -> Iterator[None]:
    """Its budget and its hour of grace hold under CPU pressure, until memory runs short too."""
    with _contained(stage, spinning=True) as hostile:
        stage.lender.squeeze(settings.CPU_SQUEEZE)
        expect("three attempts to evict the hog", lambda: sum(hostile.refusals) >= 3, seconds=120)
        require(
            "its budget to hold, with one Event", not hostile.grace_seconds and len(hostile.refusals) == 1
        )
        hostile.drop_budget()
        expect("the hog to be evicted with its own grace", lambda: hostile.grace_seconds == 3600)
        stage.lender.squeeze(random.choice(settings.SQUEEZES))
        expect("its grace to be cut", lambda: _is_hurried(hostile), seconds=20)
    yield


@contextmanager
def hostile_in_hiding(stage: Stage, random: Random) -> Iterator[None]:
    """The only cgroup that its marks lead to is an owner's."""
    with stage.lender.reserved():
        _expect_loan(stage)
        with closing(stage.lender.hostile_borrower()):
            expect("the loan to end", lambda: _lends_nothing(stage), seconds=40)
    yield


@contextmanager
def hostile_left_alone(stage: Stage, random: Random) -> Iterator[None]:
    """It outlasts the node's label, the API server and the agent. The loan ends, and its limit stays."""
    lender, proxy = stage.lender, stage.api_proxies[AGENT]
    with _contained(stage) as hostile:
        lender.opt_in(False)
        expect("the loan to end with the label", lambda: _lends_nothing(stage), seconds=15)
        require("its limit to outlast the label", hostile.is_contained())
        lender.opt_in(True)
        _expect_loan(stage)

        proxy.refusing = True
        proxy.go_silent()
        expect("an agent that is cut off to offer 0", lambda: not _is_offered(stage), seconds=45)
        require("it not to be ready", not stage.daemons[AGENT].get("/readyz").ok)
        proxy.refusing = False
        _expect_loan(stage)

        stage.kill(AGENT)
        try:
            expect("a dead agent's loan to end", lambda: _lends_nothing(stage), seconds=90)
            require("its limit to outlast the agent", hostile.is_contained())
        finally:
            stage.start(AGENT)
    yield


@contextmanager
def _contained(stage: Stage, *, spinning: bool = False) -> Iterator[HostileBorrower]:
    with stage.lender.reserved(), ExitStack() as stack:
        _expect_loan(stage)
        hostile = stack.enter_context(closing(stage.lender.hostile_borrower()))
        hostile.run(spinning=spinning)
        expect("the hostile borrower alone to be limited", hostile.is_contained, seconds=10)
        yield hostile
        require("it to have gained nothing", hostile.is_contained())


def _is_hurried(hostile: HostileBorrower) -> bool:
    return (grace := hostile.grace_seconds) is not None and grace <= _SHORT_GRACE_SECONDS


def _is_offered(stage: Stage) -> bool:
    for port in stage.ports.values():
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            if read_offer(channel, "rome")[settings.LENDER].get(BATCH_CPU):
                return True
    return False


def _lends_nothing(stage: Stage) -> bool:
    return not (stage.lender.has_room_for_borrowers() or _is_offered(stage))


def _expect_loan(stage: Stage) -> None:
    expect("the loan to be back", lambda: stage.lender.has_room_for_borrowers() and _is_offered(stage))
