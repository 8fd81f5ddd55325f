"""The plan step: everything that can be refused is refused here, before any long work."""

from collections.abc import Callable
from contextlib import suppress

from airflow_provider_cuzk.errors import BadInputError, PermanentError
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet
from airflow_provider_cuzk.filecoin.verification import keys_digest, require_verifiable
from airflow_provider_cuzk.jobs.files import PLAN_AGAIN, JobFiles, PartitionFiles, job_id
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.jobs.partition_input import write_partition_input
from airflow_provider_cuzk.jobs.records import Plan
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.utils.files import atomic_write, require_room


def make_plan(settings: Settings, job: Job, check: Callable[[], None] = lambda: None) -> Plan:
    """Checks the job and its parameters, and stores it with each partition's input."""
    job.check()
    parameters = ParameterSet(settings.parameter_cache, job.statement.proof_type)
    parameters.require_provable(settings.allow_dev_parameters, settings.digests, check)
    origin = require_verifiable(job.statement, settings, check)
    name = job_id(job.digest, keys_digest(job.statement, settings))
    files, sizes = JobFiles.in_store(settings.store, name), []
    encoded = job.encode()
    require_room(files.directory, 2 * len(encoded), "the job")
    files.directory.mkdir(parents=True, exist_ok=True)
    files.activity.touch()
    for partition in map(files.partition, range(job.statement.partitions)):
        partition.directory.mkdir(exist_ok=True)
        sizes.append(write_partition_input(partition.vanilla, job, partition.index))
    record = Plan(
        job_id=files.id,
        input_digest=job.digest,
        statement=job.statement,
        partitions=len(sizes),
        partition_bytes=max(sizes),
        parameters=origin,
        vk_digest=parameters.vk_digest(),
    )
    atomic_write(files.job, encoded)
    atomic_write(files.plan, record.model_dump_json(indent=1, exclude_none=True))
    return record


def restore_partition_input(files: PartitionFiles, plan: Plan) -> None:
    """From the stored job, so that a retry needs neither the plan step nor the user's file."""
    with suppress(BadInputError):
        job = read_job(files.job.job)
        if job.digest == plan.input_digest:
            write_partition_input(files.vanilla, job, files.index)
            return
    raise PermanentError(f"{files.job.job} is missing or damaged", PLAN_AGAIN)
