"""Filecoin's own verifier, prover, aggregator and parameter generator."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.errors import ParametersError
from airflow_provider_cuzk.filecoin import isolated
from airflow_provider_cuzk.filecoin.parameters.aggregation_key import AggregationKey, padded
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet
from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.filecoin.statement import Statement
from airflow_provider_cuzk.groth16.keys import REPLACE_FILE
from airflow_provider_cuzk.groth16.prover import PROOF_BYTES

_AGGREGATE_COUNT = slice(1488, 1492)
"""Where an aggregate says how many proofs it holds: after five points of GT and one of G1."""


def verify(
    statement: Statement,
    proof: bytes,
    parameter_cache: Path,
    on_start: Callable[[int], None] = lambda _: None,
) -> bool:
    return _is_well_formed(statement, proof) and bool(
        _call(statement, "stock_verify", proof, parameter_cache, on_start)
    )


def aggregate(
    statement: Statement,
    proofs: bytes,
    parameter_cache: Path,
    on_start: Callable[[int], None] = lambda _: None,
) -> bytes:
    """Folds the joined partition proofs, which the caller has verified."""
    return bytes(_call(statement, "stock_aggregate", proofs, parameter_cache, on_start))


def prove(statement: Statement, vanilla: Sequence[bytes], parameter_cache: Path) -> bytes:
    arguments = (
        statement.proof_type.scheme_arguments,
        "stock_prove",
        statement.native_fields,
        vanilla,
    )
    return bytes(isolated.call(*arguments, parameter_cache=parameter_cache))


def generate_parameters(proof_type: ProofType, directory: Path) -> None:
    """For tests: bellperson's own. Of PoSt only, since PoRep's take twenty minutes."""
    isolated.call(proof_type.scheme_arguments, "stock_generate", parameter_cache=directory)


def _is_well_formed(statement: Statement, proof: bytes) -> bool:
    """The crates ignore bytes after a proof; the chain would not.

    They also answer any other wrong shape with an error, which would hide a bad key.
    """
    if statement.aggregated:
        count = int.from_bytes(proof[_AGGREGATE_COUNT], "little")
        return count == padded(statement.partitions) and _native.is_aggregate(proof)
    parts = (proof[at : at + PROOF_BYTES] for at in range(0, len(proof), PROOF_BYTES))
    return len(proof) == PROOF_BYTES * statement.partitions and all(map(_native.is_proof, parts))


def _call(
    statement: Statement,
    method: str,
    proof: bytes,
    parameter_cache: Path,
    on_start: Callable[[int], None],
) -> Any:
    proof_type = statement.proof_type
    try:
        return isolated.call(
            proof_type.scheme_arguments,
            method,
            statement.native_fields,
            proof,
            parameter_cache=parameter_cache,
            on_start=on_start,
        )
    except _native.NativeError as error:
        files = str(ParameterSet(parameter_cache, proof_type).vk_path)
        if statement.aggregated:
            files += f" or {AggregationKey(parameter_cache).path}"
        who = "verifier" if method == "stock_verify" else "aggregator"
        raise ParametersError(
            f"Filecoin's {who} cannot work with {files}: {error}", REPLACE_FILE
        ) from None
