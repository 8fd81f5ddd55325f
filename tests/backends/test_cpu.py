"""What only the CPU back end has: its chunk of bases, and a boundary with Rust."""

import numpy as np
import pytest

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.backends.base import GENERATOR, Group, R, to_bitmap, to_scalars
from airflow_provider_cuzk.backends.cpu import CpuBackend
from tests.support import vectors


@pytest.mark.parametrize("kernels", [name for name in _native.kernel_names() if name != "emulated"])
def test_msm_over_more_than_one_chunk(kernels):
    count = (1 << 17) + 3
    logarithms, scalars = vectors.scalars(count), vectors.scalars(count, 1)
    total = CpuBackend(kernels).msm(vectors.multiples(Group.G1, logarithms), to_scalars(scalars))
    expected = sum(x * y for x, y in zip(logarithms, scalars, strict=True))
    assert total == vectors.point(Group.G1, expected)


@pytest.mark.parametrize("kernels", [name for name in _native.kernel_names() if name != "portable"])
@pytest.mark.parametrize("log_size", [8, 9, 13, 14, 15])
def test_tiles_give_what_the_plain_transform_does(kernels, log_size):
    """Below a tile, with one pass above the leaves, and with two. R - 1 tries the lazy bounds."""
    for values in vectors.scalars(1 << log_size), [R - 1] * (1 << log_size):
        plain, wide = to_scalars(values), to_scalars(values)
        CpuBackend("portable").evaluate(plain, GENERATOR)
        CpuBackend(kernels).evaluate(wide, GENERATOR)
        assert np.array_equal(plain, wide)
        CpuBackend(kernels).interpolate(wide, GENERATOR)
        assert np.array_equal(wide, to_scalars(values))


def test_misshapen_buffers_are_refused():
    backend, four = CpuBackend(), to_scalars([1, 2, 3, 4])
    points = vectors.multiples(Group.G1, [1, 2, 3])
    with pytest.raises(ValueError, match="power of two"):
        backend.evaluate(four[:3])
    with pytest.raises(ValueError, match="contiguous"):
        backend.evaluate(four[::2])
    with pytest.raises(ValueError, match="overlap"):
        backend.multiply(four, four)
    with pytest.raises(ValueError, match="too few scalars"):
        backend.msm(points, four[:2])
    with pytest.raises(ValueError, match="number of bases"):
        backend.msm_witness(points, to_bitmap(np.ones(4, bool)), vectors.pack([1] * 4))
