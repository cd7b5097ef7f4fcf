"""Follows the ConfigMap, and tells its author what was refused."""

import logging
from collections.abc import Callable, Sequence

from resourcereader.concurrency.log_once import LogOnce
from resourcereader.concurrency.workqueue import WorkQueue
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.objects.config_maps import ConfigMap, config_map_kind
from resourcereader.model.changes import Change
from resourcereader.runtime.events import Subject
from resourcereader.runtime.manager import Replica
from resourcereader_server.slo.config import ConfigCache, SloConfig
from resourcereader_server.slo.last_good import LastGood

log = logging.getLogger(__name__)


class ConfigSource:
    """A ConfigMap that is deleted stays in force until the process ends, as in Koordinator."""

    def __init__(
        self,
        replica: Replica,
        cache: ConfigCache,
        *,
        namespace: str,
        name: str,
        on_config: Callable[[], None],
    ) -> None:
        self._replica = replica
        self._cache = cache
        self._namespace, self._name = namespace, name
        self._on_config = on_config
        self._config_map: ConfigMap | None = None
        self._last_good = LastGood(replica, self._note_saved, self._start)
        source = Informer(
            replica.api, config_map_kind(namespace, name), on_change=self._note_change, on_status=self._start
        )
        self.informers = (source, self._last_good.informer)
        self._warn = LogOnce(log)
        self._recorded: set[tuple[str, str]] = set()
        self.work: WorkQueue[str] | None = None

    async def lead(self) -> None:
        self.work = WorkQueue("last-good", self._save)
        try:
            self._publish()
            await self.work.run()
        finally:
            self.work = None

    def _start(self) -> None:
        if not self._cache.available and all(each.synced for each in self.informers):
            if self._config_map is None:
                log.info("there is no ConfigMap %s/%s, so the defaults apply", self._namespace, self._name)
            self._update(with_saved=True)

    def _note_change(self, changes: Sequence[Change[ConfigMap]]) -> None:
        if (latest := next((new for _, new in reversed(changes) if new), None)) is None:
            log.warning("the ConfigMap %s was deleted; its last content stays until a restart", self._name)
            return
        self._config_map = latest
        if self._cache.available:
            self._update(with_saved=self.work is None)

    def _note_saved(self) -> None:
        """The leader's memory is never older than the record. Another replica's may be."""
        if self.work is not None:
            self.work.add("record")
        elif self._cache.available and self._cache.config.errors:
            self._update(with_saved=True)

    def _update(self, *, with_saved: bool) -> None:
        source = self._config_map
        saved = self._last_good.texts(source.uid) if source and with_saved else {}
        complaints = _complaints(self._cache.update(source.data if source else {}, saved))
        self._warn.only(f"ConfigMap {self._name}: {message}" for _, message in complaints)
        self._publish()
        self._on_config()

    def _publish(self) -> None:
        if self.work is None or self._config_map is None:
            return
        subject = Subject("ConfigMap", self._namespace, self._name, self._config_map.uid)
        complaints = _complaints(self._cache.config)
        for reason, message in sorted(complaints - self._recorded):
            self._replica.recorder.record(subject, "Warning", reason, message)
        self._recorded = complaints
        self.work.add("record")

    async def _save(self, _: str) -> None:
        if self._config_map is not None:
            texts = {key: section.text for key, section in self._cache.config.sections.items()}
            await self._last_good.save(self._config_map.uid, texts)


def _complaints(config: SloConfig) -> set[tuple[str, str]]:
    """Each with its Event's reason."""
    kept = "The key keeps its last good value."
    unknown = "No good value is known, so nodes keep what they have and new ones get the defaults."
    refusals = {
        ("SLOCfgUnmarshalFailed", f"{key}: {error}. {kept if key in config.sections else unknown}")
        for key, error in config.errors.items()
    }
    return refusals | {("SLOCfgIgnored", warning) for warning in config.warnings}
