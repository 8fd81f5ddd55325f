"""What the steps share about one partition: its key, its stored proof, its stored reports."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from airflow_provider_cuzk.errors import DamagedFileError, ParametersError
from airflow_provider_cuzk.filecoin.parameters import ParameterSet
from airflow_provider_cuzk.groth16.verifier import verify
from airflow_provider_cuzk.groth16.witness import read_witness
from airflow_provider_cuzk.jobs.records import Plan, StepReport, now
from airflow_provider_cuzk.jobs.store import PartitionFiles

Log = Callable[[str], None]
Step = Literal["synthesize", "prove"]


def planned_parameters(plan: Plan, parameter_cache: Path) -> ParameterSet:
    parameters = ParameterSet(parameter_cache, plan.statement.proof_type)
    if parameters.vk_digest() != plan.vk_digest:
        raise ParametersError(
            f"{parameters.vk_path} is not the key that job {plan.job_id} was planned with",
            "Give every worker the same parameters, and submit the job again.",
        )
    return parameters


def verified_proof(files: PartitionFiles, plan: Plan, parameters: ParameterSet) -> bytes | None:
    """The stored proof of the partition, if there is one and it verifies."""
    try:
        proof = files.proof.read_bytes()
    except OSError:
        return None
    inputs = plan.statement.public_inputs(files.index)
    return proof if verify(parameters.verifying_key(), inputs, proof) else None


def has_witness(files: PartitionFiles) -> bool:
    with suppress(DamagedFileError):
        read_witness(files.witness, files.name)
        return True
    return False


def stored_report(files: PartitionFiles, step: Step, *, reused: bool) -> StepReport:
    """A lost report loses figures, never work."""
    report = files.read_report(step) or StepReport(
        step=step,
        partition=files.index,
        host="unknown",
        device="unknown",
        started_at=now(),
        seconds=0,
        stages={},
        peak_bytes=0,
    )
    return report.model_copy(update={"reused": reused})
