"""Says so when a configuration asks for something that the agent does not do."""

from resourcereader.apis.nodeslo.spec import RESOURCE_QOS
from resourcereader_agent.config.node_slo import classes_with
from resourcereader_agent.qos.built_in import BuiltIn

NOT_BUILT = "this agent does not implement it"


class OutOfScope(BuiltIn):
    name = "OutOfScope"

    @property
    def enabled(self) -> bool:
        return bool(self._asked_for())

    async def run(self) -> None:
        for feature in self._asked_for():
            self._context.report_unsupported(feature, NOT_BUILT)

    def _asked_for(self) -> list[str]:
        slo, by_volcano = self._context.slo, self._context.volcano_enables("NetworkQoS", "networkQosConfig")
        asked = {
            "network QoS": by_volcano or classes_with(slo, "networkQOS"),
            "block I/O QoS": classes_with(slo, "blkioQOS"),
            "core scheduling": slo[RESOURCE_QOS]["policies"]["cpuPolicy"] == "coreSched",
        }
        return [feature for feature, wanted in asked.items() if wanted]
