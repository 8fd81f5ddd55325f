"""MSMs over bases that stream from the mapped file, or are on the card from last time."""

from dataclasses import dataclass

from airflow_provider_cuzk.backends import curve
from airflow_provider_cuzk.backends.base import (
    SCALAR_BYTES,
    Bitmap,
    Point,
    Points,
    Witness,
    population,
)
from airflow_provider_cuzk.backends.cuda.arena import Block
from airflow_provider_cuzk.backends.cuda.lane import Lane
from airflow_provider_cuzk.backends.cuda.scan import bits_before
from airflow_provider_cuzk.backends.cuda.sums import BitSum, Buckets

_LEAST_KEPT = 64
"""The fewest points worth keeping. Fewer are the prover's own sums, which never come again."""


@dataclass(frozen=True)
class DeviceWitness:
    """A packed witness on the card."""

    source: Witness
    ones: Block
    whole: Block
    whole_before: Block
    values: Block

    @classmethod
    def upload(cls, lane: Lane, witness: Witness) -> "DeviceWitness":
        ones, whole = lane.upload(witness.ones), lane.upload(witness.whole)
        before = bits_before(lane, whole, whole, len(witness.whole))
        # Rounded up, so that the next partition's witness can take this block's place.
        step = 1 << max(0, witness.values.nbytes.bit_length() - 6)
        values = lane.upload(witness.values, -(-witness.values.nbytes // step) * step)
        return cls(witness, ones, whole, before, values)


def dense(lane: Lane, points: Points, scalars: Block) -> Point:
    """The MSM of the points with a vector that has a scalar for each."""
    total, chunk = len(points), lane.layout.chunk_points
    if not total:
        return curve.encode(None, points.group)
    buckets = Buckets(lane, points.group, total, min(total, chunk))
    for start in range(0, total, chunk):
        count = min(chunk, total - start)
        bases = _bases(lane, points, start, count, min(total, chunk))
        buckets.add(bases, scalars.pointer + start * SCALAR_BYTES, None, count)
    return curve.encode(buckets.total(), points.group)


def of_witness(lane: Lane, points: Points, used: Bitmap, witness: DeviceWitness) -> Point:
    """The MSM of the points with the witness's values of the `used` variables.

    Each chunk of bases comes once, and serves both the ones and the whole values.
    """
    group, words, chunk_words = points.group, len(used), lane.layout.chunk_points // 64
    starts = range(0, words, chunk_words)
    sizes, ones, wholes = (
        [population(bitmap[at : at + chunk_words]) for at in starts]
        for bitmap in (used, used & witness.source.ones, used & witness.source.whole)
    )
    if sum(sizes) != len(points):
        raise ValueError("the number of bases is wrong")
    has_point = lane.resident(used, "bitmap", used)
    points_before = bits_before(lane, has_point, has_point, words)
    ones_before = bits_before(lane, has_point, witness.ones, words)
    wholes_before = bits_before(lane, has_point, witness.whole, words)
    pairs = lane.empty(8 * max(sizes))
    bit_sum = BitSum(lane, group, sum(ones))
    buckets = Buckets(lane, group, sum(wholes), max(wholes))

    def select(word: int, chosen: Block, chosen_before: Block | None, both_before: Block) -> None:
        count = min(chunk_words, words - word)
        bitmaps = has_point, points_before, chosen, chosen_before, both_before
        lane.launch("sort.select_pairs", count, *bitmaps, word, count, pairs)

    for index, word in enumerate(starts):
        if ones[index] or wholes[index]:
            bases = _bases(lane, points, sum(sizes[:index]), sizes[index], max(sizes))
        if ones[index]:
            select(word, witness.ones, None, ones_before)
            bit_sum.add(bases, pairs, ones[index])
        if wholes[index]:
            select(word, witness.whole, witness.whole_before, wholes_before)
            buckets.add(bases, witness.values.pointer, pairs, wholes[index])
    return curve.encode(curve.add(bit_sum.total(), buckets.total()), group)


def _bases(lane: Lane, points: Points, start: int, count: int, largest: int) -> Block:
    """One chunk of the points, decoded, on the card.

    The caller holds the last chunk until it has this one, so two blocks take turns.
    """
    group = points.group
    encoded = points.data[start * group : (start + count) * group]

    def decode(block: Block) -> None:
        lane.launch(f"{group.name.lower()}.decode", count, block, count)

    if len(points) < _LEAST_KEPT:
        decode(block := lane.upload(encoded))
        return block
    capacity = largest * group
    return lane.resident(points, (start, count), encoded, capacity=capacity, convert=decode)
