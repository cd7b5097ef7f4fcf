"""Says so when a configuration asks for something that the agent does not do."""

from resourcereader_agent.qos.built_in import BuiltIn

NOT_BUILT = "this agent does not implement it"


class OutOfScope(BuiltIn):
    """Writes nothing, and only reports."""

    name = "OutOfScope"

    @property
    def enabled(self) -> bool:
        return bool(self._qos.out_of_scope)

    async def run(self) -> None:
        for feature in self._qos.out_of_scope:
            self._context.report_unsupported(feature, NOT_BUILT)
