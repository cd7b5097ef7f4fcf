"""Example QoS plugins for the agent: a strategy with a flag of its own, and a grey-control plugin.

Switch the strategy on with `--qos-extension-plugins=NightShift=true --night-shift-millicores 250`.
"""

from typing import Any

import click

from resourcereader_agent import AgentPod, Extension, Owner, QosOptions, QosPlugins, StrategyContext, Update


class NightShift:
    """Holds each pod with the label `shift=night` to a CPU quota."""

    interval = 1.0

    def __init__(self, options: QosOptions, context: StrategyContext) -> None:
        self._context = context
        self._quota = 100 * int(str(options.plugin_flags["night_shift_millicores"]))

    @property
    def enabled(self) -> bool:
        return self._context.node_takes_part

    def set_up(self) -> None:
        self._writer = self._context.writer("NightShift")

    async def run(self) -> None:
        self._writer.reconcile(
            Update(Owner.of(pod), "cpu.cfs_quota_us", cgroups.folder, self._quota, "it is on the night shift")
            for pod in self._context.pods.values()
            if pod.labels.get("shift") == "night" and (cgroups := self._context.cgroups_of(pod))
        )


class CanaryBurst:
    """Tries CPU burst on the pods with the label `track=canary`."""

    def set_up(self) -> None:
        pass

    async def run(self) -> None:
        pass

    def inject(self, kind: str, pod: AgentPod, policy: dict[str, Any]) -> bool:
        if kind != "CPUBurst" or pod.labels.get("track") != "canary":
            return False
        policy["policy"] = "cpuBurstOnly"
        return True


def register(plugins: QosPlugins) -> None:
    flag = click.Option(["--night-shift-millicores"], type=click.IntRange(10), default=500, help="Its quota.")
    plugins.extensions.register("NightShift", Extension(factory=NightShift, flags=[flag]))
    plugins.grey_controls.register("canary-burst", CanaryBurst())
