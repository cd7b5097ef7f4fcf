"""What a NodeSLO means where it is silent, as layers to merge."""

from collections.abc import Mapping
from typing import Any

import msgspec

from resourcereader.apis.nodeslo.classes import STORED_TRAFFIC
from resourcereader.apis.nodeslo.spec import EXTENSIONS, RESOURCE_QOS, SloSpec
from resourcereader.documents.merge import frozen, merge

Spec = Mapping[str, Any]
"""A spec, or a part of one, under the keys with which it is stored."""

AGENT_DEFAULTS: Spec = frozen(merge(msgspec.to_builtins(SloSpec()), {EXTENSIONS: {}}))
"""What the agent lays a NodeSLO over. It enables nothing."""
WRITTEN_DEFAULTS: Spec = frozen({**AGENT_DEFAULTS, RESOURCE_QOS: {}})
"""What the controller puts into each strategy."""


def as_stored(spec: Spec) -> Spec:
    """With the defaults that the API server would add, so that the two compare equal."""
    shaped = [name for name, each in spec.get(RESOURCE_QOS, {}).items() if "networkQOS" in each]
    traffic = {name: {"networkQOS": STORED_TRAFFIC} for name in shaped}
    return merge(spec, {RESOURCE_QOS: traffic}, spec) if traffic else spec
