"""Node-wide kernel settings."""

from collections.abc import Iterator

from resourcereader.apis.nodeslo.spec import BANDWIDTH, SYSTEM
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
    name = "SystemConfig"

    @property
    def enabled(self) -> bool:
        return bool(self._context.slo[SYSTEM].keys() - {BANDWIDTH}) and self._options.allows(self.name)

    async def run(self) -> None:
        self._writer.reconcile(self._updates())

    def _updates(self) -> Iterator[Update]:
        context, settings = self._context, self._context.slo[SYSTEM]
        for field, (file, safe) in _SETTINGS.items():
            if (value := settings.get(field)) is None:
                continue
            if file == "min_free_kbytes":
                value = context.node.capacity[MEMORY] // 1024 * value // 10_000
            if value in safe:
                yield Update(NODE, file, "", value, f"the NodeSLO's {field}")
            else:
                context.report_unsupported(f"{file} of {value}", f"it must be from {safe[0]} to {safe[-1]}")
        for name, on in settings.get("schedFeatures", {}).items():
            yield Update(
                NODE, SCHED_FEATURE, name, name if on else f"NO_{name}", "the NodeSLO's schedFeatures"
            )
