"""An example plugin for the NodeSLO controller: gives each node a log size, in `spec.extensions`.

Set it in the ConfigMap with `log-rotation-config: '{"maxMiB": 200, "byPool": {"batch": 50}}'`.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from resourcereader_server.slo import SloExtensions, SloNode

KEY = "logRotation"
DEFAULT = {"maxMiB": 100}


class LogRotation:
    def merge(
        self, configs: dict[str, Any], data: Mapping[str, str], warn: Callable[[str], None]
    ) -> Mapping[str, Any]:
        written = json.loads(data.get("log-rotation-config", "{}"))
        configs[KEY] = {
            "clusterStrategy": {"maxMiB": int(written.get("maxMiB", DEFAULT["maxMiB"]))},
            "nodeStrategies": [
                {"pool": pool, "maxMiB": int(size)} for pool, size in written.get("byPool", {}).items()
            ],
        }
        return configs

    def for_node(self, node: SloNode, configs: Mapping[str, Any]) -> tuple[str, object]:
        config, pool = configs[KEY], node.labels.get("pool")
        entries = (entry for entry in config["nodeStrategies"] if entry["pool"] == pool)
        return KEY, {"maxMiB": next(entries, config["clusterStrategy"])["maxMiB"]}


def register(extensions: SloExtensions) -> None:
    extensions.defaults.register(KEY, DEFAULT)
    extensions.plugins.register("log-rotation", LogRotation())
