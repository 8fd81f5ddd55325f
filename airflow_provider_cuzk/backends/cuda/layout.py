"""How work is cut up on the card, and the VRAM that follows from it."""

from dataclasses import dataclass

from airflow_provider_cuzk.backends.base import SCALAR_BYTES, Group
from airflow_provider_cuzk.utils.units import MiB

EXPRESS_BYTES = 768 * MiB
"""Kept free of other work, so that a WinningPoSt of any size can start at once."""

CONTEXT_BYTES = 768 * MiB
"""What CUDA itself takes of a card, at most."""


@dataclass(frozen=True)
class Layout:
    chunk_points: int = 1 << 22
    """Bases uploaded and sorted at a time. A multiple of 64."""
    pinned_bytes: int = 32 * MiB
    """Each of a pipeline's two buffers for uploads."""
    accumulate_span: int = 64
    tree_span: int = 8
    """How many sums a thread joins, in spills and reductions. A power of two."""
    scan_span: int = 32
    bit_lanes: int = 1 << 17
    ntt_depth: int = 9
    """Levels in one launch; at most MAX_DEPTH of `ntt.cu`."""
    twiddle_bits: int = 13
    express_bytes: int = EXPRESS_BYTES
    foreign_bytes: int = 0
    """Left free for other programs, unless the work itself needs it."""


@dataclass(frozen=True)
class Windows:
    bits: int

    @classmethod
    def for_points(cls, points: int) -> "Windows":
        """Reducing a bucket costs about three additions. Past 20 bits, buckets take gigabytes."""
        choices = map(cls, range(2, 21))
        return min(choices, key=lambda each: each.count * points + 3 * each.buckets)

    @property
    def count(self) -> int:
        return -(-255 // self.bits)

    @property
    def buckets(self) -> int:
        return self.count << (self.bits - 1)


def sum_bytes(group: Group) -> int:
    """A sum has four coordinates, where a point has two."""
    return 2 * group


def msm_bytes(layout: Layout, group: Group, points: int, scalars: int) -> int:
    """The most that an MSM holds, where so many of the points have a whole scalar."""
    windows, chunk = Windows.for_points(scalars), min(points, layout.chunk_points)
    entries = min(1 << (scalars - 1).bit_length(), layout.chunk_points) * windows.count
    spills = entries // layout.accumulate_span + 1
    sums = windows.buckets + 3 * windows.buckets // layout.tree_span + 2 * spills
    sums += min(layout.bit_lanes, points)
    sorting = 12 * entries + 5 * windows.buckets + 8 * spills + 8 * chunk
    return sums * sum_bytes(group) + sorting + 2 * chunk * group


def witness_bytes(variables: int, whole_values: int) -> int:
    """Its values, whose block is rounded up, two bitmaps and their counts."""
    return whole_values * (SCALAR_BYTES + 1) + variables // 3


def computing_bytes(layout: Layout, domain: int, variables: int, whole_values: int) -> int:
    """The most that a proof holds besides its witness and its circuit."""
    vector, bitmaps = domain * SCALAR_BYTES, variables
    twiddles = 4 * 32 * SCALAR_BYTES << layout.twiddle_bits
    stages = (
        2 * vector,
        vector + msm_bytes(layout, Group.G1, domain, domain),
        msm_bytes(layout, Group.G2, variables, whole_values),
    )
    return max(stages) + bitmaps + twiddles
