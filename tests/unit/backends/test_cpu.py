"""What only the CPU back end has: its chunk of bases, and a boundary with Rust."""

import random

import numpy as np
import pytest

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.backends.base import GENERATOR, Group, to_bitmap, to_scalars
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.backends.moduli import R
from tests.support import vectors


@pytest.mark.parametrize("kernels", [name for name in _native.kernel_names() if name != "emulated"])
def test_msm_over_more_than_one_chunk(kernels):
    count = (1 << 17) + 3
    logarithms, scalars = vectors.scalars(count), vectors.scalars(count, 1)
    total = CpuBackend(kernels).msm(vectors.multiples(Group.G1, logarithms), to_scalars(scalars))
    expected = sum(x * y for x, y in zip(logarithms, scalars, strict=True))
    assert total == vectors.point(Group.G1, expected)


@pytest.mark.parametrize("kernels", _native.kernel_names())
@pytest.mark.parametrize("group", list(Group))
def test_bases_with_equal_scalars_are_summed_first(kernels, group):
    """Equal and opposite bases among them, so that sums double and vanish."""
    source, few = random.Random(0), vectors.scalars(40)
    values = [
        source.choice([*few[:2], source.choice(few), source.randrange(R)]) for _ in range(5000)
    ]
    logarithms = [source.choice([0, 8, R - 8, source.randrange(R)]) for _ in values]
    values, logarithms = [*values, 12345, 12345], [*logarithms, 77, R - 77]
    bases, used = vectors.multiples(group, logarithms), to_bitmap(np.ones(len(values), bool))
    expected = sum(x * y for x, y in zip(logarithms, values, strict=True))
    total = CpuBackend(kernels).msm_witness(bases, used, vectors.pack(values))
    assert total == vectors.point(group, expected)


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
