"""The host's RAM, as far as a prover can use it, and how much of it is free just now."""

from contextlib import suppress
from pathlib import Path

from airflow_provider_cuzk.utils.files import read_counters
from airflow_provider_cuzk.utils.units import KiB


def usable_bytes(root: Path = Path("/")) -> int:
    """Without the huge pages, which are set aside for programs that ask for them."""
    counters = read_counters(root / "proc/meminfo")
    return KiB * (counters["MemTotal:"] - counters.get("Hugetlb:", 0))


def available_bytes(root: Path = Path("/")) -> int:
    """What is free, or is a cache that the kernel would shrink."""
    counters = read_counters(root / "proc/meminfo")
    return KiB * counters.get("MemAvailable:", counters["MemTotal:"]) + _spare_zfs_cache(root)


def _spare_zfs_cache(root: Path) -> int:
    """ZFS gives its cache back down to `c_min`, but the kernel does not count it as available."""
    with suppress(OSError, KeyError, ValueError):
        lines = (root / "proc/spl/kstat/zfs/arcstats").read_text().splitlines()
        figures = {words[0]: words[-1] for words in map(str.split, lines) if words}
        return max(0, int(figures["size"]) - int(figures["c_min"]))
    return 0
