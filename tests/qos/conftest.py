from tests.agent.conftest import start_agent, tree

__all__ = ["start_agent", "tree"]
