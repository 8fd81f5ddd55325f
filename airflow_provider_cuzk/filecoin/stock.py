"""Filecoin's own verifier, prover and parameter generator."""

from collections.abc import Callable, Sequence
from pathlib import Path

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.errors import ParametersError
from airflow_provider_cuzk.filecoin import isolated
from airflow_provider_cuzk.filecoin.parameters import ParameterSet
from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.filecoin.statement import Statement
from airflow_provider_cuzk.groth16.keys import REPLACE_FILE
from airflow_provider_cuzk.groth16.prover import PROOF_BYTES


def verify(
    statement: Statement,
    proof: bytes,
    parameter_cache: Path,
    on_start: Callable[[int], None] = lambda _: None,
) -> bool:
    # The crates ignore bytes after the last partition; the chain would not.
    if len(proof) != PROOF_BYTES * statement.partitions:
        return False
    parts = [proof[at : at + PROOF_BYTES] for at in range(0, len(proof), PROOF_BYTES)]
    # They also answer bytes that are no points with an error, which would hide a bad key.
    if not all(map(_native.is_proof, parts)):
        return False
    proof_type = statement.proof_type
    try:
        verdict = isolated.call(
            proof_type.scheme_arguments,
            "stock_verify",
            statement.claim,
            proof,
            parameter_cache=parameter_cache,
            on_start=on_start,
        )
    except _native.NativeError as error:
        vk = ParameterSet(parameter_cache, proof_type).vk_path
        raise ParametersError(
            f"Filecoin's verifier cannot work with {vk}: {error}", REPLACE_FILE
        ) from None
    return bool(verdict)


def prove(statement: Statement, vanilla: Sequence[bytes], parameter_cache: Path) -> bytes:
    arguments = statement.proof_type.scheme_arguments, "stock_prove", statement.claim, vanilla
    return bytes(isolated.call(*arguments, parameter_cache=parameter_cache))


def generate_parameters(proof_type: ProofType, directory: Path) -> None:
    """Development parameters from bellperson, for PoSt only: PoRep's take twenty minutes."""
    isolated.call(proof_type.scheme_arguments, "stock_generate", parameter_cache=directory)
