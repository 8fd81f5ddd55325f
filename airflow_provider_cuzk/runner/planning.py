"""The plan step: everything that can be refused is refused here, before any long work."""

from pathlib import Path

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.parameters import ParameterSet
from airflow_provider_cuzk.filecoin.statement import Statement
from airflow_provider_cuzk.files import publish
from airflow_provider_cuzk.jobs.inputs import Flags, read_job
from airflow_provider_cuzk.jobs.records import Plan
from airflow_provider_cuzk.jobs.shares import write_share
from airflow_provider_cuzk.jobs.store import JobFiles, job_id
from airflow_provider_cuzk.settings import Settings


def require_supported_output(statement: Statement) -> None:
    if statement.proof_type.non_interactive and not statement.circuit_proofs:
        raise BadInputError(
            "the aggregate of a non-interactive PoRep is not supported",
            "Ask for its circuit proofs with --circuit-proofs, and aggregate them yourself.",
        )


def plan(settings: Settings, location: str | Path, flags: Flags) -> Plan:
    job = read_job(location, flags)
    job.check()
    require_supported_output(job.statement)
    parameters = ParameterSet(settings.parameter_cache, job.statement.proof_type)
    origin = parameters.require_provable(settings.allow_dev_parameters, settings.digests)
    vk_digest = parameters.vk_digest()
    files, sizes = JobFiles.in_store(settings.store, job_id(job, vk_digest)), []
    for partition in map(files.partition, range(job.statement.partitions)):
        partition.directory.mkdir(parents=True, exist_ok=True)
        sizes.append(write_share(partition.vanilla, job, partition.index))
    record = Plan(
        job_id=files.id,
        input_digest=job.digest,
        statement=job.statement,
        partitions=len(sizes),
        partition_bytes=max(sizes),
        parameters=origin,
        vk_digest=vk_digest,
    )
    publish(files.job, job.encode())
    publish(files.plan, record.model_dump_json(indent=1, exclude_none=True))
    return record
