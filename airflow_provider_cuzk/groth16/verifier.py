"""Verifies one Groth16 proof, always on the CPU: it is the check on every other device."""

import numpy as np

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.backends.base import Scalars, to_scalars
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.backends.curve import compress, negate
from airflow_provider_cuzk.groth16.keys import VerifyingKey
from airflow_provider_cuzk.groth16.proof import PROOF_BYTES, Proof


def verify(vk: VerifyingKey, inputs: Scalars, proof: Proof) -> bool:
    """Whether e(A, B) = e(alpha, beta) e(inputs, gamma) e(C, delta). `inputs` omits ONE."""
    if len(proof.encode()) != PROOF_BYTES or len(inputs) + 1 != len(vk.inputs):
        return False
    public = CpuBackend("portable").msm(vk.inputs, np.concatenate([to_scalars([1]), inputs]))
    return _native.pairings_cancel(
        [
            (proof.a, proof.b),
            (compress(vk.alpha_g1), compress(negate(vk.beta_g2))),
            (compress(public), compress(negate(vk.gamma_g2))),
            (proof.c, compress(negate(vk.delta_g2))),
        ]
    )
