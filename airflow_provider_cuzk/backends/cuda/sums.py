"""Running sums of points on the card, which take their bases chunk by chunk."""

from airflow_provider_cuzk.backends import curve
from airflow_provider_cuzk.backends.base import Group
from airflow_provider_cuzk.backends.cuda.arena import Block
from airflow_provider_cuzk.backends.cuda.driver import Pointer
from airflow_provider_cuzk.backends.cuda.lane import Lane
from airflow_provider_cuzk.backends.cuda.layout import Windows, sum_bytes
from airflow_provider_cuzk.backends.cuda.scan import prefix_sums


class Buckets:
    """Pippenger's buckets for `total` scalars, of which a chunk has at most `largest`."""

    def __init__(self, lane: Lane, group: Group, total: int, largest: int) -> None:
        self._lane, self._group, self._module = lane, group, group.name.lower()
        self._windows = windows = Windows.for_points(total)
        self._buckets = lane.zeros(windows.buckets * sum_bytes(group))
        # Rounded up, so that the next partition finds blocks of the same sizes.
        largest = min(1 << (largest - 1).bit_length(), lane.layout.chunk_points)
        entries = largest * windows.count
        self._digits, self._entries = lane.empty(4 * entries), lane.empty(8 * entries)
        spills = -(-entries // lane.layout.accumulate_span)
        self._spills = [
            (lane.empty(count * sum_bytes(group)), lane.empty(4 * count))
            for count in (spills, -(-spills // lane.layout.tree_span))
        ]

    def add(self, points: Block, scalars: Pointer, pairs: Block | None, count: int) -> None:
        lane, windows, buckets = self._lane, self._windows, self._buckets
        entries, digits = count * windows.count, self._digits
        # After the prefix sums, the extra counter has the number of entries.
        cursors = lane.zeros(4 * (windows.buckets + 1))
        sizes = count, windows.bits, windows.count
        lane.launch("sort.count_digits", count, scalars, pairs, *sizes, digits, cursors)
        prefix_sums(lane, cursors, windows.buckets + 1)
        order = cursors, self._entries
        lane.launch("sort.scatter_digits", entries, digits, pairs, count, windows.count, *order)

        (parts, spills), span = self._spills, lane.layout.accumulate_span
        threads = -(-entries // span)
        work = points, self._entries, cursors.pointer + 4 * windows.buckets, span
        lane.launch(f"{self._module}.accumulate", threads, *work, buckets, *parts, threads)
        span = lane.layout.tree_span
        while threads > 1:
            left, threads = threads, -(-threads // span)
            kernel = f"{self._module}.merge_spills"
            lane.launch(kernel, threads, *parts, left, span, buckets, *spills)
            parts, spills = spills, parts

    def total(self) -> curve.Affine:
        lane, windows, size = self._lane, self._windows, sum_bytes(self._group)
        plain, weighted, shift = self._buckets, None, 0
        while nodes := (1 << (windows.bits - 1) >> shift) // 2 * 2:
            span = min(nodes, lane.layout.tree_span)
            threads = windows.count * nodes // span
            joined = lane.empty(threads * size), lane.empty(threads * size)
            kernel = f"{self._module}.reduce_buckets"
            lane.launch(kernel, threads, plain, weighted, span, shift, *joined, threads)
            (plain, weighted), shift = joined, shift + span.bit_length() - 1
        total = lane.empty(size)
        kernel = f"{self._module}.join_windows"
        lane.launch(kernel, 1, plain, weighted, windows.count, windows.bits, total)
        return _to_affine(lane, total, self._group)


class BitSum:
    """The plain sum of `total` points."""

    def __init__(self, lane: Lane, group: Group, total: int) -> None:
        self._lane, self._group, self._module = lane, group, group.name.lower()
        self._count = min(lane.layout.bit_lanes, 1 << (total // 16).bit_length())
        self._sums = lane.zeros(self._count * sum_bytes(group))

    def add(self, points: Block, pairs: Block, count: int) -> None:
        kernel, lanes = f"{self._module}.sum_bits", self._count
        self._lane.launch(kernel, lanes, points, pairs, count, self._sums, lanes)

    def total(self) -> curve.Affine:
        count = self._count
        while count > 1:
            kept = -(-count // self._lane.layout.tree_span)
            self._lane.launch(f"{self._module}.fold", kept, self._sums, count, kept)
            count = kept
        return _to_affine(self._lane, self._sums, self._group)


def _to_affine(lane: Lane, sums: Block, group: Group) -> curve.Affine:
    """Downloads the first of the sums as an affine point.

    The Montgomery radix cancels in the two divisions.
    """
    data = lane.download(sums, sum_bytes(group)).reshape(4, -1, 48)
    numbers = [[int.from_bytes(part.tobytes(), "little") for part in each] for each in data]
    x, y, zz, zzz = (curve.Fp2(each[1] if group is Group.G2 else 0, each[0]) for each in numbers)
    return (x / zz, y / zzz) if any(numbers[2]) and any(numbers[3]) else None
