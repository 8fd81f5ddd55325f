"""Groth16's simulator: with the secrets of a key, valid proofs take no time and no witness."""

import secrets

from airflow_provider_cuzk.backends.base import Group, to_scalars
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.backends.curve import GENERATORS, compress
from airflow_provider_cuzk.backends.moduli import R
from airflow_provider_cuzk.filecoin.dimensions import dimensions_of
from airflow_provider_cuzk.groth16.keys import encode_count


class Simulator:
    """Its key has beta = gamma = delta = 1, so a proof needs only a = alpha + inputs + c."""

    def __init__(self, parameters):
        self.parameters = parameters
        self._base = CpuBackend().fixed_base(Group.G1, 64)
        count = dimensions_of(parameters.proof_type).inputs
        self._alpha, *self._weights = (secrets.randbelow(R) for _ in range(1 + count))
        g, h = GENERATORS[Group.G1], GENERATORS[Group.G2]
        vk = self._g1(self._alpha) + g + h + h + g + h
        vk += encode_count(count) + self._g1(*self._weights)
        parameters.vk_path.write_bytes(vk)
        parameters.params_path.write_bytes(vk + 5 * encode_count(0))

    def prove(self, statement, partition):
        rows = statement.public_inputs(partition)
        inputs = 1, *(int.from_bytes(row.tobytes(), "little") for row in rows)
        c = secrets.randbelow(R)
        a = self._alpha + sum(x * w for x, w in zip(inputs, self._weights, strict=True)) + c
        return b"".join(map(compress, (self._g1(a % R), GENERATORS[Group.G2], self._g1(c))))

    def _g1(self, *scalars):
        return self._base.multiply(to_scalars(scalars))
