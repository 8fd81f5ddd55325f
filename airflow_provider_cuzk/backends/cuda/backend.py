"""The back-end interface, for one pipeline on a card."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np

from airflow_provider_cuzk.backends.base import (
    SCALAR_BYTES,
    Bitmap,
    Matrix,
    Point,
    Points,
    Scalars,
    Witness,
)
from airflow_provider_cuzk.backends.cuda import msm, ntt
from airflow_provider_cuzk.backends.cuda.arena import Block
from airflow_provider_cuzk.backends.cuda.gpu import Gpu
from airflow_provider_cuzk.backends.cuda.lane import Lane
from airflow_provider_cuzk.backends.cuda.layout import computing_bytes, witness_bytes
from airflow_provider_cuzk.backends.cuda.msm import DeviceWitness
from airflow_provider_cuzk.errors import CancelledError


@dataclass(frozen=True)
class DeviceVector:
    """A vector of scalars on the card."""

    block: Block
    length: int

    @property
    def levels(self) -> int:
        if self.length & (self.length - 1) or not self.length:
            raise ValueError("the length is not a power of two")
        return self.length.bit_length() - 1


class CudaBackend:
    """The back end for one pipeline on a card.

    Calls queue work and return. Close it, to give back its streams and pinned buffers.
    """

    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._lane = gpu, gpu.take_lane()
        self._lane.check, self._lane.headroom = self._raise_if_cancelled, 0
        self._cancelled = self._paused = False
        self._witness: DeviceWitness | None = None

    def close(self) -> None:
        self._gpu.return_lane(self._lane)

    @contextmanager
    def turn(self, matrices: Sequence[Matrix], witness: Witness, size: int) -> Iterator[None]:
        """Holds the card for one proof. It uploads the witness while it waits, if there is room.

        Work that fits the express room waits for no larger work, which cannot be interrupted.
        """
        gpu = self._gpu
        own = witness_bytes(witness.variables, len(witness.values))
        computing = computing_bytes(gpu.layout, size, witness.variables, len(witness.values))
        computing += sum(array.nbytes for each in matrices for array in vars(each).values())
        waiting = (lambda: self._paused), self._raise_if_cancelled
        with ExitStack() as held:
            held.callback(self._end_turn, self._lane)
            if gpu.express_lane and own + computing <= gpu.layout.express_bytes:
                held.enter_context(gpu.express_turns.take(*waiting))
                self._lane = gpu.express_lane
                self._lane.check = self._raise_if_cancelled
            else:
                if gpu.arena.has_room_for(own + computing if gpu.turns.is_free else own):
                    held.enter_context(gpu.arena.promise(own))
                    self._witness = DeviceWitness.upload(self._lane, witness)
                held.enter_context(gpu.turns.take(*waiting))
                to_upload = own if self._witness is None else 0
                held.enter_context(gpu.arena.promise(computing + to_upload))
                # For the next pipeline's witness, and so that blocks of all stages can stay.
                self._lane.headroom = own + computing // 2
            self._witness = self._on_device(witness)
            yield

    def _end_turn(self, own_lane: Lane) -> None:
        self._lane, self._witness = own_lane, None

    def upload(self, scalars: Scalars) -> DeviceVector:
        return DeviceVector(self._lane.upload(scalars), len(scalars))

    def download(self, vector: DeviceVector) -> Scalars:
        data = self._lane.download(vector.block, vector.length * SCALAR_BYTES)
        return data.view(np.uint64).reshape(-1, 4)

    def rows(self, matrix: Matrix, witness: Witness, size: int) -> DeviceVector:
        lane, packed = self._lane, self._on_device(witness)
        ends = np.cumsum(matrix.blocks[:, 1], dtype=np.uint32)
        if len(ends) and ends[-1] > size:
            raise ValueError("the rows do not fit")
        out = DeviceVector(lane.empty(size * SCALAR_BYTES), size)
        names = "blocks", "wires", "row_starts", "columns", "codes", "coefficients"
        blocks, *arrays = (lane.resident(matrix, name, getattr(matrix, name)) for name in names)
        layout = out.block, out.levels, blocks, lane.resident(matrix, "ends", ends), len(ends)
        values = packed.ones, packed.whole, packed.whole_before, packed.values
        lane.launch("rows.rows", size, *layout, *arrays, *values)
        return out

    def evaluate(self, vector: DeviceVector, shift: int = 1) -> None:
        ntt.forward(self._lane, vector.block, vector.levels, shift)

    def interpolate(self, vector: DeviceVector, shift: int = 1) -> None:
        ntt.inverse(self._lane, vector.block, vector.levels, shift)

    def interpolate_product(self, target: DeviceVector, other: DeviceVector, shift: int) -> None:
        _require_same_length(target, other)
        ntt.inverse(self._lane, target.block, target.levels, shift, times=other.block)

    def subtract_interpolated(self, target: DeviceVector, other: DeviceVector, factor: int) -> None:
        _require_same_length(target, other)
        ntt.inverse(self._lane, other.block, other.levels, 1, minuend=target.block, factor=factor)
        self._lane.finish()  # It ends the quotient, whose time would else count as the MSM's.

    def msm(self, points: Points, scalars: DeviceVector) -> Point:
        if scalars.length < len(points):
            raise ValueError("there are too few scalars")
        return msm.dense(self._lane, points, scalars.block)

    def msm_witness(self, points: Points, used: Bitmap, witness: Witness) -> Point:
        return msm.of_witness(self._lane, points, used, self._on_device(witness))

    def cancel(self) -> None:
        self._cancelled = True

    def set_paused(self, paused: bool) -> None:
        """Holds this pipeline back from its turn.

        One that has begun runs on: it holds the memory.
        """
        self._paused = paused

    def progress(self) -> int:
        return self._lane.operations

    @contextmanager
    def stopwatch(self) -> Iterator[list[float]]:
        """Times the block by the card's own events. Afterwards, the list has its seconds."""
        driver, stream, seconds = self._gpu.driver, self._lane.compute, list[float]()
        start = driver.record(stream)
        yield seconds
        seconds.append(driver.seconds_between(start, driver.record(stream)))

    def _on_device(self, witness: Witness) -> DeviceWitness:
        if self._witness and self._witness.source is witness:
            return self._witness
        return DeviceWitness.upload(self._lane, witness)

    def _raise_if_cancelled(self) -> None:
        if self._cancelled:
            raise CancelledError("the proof was cancelled")


def _require_same_length(first: DeviceVector, second: DeviceVector) -> None:
    if first.length != second.length:
        raise ValueError("the lengths differ")
