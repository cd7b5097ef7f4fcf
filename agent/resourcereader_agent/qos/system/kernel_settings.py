"""Node-wide kernel settings."""

from collections.abc import Iterator

from resourcereader.apis.nodeslo.spec import SystemStrategy
from resourcereader.documents.typed.records import keys_of
from resourcereader.model.resources import MEMORY
from resourcereader_agent.executor.table import SCHED_FEATURE
from resourcereader_agent.executor.updates import NODE, Update
from resourcereader_agent.qos.built_in import BuiltIn

# The file for each field, and the values that are safe in it.
_SETTINGS = {
    "minFreeKbytesFactor": ("min_free_kbytes", range(10_240, 10_485_761)),
    "watermarkScaleFactor": ("watermark_scale_factor", range(10, 401)),
    "memcgReapBackGround": ("reap_background", range(2)),
    "schedGroupIdentityEnabled": ("sched_group_identity_enabled", range(2)),
    "schedIdleSaverWmark": ("sched_idle_saver_wmark", range(-(1 << 63), 1 << 63)),
}


class SystemConfig(BuiltIn):
    """Writes the values that are safe, and reports the others."""

    name = "SystemConfig"

    @property
    def enabled(self) -> bool:
        return self._qos.system is not None

    async def run(self) -> None:
        self._writer.reconcile(self._updates(self._qos.system or SystemStrategy()))

    def _updates(self, system: SystemStrategy) -> Iterator[Update]:
        context = self._context
        for field, (file, safe) in _SETTINGS.items():
            if (value := getattr(system, keys_of(system)[field])) is None:
                continue
            if file == "min_free_kbytes":
                value = context.node.capacity[MEMORY] // 1024 * value // 10_000
            if value in safe:
                yield Update(NODE, file, "", value, f"the NodeSLO's {field}")
            else:
                context.report_unsupported(f"{file} of {value}", f"it must be from {safe[0]} to {safe[-1]}")
        for name, on in (system.sched_features or {}).items():
            yield Update(
                NODE, SCHED_FEATURE, name, name if on else f"NO_{name}", "the NodeSLO's schedFeatures"
            )
