from tests.server.slo.conftest import api, start

__all__ = ["api", "start"]
