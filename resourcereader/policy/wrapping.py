"""Finds a policy inside the chart's values, or inside a ConfigMap."""

from collections.abc import Sequence
from typing import Any

from resourcereader.documents.objects import objects_in
from resourcereader.documents.parse import parse_documents
from resourcereader.documents.typed.complaints import Inside
from resourcereader.kube.objects.config_maps import texts_in
from resourcereader.model.errors import InputError

_KEY_NAMES = ("policy.yaml", "policy.yml", "policy.json")
_CHART_KEYS = {"agent", "image", "lending", "server", "sliceController", "sloController", "webhook"}


def unwrapped(documents: list[Any]) -> tuple[Sequence[str], list[object]]:
    """Where the policy is in the file, and its documents. A policy has none of the keys looked for."""
    mappings = [each for each in documents if isinstance(each, dict)]
    if any("kind" in each for each in mappings):
        return _in_config_map(documents)
    if any("policy" in each for each in mappings):
        return ["policy"], [each["policy"] for each in mappings if "policy" in each]
    if any(each.keys() & _CHART_KEYS for each in mappings):
        raise InputError("looks like the chart's values, but has no key called policy")
    return (), documents


def _in_config_map(documents: list[object]) -> tuple[Sequence[str], list[object]]:
    maps = [
        texts_in(each)
        for each in objects_in(documents)
        if isinstance(each, dict) and each.get("kind") == "ConfigMap"
    ]
    texts = [each for data in maps for each in data.items()]
    named = [each for each in texts if each[0] in _KEY_NAMES] or texts
    if len(named) != 1:
        raise InputError("must hold one ConfigMap with the key policy.yaml")
    key, text = named[0]
    with Inside("data", key):
        if not (inner := parse_documents(text)):
            raise InputError("is empty")
    return ["data", key], inner
