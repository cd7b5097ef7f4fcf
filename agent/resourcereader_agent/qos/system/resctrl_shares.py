"""Shares of the L3 cache and of memory bandwidth, in resctrl's terms."""

_AMD_UNLIMITED = 2048
_AMD_FULL = 160


def l3_mask(full_mask: int, start_percent: int, end_percent: int, *, fewest_bits: int = 1) -> int | None:
    """None if the hardware's mask has gaps. A range too narrow for the hardware is widened."""
    if full_mask <= 0 or full_mask & (full_mask + 1) or not 0 <= start_percent < end_percent <= 100:
        return None
    ways, fewest = full_mask.bit_length(), max(fewest_bits, 1)
    end = min(max(-(-ways * end_percent // 100), fewest), ways)
    start = max(0, min(-(-ways * start_percent // 100), end - fewest))
    return (1 << end) - (1 << start)


def memory_bandwidth(vendor: str, percent: int) -> int | None:
    if not 1 <= percent <= 100:
        return None
    if vendor == "AuthenticAMD":
        return _AMD_UNLIMITED if percent == 100 else _AMD_FULL * percent // 100
    return -(-percent // 10) * 10
