"""Volcano's ConfigMap: defaults, then `globalConfig`, then the last matching entry of `nodesConfig`."""

import re
from collections.abc import Callable, Collection, Mapping
from itertools import count
from typing import Any

from resourcereader.documents.fields import Fields, Inside, as_boolean, as_text, closest, list_of
from resourcereader.documents.go_json import respelt
from resourcereader.documents.merge import merge
from resourcereader.documents.nesting import check_depth
from resourcereader.documents.parse import parse_documents
from resourcereader.model.errors import InputError
from resourcereader.model.selectors import matches, parse_label_selector
from resourcereader.model.text import quoted

Sections = Mapping[str, Any]
Warn = Callable[[str], None]
_Hint = Callable[[str, Collection[str]], None]

MAX_NODE_ENTRIES = 10_000
_MAX_SPELLING_CHECKS = 1000
DEFAULTS: Mapping[str, Mapping[str, bool | int | str]] = {
    "nodeLabelConfig": {"nodeColocationEnable": True, "nodeOverSubscriptionEnable": False},
    "cpuQosConfig": {"enable": False},
    "cpuBurstConfig": {"enable": False},
    "memoryQosConfig": {"enable": False},
    "memoryQosV2Config": {"enable": False},
    "networkQosConfig": {
        "enable": False,
        "onlineBandwidthWatermarkPercent": 80,
        "offlineLowBandwidthPercent": 10,
        "offlineHighBandwidthPercent": 40,
        "qosCheckInterval": 10_000_000,
    },
    "overSubscriptionConfig": {"enable": True, "overSubscriptionTypes": "cpu,memory"},
    "evictingConfig": {
        "evictingCPUHighWatermark": 80,
        "evictingCPULowWatermark": 30,
        "evictingMemoryHighWatermark": 60,
        "evictingMemoryLowWatermark": 30,
    },
    "cpuThrottlingConfig": {
        "enable": False,
        "cpuThrottlingThreshold": 80,
        "cpuJitterLimitPercent": 1,
        "cpuRecoverLimitPercent": 10,
    },
}
_HOMES = {
    **{key.lower(): section for section, fields in DEFAULTS.items() for key in fields},
    **dict.fromkeys(map(str.lower, DEFAULTS), "globalConfig, or an entry of nodesConfig"),
    "enable": "a section, such as overSubscriptionConfig",
}
# Any other number must be at least 1.
_RANGES = {
    "onlineBandwidthWatermarkPercent": (1, 1000),
    "offlineLowBandwidthPercent": (1, 1000),
    "offlineHighBandwidthPercent": (1, 1000),
    "cpuThrottlingThreshold": (1, 100),
    "cpuJitterLimitPercent": (0, None),
}
_ORDERED_PAIRS = (
    ("evictingConfig", "evictingCPULowWatermark", "evictingCPUHighWatermark"),
    ("evictingConfig", "evictingMemoryLowWatermark", "evictingMemoryHighWatermark"),
    ("networkQosConfig", "offlineLowBandwidthPercent", "offlineHighBandwidthPercent"),
)
_INTEGER = re.compile(r"([+-]?[0-9]{1,18})(\.0*)?")


def sections_for(text: str, labels: Mapping[str, str], warn: Warn) -> Sections:
    """Merged and validated. Sections that Volcano lacks pass through for plugins, their values as text."""
    documents = parse_documents(text)
    if len(documents) != 1:
        raise InputError("is empty" if not documents else "holds more than one document")
    check_depth(documents[0])
    hint = _spelling_hints(warn)
    fields = Fields(_respelt(documents[0], ("globalConfig", "nodesConfig"), hint))
    cluster_wide: Sections = fields.get("globalConfig", lambda value: _layer(value, hint), {})
    entries = fields.get(
        "nodesConfig", list_of(lambda value: _layer(value, hint), limit=MAX_NODE_ENTRIES), ()
    )
    matching = [
        entry
        for index, entry in enumerate(entries)
        if _selects(entry.pop("selector", None), labels, index, warn)
    ]
    merged = merge(DEFAULTS, cluster_wide, *matching[-1:])
    _validate(merged)
    return merged


def as_integer(value: object) -> int:
    if not (match := _INTEGER.fullmatch(as_text(value))):
        raise InputError(f"{quoted(as_text(value))} is not a whole number")
    return int(match[1])


def _layer(value: object, hint: _Hint) -> dict[str, Any]:
    layer = _respelt(value, (*DEFAULTS, "selector"), hint)
    for name in layer.keys() & DEFAULTS.keys():
        if layer[name] is not None:
            with Inside(name):
                fields = Fields(_respelt(layer[name], DEFAULTS[name], hint))
                layer[name] = {
                    key: fields.get(key, _parser(default), None) for key, default in DEFAULTS[name].items()
                }
    return layer


def _parser(default: object) -> Callable[[object], object]:
    return as_boolean if isinstance(default, bool) else as_integer if isinstance(default, int) else as_text


def _respelt(value: object, known: Collection[str], hint: _Hint) -> dict[str, Any]:
    """Go's JSON decoder, and so Volcano, ignores both the case of a key and any key that it does not know."""
    mapping = respelt(value, known)
    for key in mapping:
        if key not in known:
            hint(key, known)
    return mapping


def _spelling_hints(warn: Warn) -> _Hint:
    """For the first keys only, since the search is slow and aliases can repeat a key a million times."""
    checks = count()

    def hint(key: str, known: Collection[str]) -> None:
        if next(checks) >= _MAX_SPELLING_CHECKS:
            return
        if home := _HOMES.get(key.lower()):
            warn(f"the key {quoted(key)} is ignored; it belongs in {home}")
        elif meant := closest(key, known, cutoff=0.8):
            warn(f"the key {quoted(key)} is ignored; did you mean {meant!r}?")

    return hint


def _selects(selector: object, labels: Mapping[str, str], index: int, warn: Warn) -> bool:
    try:
        if isinstance(selector, dict):
            selector = {key: value for key, value in selector.items() if value is not None}
        return matches(parse_label_selector(selector), labels)
    except InputError as error:
        warn(f"nodesConfig[{index}].selector matches no node: {error}")
        return False


def _validate(merged: Sections) -> None:
    for name, defaults in DEFAULTS.items():
        for key in (key for key, default in defaults.items() if type(default) is int):
            least, most = _RANGES.get(key, (1, None))
            if merged[name][key] < least or (most and merged[name][key] > most):
                allowed = f"from {least} to {most}" if most else f"at least {least}"
                raise InputError(f"{name}.{key}: is {merged[name][key]}, but must be {allowed}")
    for name, low, high in _ORDERED_PAIRS:
        if merged[name][low] > merged[name][high]:
            raise InputError(
                f"{name}.{high}: is {merged[name][high]}, which is under {low} of {merged[name][low]}"
            )
    types = merged["overSubscriptionConfig"]["overSubscriptionTypes"]
    if types and not {each.strip() for each in types.split(",")} <= {"cpu", "memory"}:
        raise InputError(
            f"overSubscriptionConfig.overSubscriptionTypes: {quoted(types)} may list only cpu and memory"
        )
