"""The private memory that each step needs, from the circuit's dimensions."""

from dataclasses import dataclass

from airflow_provider_cuzk.backends.base import Group
from airflow_provider_cuzk.groth16.keys import ProvingKey
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.units import MiB

RUNNER_BYTES = 192 * MiB
"""Python, numpy and the extension, with room for their pages of the image."""

_SCALAR_BYTES = 32


@dataclass(frozen=True)
class Shape:
    kind: Kind
    domain: int
    variables: int
    in_b: int
    parameter_bytes: int

    @classmethod
    def of(cls, kind: Kind, key: ProvingKey) -> "Shape":
        variables = len(key.vk.inputs) + len(key.l)
        return cls(kind, len(key.h) + 1, variables, len(key.b_g2), key.file_bytes)


def synthesis_bytes(shape: Shape, job_bytes: int) -> int:
    """The job is read whole and decoded; of the witness, only two bitmaps are held."""
    return RUNNER_BYTES + 6 * job_bytes + shape.variables


def proving_bytes(shape: Shape) -> int:
    """One pipeline: the larger of the quotient's two vectors, and one vector with buckets."""
    vector = shape.domain * _SCALAR_BYTES
    buckets = max(_msm_bytes(shape.domain, Group.G1), _msm_bytes(shape.in_b, Group.G2))
    return max(2 * vector, vector + buckets)


def _msm_bytes(points: int, group: Group) -> int:
    """Follows the choice of window in `msm.rs`."""
    _, buckets = min(
        (windows * (points + (1 << bits)), windows << (bits - 1))
        for bits in range(2, 21)
        for windows in [-(-255 // bits)]
    )
    return buckets * (group + 4) + 64 * MiB
