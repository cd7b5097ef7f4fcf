"""The files of disk limits, which have a line for each disk, and on v2 four limits on a line."""

import re

_NONE = "0"
_V2_KEYS = ("rbps", "wbps", "riops", "wiops")


def limit_in(text: str, disk: str, v2_key: str) -> str:
    """`v2_key` is empty on v1. As there, 0 is no limit."""
    lines = re.findall(rf"^{re.escape(disk)} (.*)", text, re.MULTILINE)
    found = re.search(rf"\b{v2_key}=(\d+)" if v2_key else r"(\d+)", lines[-1]) if lines else None
    return found[1] if found else _NONE


def line_with(text: str, disk: str, v2_key: str, limit: str) -> str:
    if not v2_key:
        return f"{disk} {limit}"
    limits = {key: limit_in(text, disk, key) for key in _V2_KEYS} | {v2_key: limit}
    return " ".join([disk, *(f"{key}={'max' if each == _NONE else each}" for key, each in limits.items())])


def has_other_disks(text: str, disk: str) -> bool:
    return any(line.partition(" ")[0] != disk for line in text.splitlines())
