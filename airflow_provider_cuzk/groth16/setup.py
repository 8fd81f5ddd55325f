"""Makes keys from a trapdoor that one process knew. They are for development only.

Points stream to the file, so the memory needed is two scalars per variable.
"""

import secrets
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.backends.base import (
    Bitmap,
    Group,
    Matrix,
    Point,
    Points,
    Scalars,
    population,
    scalar_bytes,
    to_bits,
    to_scalars,
)
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.backends.moduli import R
from airflow_provider_cuzk.groth16.circuit import Circuit
from airflow_provider_cuzk.groth16.keys import VerifyingKey, encode_count

_CHUNK = 1 << 17


def proving_key_bytes(circuit: Circuit) -> int:
    in_b = population(circuit.b_used)
    g1 = 3 + circuit.variables + circuit.domain_size - 1 + population(circuit.a_used) + in_b
    return g1 * Group.G1 + (3 + in_b) * Group.G2 + 6 * len(encode_count(0))


def generate(
    backend: CpuBackend, circuit: Circuit, file: BinaryIO, advance: Callable[[int], None]
) -> VerifyingKey:
    """Writes a `.params`, telling `advance` the size of each piece."""
    tau, alpha, beta, gamma, delta = (1 + secrets.randbelow(R - 1) for _ in range(5))
    n, inputs = circuit.domain_size, circuit.inputs
    g1 = backend.fixed_base(Group.G1, n + 2 * circuit.variables)
    g2 = backend.fixed_base(Group.G2, population(circuit.b_used))
    lagrange = np.empty((circuit.rows, 4), np.uint64)
    _native.lagrange(lagrange, n.bit_length() - 1, scalar_bytes(tau))

    def at_tau(*terms: tuple[Matrix, int]) -> Scalars:
        """Each variable's polynomial in a weighted sum of the matrices."""
        values = np.zeros((circuit.variables, 4), np.uint64)
        for matrix, scale in terms:
            _native.add_columns(matrix, lagrange, scalar_bytes(scale), values)
        return values

    def write(data: bytes) -> None:
        file.write(data)
        advance(len(data))

    def write_vector(table: _native.FixedBase, count: int, chunks: Iterator[Scalars]) -> None:
        write(encode_count(count))
        for chunk in chunks:
            write(table.multiply(chunk))

    def write_query(table: _native.FixedBase, values: Scalars, used: Bitmap) -> None:
        write_vector(table, population(used), _selected(values, used))

    over_delta = pow(delta, -1, R)
    mixed = at_tau(
        (circuit.a, beta * over_delta), (circuit.b, alpha * over_delta), (circuit.c, over_delta)
    )
    public = mixed[:inputs].copy()
    backend.multiply(public, np.repeat(to_scalars([delta * pow(gamma, -1, R)]), inputs, axis=0))
    vk = VerifyingKey(
        alpha_g1=Point(g1.multiply(to_scalars([alpha]))),
        beta_g1=Point(g1.multiply(to_scalars([beta]))),
        beta_g2=Point(g2.multiply(to_scalars([beta]))),
        gamma_g2=Point(g2.multiply(to_scalars([gamma]))),
        delta_g1=Point(g1.multiply(to_scalars([delta]))),
        delta_g2=Point(g2.multiply(to_scalars([delta]))),
        inputs=Points(Group.G1, np.frombuffer(g1.multiply(public), np.uint8)),
    )
    write(vk.encode())
    write_vector(g1, n - 1, _powers((pow(tau, n, R) - 1) * over_delta, tau, n - 1))
    write_query(g1, mixed, circuit.private)
    del mixed
    write_query(g1, at_tau((circuit.a, 1)), circuit.a_used)
    b = at_tau((circuit.b, 1))
    write_query(g1, b, circuit.b_used)
    write_query(g2, b, circuit.b_used)
    return vk


def _powers(first: int, ratio: int, count: int) -> Iterator[Scalars]:
    for start in range(0, count, _CHUNK):
        chunk = np.empty((min(_CHUNK, count - start), 4), np.uint64)
        _native.powers(chunk, scalar_bytes(first * pow(ratio, start, R)), scalar_bytes(ratio))
        yield chunk


def _selected(values: Scalars, used: Bitmap) -> Iterator[Scalars]:
    for start in range(0, len(values), _CHUNK):
        chunk = values[start : start + _CHUNK]
        yield chunk[to_bits(used[start // 64 : (start + _CHUNK) // 64])[: len(chunk)]]
