"""Sizes and durations as people type and read them."""

import re
from fractions import Fraction

KiB, MiB, GiB, TiB = (1 << shift for shift in (10, 20, 30, 40))

_NUMBER = r"\d{1,20}(?:\.\d{1,20})?"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_size(text: str) -> int:
    """Bytes in `256GiB`, `256 gb` or `1.5T`. Units are binary, as they are for RAM and sectors."""
    match = re.fullmatch(rf"({_NUMBER})\s*(?:([kmgt])i?)?b?", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 512MiB or 1.5T")
    return int(Fraction(match[1]) * (1 << 10 * " kmgt".index(match[2] or " ")))


def parse_memory(text: str) -> int:
    """As `parse_size`, but a bare number under 1 MiB is taken for one that lacks its unit."""
    size, text = parse_size(text), text.strip()
    if text[-1].isdecimal() and 0 < Fraction(text) < MiB:
        unit = "GiB" if size <= 512 else "MiB"
        raise ValueError(f"{text} would be {size} bytes: write {text}{unit} if you mean that")
    return size


def parse_duration(text: str) -> float:
    """Seconds in `90`, `5m` or `1h30m`."""
    compact = text.strip().lower()
    if re.fullmatch(_NUMBER, compact):
        return float(compact)
    part = rf"({_NUMBER})\s*(ms|s|m|h|d)\s*"
    if not re.fullmatch(f"(?:{part})+", compact):
        raise ValueError(f"{text!r} is not a duration such as 90s, 5m or 1h30m")
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(part, compact))


def format_size(count: int) -> str:
    for unit, name in ((TiB, "TiB"), (GiB, "GiB"), (MiB, "MiB"), (KiB, "KiB")):
        if count >= unit:
            return f"{count / unit:.1f}".removesuffix(".0") + name
    return f"{count}B"


def format_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{max(0, seconds):.1f}".removesuffix(".0") + " s"
    for unit, name in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit:
            return f"{seconds / unit:.0f} {name}"
    return f"{seconds:.0f} s"
