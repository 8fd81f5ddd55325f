"""Seeded inputs for kernels."""

import random

import numpy as np

from airflow_provider_cuzk.backends.base import WIRE, Matrix, Points, Witness, to_bitmap, to_scalars
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.backends.moduli import R

EDGES = [0, 1, 2, R - 1, R - 2, R // 2, R // 2 + 1, 1 << 254, (1 << 254) - 1, (1 << 128) - 1]


def scalars(count, seed=0):
    source = random.Random(seed)
    return [source.randrange(R) for _ in range(count)]


def multiples(group, logarithms):
    """Points whose logarithms are known, so that a sum of any size has a known answer."""
    data = CpuBackend().fixed_base(group, len(logarithms)).multiply(to_scalars(logarithms))
    return Points(group, np.frombuffer(data, np.uint8))


def point(group, logarithm):
    return multiples(group, [logarithm]).data.tobytes()


def pack(values):
    return Witness(
        variables=len(values),
        ones=to_bitmap(np.array([value == 1 for value in values])),
        whole=to_bitmap(np.array([value > 1 for value in values])),
        values=to_scalars(value for value in values if value > 1),
    )


def mixed_values(count, seed=0):
    source = random.Random(seed)
    return [source.choice([0, 1, 1, R - 1, source.randrange(R)]) for _ in range(count)]


def matrix(variables, uses, seed=0):
    """Two templates, with empty and long rows, each used many times."""
    source, own, wired = random.Random(seed), 5, 3
    coefficients = [1, R - 1, 2, *scalars(5, seed)]
    lengths = [2, 0, 1, 40, 3, 1, 7]
    choices = [*range(own), *(WIRE | wire for wire in range(wired))]
    blocks = [
        (*source.choice([(0, 3), (3, 4)]), source.randrange(variables - own + 1), use * wired)
        for use in range(uses)
    ]
    return Matrix(
        coefficients=to_scalars(coefficients),
        blocks=np.array(blocks, np.uint32),
        wires=np.array(source.choices(range(variables), k=uses * wired), np.uint32),
        row_starts=np.cumsum([0, *lengths], dtype=np.uint32),
        columns=np.array(source.choices(choices, k=sum(lengths)), np.uint32),
        codes=np.array(source.choices(range(len(coefficients)), k=sum(lengths)), np.uint16),
    )
