"""Feeds the node's usage to the forecast and to the score, and keeps the history on disk."""

import asyncio
import logging
import math
import time
from pathlib import Path

from resourcereader.concurrency.log_once import LogOnce
from resourcereader.concurrency.tasks import in_thread, to_the_end
from resourcereader.model.resources import CPU
from resourcereader.model.text import os_reason
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.settings import RESOURCES
from resourcereader_agent.forecast import history_file
from resourcereader_agent.forecast.history import History
from resourcereader_agent.forecast.newcomers import Newcomers
from resourcereader_agent.forecast.peak import Forecast
from resourcereader_agent.forecast.score import Score
from resourcereader_agent.usage.metric_cache import OWNERS, Usage
from resourcereader_agent.usage.sampler import Sampler

log = logging.getLogger(__name__)

SCORED_HORIZON = 3600
"""For an agent that lends with none."""
SAVE_SECONDS = 300
_NEWS_SECONDS = 2
# A burst of CPU that is over sooner takes no loan back.
_CPU_MEAN_SECONDS = 60
_OWNERS_SAMPLE_SECONDS = 0.5
_MOST_OPEN_LOANS = 1000


class Outlook:
    """The history begins when the node first lends. Without a horizon, only the score is kept."""

    def __init__(self, view: NodeView, sampler: Sampler, horizon: float, folder: Path | None) -> None:
        self.scores = {resource: Score(horizon or SCORED_HORIZON) for resource in RESOURCES}
        self.forecasts: dict[str, Forecast] = {}
        self.expected: dict[str, int] = {}
        """The owners' highest usage within the horizon, by resource."""
        self._view, self._sampler, self._horizon, self._folder = view, sampler, horizon, folder
        self._clock = asyncio.get_running_loop().time
        self._newcomers = Newcomers(horizon, {})
        self._unused_requests = dict.fromkeys(RESOURCES, 0)
        self._saved_peaks = dict.fromkeys(RESOURCES, 0)
        self._cpu_mean = 0
        self._looked_at = self._scored_at = self._clock()
        self._pods_changed = True
        self._has_news = False
        self._warn = LogOnce(log)
        view.on_pods.append(self._note_pods)

    def observe(self, owners: Usage) -> None:
        """On each tick of a node that lends."""
        if self._horizon and not self.forecasts:
            self._begin()
        if self._pods_changed or self._clock() >= self._looked_at + _NEWS_SECONDS:
            self._look_around()
        node, settings = self._view.node, self._view.settings
        if node is None or settings is None:
            return
        for resource in RESOURCES:
            usage = self._cpu_mean if resource == CPU else owners.memory_bytes
            limit = settings.eviction_level(node, resource)
            self.scores[resource].observe(self._clock(), limit - usage)
            if forecast := self.forecasts.get(resource):
                self.expected[resource] = forecast.add(time.time(), usage) + self._unused_requests[resource]
                self._has_news |= abs(forecast.history.peaks[-1] - self._saved_peaks[resource]) > limit // 50

    def note_loans(self, loans: dict[str, int]) -> None:
        now = self._clock()
        step = max(_NEWS_SECONDS, (self._horizon or SCORED_HORIZON) / _MOST_OPEN_LOANS)
        if (seconds := now - self._scored_at) >= step:
            self._scored_at = now
            for resource, loan in loans.items():
                self.scores[resource].lend(now, loan, min(seconds, 2 * step))

    async def run(self) -> None:
        """Saves a new peak or owner within seconds, and all else now and then."""
        saved_at = -math.inf
        try:
            while self._horizon and self._folder:
                await asyncio.sleep(_NEWS_SECONDS)
                is_lending = self._view.settings and self._view.settings.lending
                if self._has_news or (
                    is_lending and self.forecasts and self._clock() >= saved_at + SAVE_SECONDS
                ):
                    saved_at = self._clock()
                    await to_the_end(self._save(self._folder))
        finally:
            if self._folder and self.forecasts:
                await self._save(self._folder)

    def _begin(self) -> None:
        stored = history_file.load(self._folder) if self._folder else None
        for resource in RESOURCES:
            kept = stored.resources.get(resource) if stored else None
            history = History(list(kept.peaks), kept.slot) if kept else History()
            self.forecasts[resource] = Forecast(resource, self._horizon, history)
        self._newcomers = Newcomers(self._horizon, stored.owners if stored else dict.fromkeys(self._owners()))
        self._looked_at, self._has_news = self._clock(), True

    def _note_pods(self, _: object) -> None:
        self._pods_changed = True

    def _owners(self) -> list[str]:
        return [uid for uid, pod in self._view.pods.items() if not pod.is_borrower]

    def _look_around(self) -> None:
        cache, now = self._sampler.cache, self._clock()
        seconds, self._looked_at, self._pods_changed = now - self._looked_at, now, False
        # Over the whole minute even at the start, or the first half second would pass for a lasting load.
        samples = cache.window(OWNERS, _CPU_MEAN_SECONDS)
        self._cpu_mean = int(
            sum(each.millicores for each in samples) * _OWNERS_SAMPLE_SECONDS / _CPU_MEAN_SECONDS
        )
        if not self.forecasts:
            return
        self._has_news |= self._newcomers.advance(self._owners(), min(seconds, 2 * _NEWS_SECONDS))
        self._unused_requests = dict.fromkeys(RESOURCES, 0)
        for uid, weight in self._newcomers.weights().items():
            requests, usage = self._view.pods[uid].requests, cache.latest(uid)
            for resource in RESOURCES:
                unused = requests.get(resource, 0) - (usage.of(resource) if usage else 0)
                self._unused_requests[resource] += int(weight * max(0, unused))

    async def _save(self, folder: Path) -> None:
        histories = {resource: each.history for resource, each in self.forecasts.items()}
        stored = history_file.Stored(
            1,
            {
                resource: history_file.StoredHistory(each.slot, each.peaks[:])
                for resource, each in histories.items()
            },
            dict(self._newcomers.ages),
        )
        self._has_news = False
        self._saved_peaks = {
            resource: max(each.peaks[-1:], default=0) for resource, each in histories.items()
        }
        try:
            await in_thread(lambda: history_file.save(folder, stored))
            self._warn.over()
        except OSError as error:
            self._warn(
                f"the history cannot be saved in {folder}, so a restart will lose it: {os_reason(error)}"
            )
