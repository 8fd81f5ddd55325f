"""Turns a `SubmitProofRequest` into a job."""

from typing import Any

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import ProofType, find_type
from airflow_provider_cuzk.jobs.inputs.parse import parse_job
from airflow_provider_cuzk.jobs.job import Job


def job_of(kind: Kind, request: Any) -> Job:
    job = _porep(request) if kind is Kind.POREP else _from_proofs(kind, request)
    proof_type = job.statement.proof_type
    if request.sector_size not in (0, proof_type.sector_size):
        raise BadInputError(
            f"sector_size is {request.sector_size}, but the proof type is {proof_type.name}"
        )
    return job


def _porep(request: Any) -> Job:
    if not request.vanilla_proof:
        raise BadInputError("a PoRep request needs its commit-1 output in vanilla_proof")
    numbers = {
        "miner": request.miner_id,
        "sector": request.sector_number,
        "registered_proof": request.registered_proof,
    }
    # On the wire a 0 is the same as a field left out, so it never contradicts the payload.
    flags = {name: number for name, number in numbers.items() if number}
    zeros = {"sector": 0, "registered_proof": 0}
    return parse_job(request.vanilla_proof, {"kind": Kind.POREP, **flags}, zeros)


def _from_proofs(kind: Kind, request: Any) -> Job:
    proof_type = find_type(request.registered_proof, (kind,))
    if kind is Kind.SNAP_DEALS:
        names = ["comm_r_old", "comm_r_new", "comm_d_new"]
        fields = {"miner": request.miner_id, "sector": request.sector_number}
    else:
        _require_whole_deadline(proof_type, request.partition_index)
        names, fields = ["randomness"], {"miner": request.miner_id}
    for name in names:
        fields[name] = getattr(request, name)
        if len(fields[name]) != 32:
            raise BadInputError(f"{name} must have 32 bytes, and has {len(fields[name])}")
    vanilla = list(request.vanilla_proofs) or list(filter(None, [request.vanilla_proof]))
    return Job.build(proof_type, fields, vanilla)


def _require_whole_deadline(proof_type: ProofType, partition_index: int) -> None:
    if partition_index and proof_type.is_positional:
        raise BadInputError(
            f"partition {partition_index} of {proof_type.name} cannot be proved by itself",
            "Send the sectors of all partitions in one request, with partition_index 0.",
        )
