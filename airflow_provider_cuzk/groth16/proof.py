"""A Groth16 proof, and its encoding as bellperson writes it."""

from dataclasses import dataclass

from airflow_provider_cuzk.backends.base import Group, Point
from airflow_provider_cuzk.backends.curve import compress

_G1_BYTES, _G2_BYTES = Group.G1 // 2, Group.G2 // 2
PROOF_BYTES = 2 * _G1_BYTES + _G2_BYTES


@dataclass(frozen=True)
class Proof:
    """Three compressed points: A and C of G1, and B of G2. The verifier checks that they are."""

    a: bytes
    b: bytes
    c: bytes

    @classmethod
    def of(cls, a: Point, b: Point, c: Point) -> "Proof":
        return cls(compress(a), compress(b), compress(c))

    @classmethod
    def decode(cls, data: bytes) -> "Proof":
        """Splits bytes into the three points. A wrong length gives a proof that does not verify."""
        end_of_b = _G1_BYTES + _G2_BYTES
        return cls(data[:_G1_BYTES], data[_G1_BYTES:end_of_b], data[end_of_b:])

    def encode(self) -> bytes:
        return self.a + self.b + self.c
