"""Makes borrowers yield the link to owners, in both directions."""

import math

import msgspec

from resourcereader.model.text import os_reason
from resourcereader_agent.executor import table
from resourcereader_agent.executor.formats import Presence
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.host.network import Way, default_devices, ways_of, why_not_permitted
from resourcereader_agent.model.traffic import EGRESS, Traffic
from resourcereader_agent.qos.built_in import BuiltIn

FEATURE = "network QoS"
_SURVEY_SECONDS = 30


class NetworkShares(BuiltIn):
    """A way that somebody else shapes is reported and left alone."""

    name = "NetworkQoS"
    _ways: tuple[Way, ...] = ()
    _survey_at = -math.inf

    @property
    def enabled(self) -> bool:
        return self._qos.traffic is not None

    async def run(self) -> None:
        context, traffic = self._context, self._qos.traffic
        if not isinstance(traffic, Traffic):
            context.report_unsupported(FEATURE, str(traffic))
            self._writer.reconcile(())
            return
        if context.clock() >= self._survey_at:
            self._ways, self._survey_at = self._free_ways(traffic), context.clock() + _SURVEY_SECONDS
        addresses = sorted(
            {each for pod in context.pods.values() if pod.is_borrower for each in pod.addresses}
        )
        updates = []
        for way in self._ways:
            shares = traffic.egress if way.direction == EGRESS else traffic.ingress
            text = msgspec.json.encode(msgspec.structs.replace(shares, borrowers=tuple(addresses))).decode()
            owner = Owner("node", f"{way.device} {way.direction}")
            updates += [
                Update(owner, table.QDISC, str(way), Presence.PRESENT, "borrowers yield the link"),
                Update(owner, table.TRAFFIC_CLASSES, str(way), text, "borrowers yield the link"),
            ]
        self._writer.reconcile(updates)

    def _free_ways(self, traffic: Traffic) -> tuple[Way, ...]:
        context, free = self._context, []
        devices = traffic.devices or default_devices()
        if why := why_not_permitted() or (
            "" if devices else "there is no default route; use --network-device"
        ):
            context.report_unsupported(FEATURE, why)
            return ()
        for way in ways_of(devices):
            try:
                context.files.qdiscs.check_free(way)
                free.append(way)
            except OSError as error:
                context.report_unsupported(f"{FEATURE} for {way.device} {way.direction}", os_reason(error))
        return tuple(free)
