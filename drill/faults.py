"""The faults. Each does its harm and yields; recovery is timed from there, and then it may clean up."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from random import Random

from drill import settings
from drill.expecting import expect
from drill.hostile_faults import hostile_borrower, hostile_cpu_hog, hostile_in_hiding, hostile_left_alone
from drill.lender import BORROWERS
from drill.stage import AGENT, SERVERS, STATE_BYTES, WEBHOOK, Stage
from lab.processes import wait_for

Fault = Callable[[Stage, Random], AbstractContextManager[None]]


@contextmanager
def kill_api_server(stage: Stage, random: Random) -> Iterator[None]:
    stage.api.kill()
    _last_a_while(random)
    stage.api.start()
    yield


@contextmanager
def kill_etcd(stage: Stage, random: Random) -> Iterator[None]:
    stage.cluster.etcd.kill()
    _last_a_while(random)
    stage.cluster.start_etcd()
    expect("the API server to find etcd again", lambda: stage.api.send("GET", "/readyz").ok)
    yield


@contextmanager
def kill_server(stage: Stage, random: Random) -> Iterator[None]:
    """Always the same one, so that the other's memory is watched for the whole run."""
    stage.kill(SERVERS[0])
    _last_a_while(random)
    stage.start(SERVERS[0])
    yield


@contextmanager
def kill_agent(stage: Stage, random: Random) -> Iterator[None]:
    stage.kill(AGENT)
    _last_a_while(random)
    stage.start(AGENT)
    yield


@contextmanager
def kill_webhook(stage: Stage, random: Random) -> Iterator[None]:
    """A pod that should borrow must not get in unconverted. The churn's pods go on being admitted."""
    stage.kill(WEBHOOK)
    expect("a borrower to be refused", lambda: stage.admitted_requests() is None)
    _last_a_while(random)
    stage.start(WEBHOOK)
    yield


@contextmanager
def kill_leader(stage: Stage, random: Random) -> Iterator[None]:
    """It stays dead until the other has taken over."""
    leader = wait_for(stage.leaders)[0]
    stage.kill(leader)
    try:
        yield
    finally:
        stage.start(leader)
        stage.daemons[leader].wait_until_ready()


@contextmanager
def compact_history(stage: Stage, random: Random) -> Iterator[None]:
    """The API server has a history of its own, so it is restarted too, while nobody can follow."""
    before = {name: daemon.output.count("answered 410") for name, daemon in stage.daemons.items()}
    with _cut_off(stage):
        stage.lender.replace_borrower()
        stage.cluster.compact_etcd()
        stage.api.kill()
        stage.api.start()
    yield
    expect(
        "a watch of each process to meet 410",
        lambda: all(stage.daemons[name].output.count("answered 410") > seen for name, seen in before.items()),
    )


@contextmanager
def stall_connections(stage: Stage, random: Random) -> Iterator[None]:
    """They stay silent for good. New ones work."""
    for proxy in stage.proxies:
        proxy.go_silent()
    yield


@contextmanager
def cut_connections(stage: Stage, random: Random) -> Iterator[None]:
    with _cut_off(stage):
        _last_a_while(random)
    yield


@contextmanager
def rotate_tokens(stage: Stage, random: Random) -> Iterator[None]:
    old = list(stage.accounts.values())
    stage.issue_tokens()
    for path, _ in old:
        stage.api.call("DELETE", path)
    # The API server remembers a good token for ten seconds, and checks none on an open stream.
    expect("the old tokens to be refused", lambda: all(_is_refused(stage, token) for _, token in old))
    for proxy in stage.proxies:
        proxy.cut()
    yield


@contextmanager
def rotate_certificates(stage: Stage, random: Random) -> Iterator[None]:
    stage.issue_certificates()
    for proxy in stage.publish_proxies:
        proxy.cut()
    yield


@contextmanager
def fill_state_folder(stage: Stage, random: Random) -> Iterator[None]:
    agent, filler = stage.daemons[AGENT], stage.state_dir / "filler"
    before = agent.output.count("No space left")

    def journal_is_stuck() -> bool:
        # The journal's last page still has room, which new borrowers use up.
        stage.lender.replace_borrower()
        return agent.output.count("No space left") > before

    try:
        with suppress(OSError):
            filler.write_bytes(bytes(STATE_BYTES))
        expect("the agent to find its disk full", journal_is_stuck)
        _last_a_while(random)
    finally:
        filler.unlink()
    yield


@contextmanager
def break_policy(stage: Stage, random: Random) -> Iterator[None]:
    texts = settings.POLICY, random.choice(settings.BROKEN_POLICIES)
    with _broken(stage, stage.put_policy, *texts, SERVERS, 'file_in_force{file="policy"}'):
        yield


@contextmanager
def break_agent_config(stage: Stage, random: Random) -> Iterator[None]:
    texts = settings.AGENT_CONFIG, random.choice(settings.BROKEN_AGENT_CONFIGS)
    with _broken(stage, stage.put_agent_config, *texts, [AGENT], "agent_config_valid"):
        # Only the last good version has the low watermark; the defaults would evict nobody.
        _evict_by(stage, "watermark")
        yield


@contextmanager
def break_lending(stage: Stage, random: Random) -> Iterator[None]:
    texts = settings.LENDING, random.choice(settings.BROKEN_LENDINGS)
    with _broken(stage, stage.put_lending, *texts, [AGENT], "agent_config_valid"):
        yield


@contextmanager
def break_slo_config(stage: Stage, random: Random) -> Iterator[None]:
    texts = settings.THRESHOLDS, random.choice(settings.BROKEN_THRESHOLDS)
    metric = f'slo_config_valid{{key="{settings.THRESHOLD_KEY}"}}'
    with _broken(stage, stage.put_thresholds, *texts, wait_for(stage.leaders), metric):
        yield


@contextmanager
def squeeze_memory(stage: Stage, random: Random) -> Iterator[None]:
    """No eviction can end this shortage, so the agent takes every pod that it is willing to."""
    for how in random.sample(settings.SQUEEZES, len(settings.SQUEEZES)):
        _evict_by(stage, how)
    yield


FAULTS: dict[str, Fault] = {
    fault.__name__.replace("_", "-"): fault
    for fault in (
        kill_api_server,
        kill_etcd,
        kill_server,
        kill_agent,
        kill_webhook,
        kill_leader,
        compact_history,
        stall_connections,
        cut_connections,
        rotate_tokens,
        rotate_certificates,
        fill_state_folder,
        break_policy,
        break_agent_config,
        break_lending,
        break_slo_config,
        squeeze_memory,
        hostile_borrower,
        hostile_cpu_hog,
        hostile_in_hiding,
        hostile_left_alone,
    )
}
# A process that is killed again and again would never show a leak.
FIRST_ROUND_ONLY = {"kill-agent", "kill-webhook", "kill-leader", "hostile-left-alone"}


@contextmanager
def _broken(
    stage: Stage, put: Callable[[str], None], good: str, bad: str, readers: Sequence[str], valid_metric: str
) -> Iterator[None]:
    """Recovery is checked while it is still broken: the last good version must stay in force."""

    def all_say(valid: int) -> bool:
        return all(stage.daemons[name].metric(valid_metric) == valid for name in readers)

    put(bad)
    try:
        expect(f"{bad!r} to be refused", lambda: all_say(0))
        yield
    finally:
        put(good)
    expect("the mended version to be accepted", lambda: all_say(1))


def _evict_by(stage: Stage, how: str) -> None:
    lender = stage.lender
    lender.tend()
    enough = lender.evicted + BORROWERS

    def all_gone() -> bool:
        lender.squeeze(how)
        lender.tend()
        return lender.evicted >= enough

    expect(f"borrowers to be evicted by the {how}", all_gone)


@contextmanager
def _cut_off(stage: Stage) -> Iterator[None]:
    for proxy in stage.proxies:
        proxy.refusing = True
        proxy.cut()
    try:
        yield
    finally:
        for proxy in stage.proxies:
            proxy.refusing = False


def _is_refused(stage: Stage, token: str) -> bool:
    review = stage.api.call("POST", "/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}})
    return not review["status"].get("authenticated")


def _last_a_while(random: Random) -> None:
    time.sleep(random.uniform(1, 5))
