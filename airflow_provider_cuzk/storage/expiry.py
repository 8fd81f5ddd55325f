"""When a finished job's input may go. Its statement, result and proof stay for good."""

import time
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from airflow_provider_cuzk.jobs.files import submitted_directory
from airflow_provider_cuzk.jobs.records import Plan
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.utils.files import atomic_write

_DIRECTORY = "expiring"
"""Apart from the jobs, so that finding those that are due takes no look at the rest."""


class Expiry(BaseModel):
    version: Literal[1] = 1
    job_id: str = Field(pattern=r"^[0-9a-f]{32}$")
    input_digest: str = Field(pattern=r"^[0-9a-f]{64}$")
    expires_at: float


def record_expiry(store: Store, plan: Plan, retention: float) -> None:
    """Call it when the job has finished. A job that finishes again gets a later expiry."""
    path = store.root / _DIRECTORY / f"{plan.job_id}.json"
    expiry = Expiry(
        job_id=plan.job_id,
        input_digest=plan.input_digest,
        expires_at=time.time() + retention,
    )
    path.parent.mkdir(exist_ok=True)
    atomic_write(path, expiry.model_dump_json())
    store.hand_over(path)


def expire_inputs(store: Store) -> list[int]:
    """Removes the inputs of finished jobs whose time has come. Returns their sizes."""
    store.pull_all(store.root / _DIRECTORY, ".json")
    sizes = []
    for path in sorted((store.root / _DIRECTORY).glob("*.json")):
        with suppress(FileNotFoundError, ValidationError):
            if (expiry := Expiry.model_validate_json(path.read_bytes())).expires_at <= time.time():
                sizes += _remove_input(store, expiry)
                store.remove(path)
    return sizes


def _remove_input(store: Store, expiry: Expiry) -> list[int]:
    """Whatever has been submitted or planned anew since is work under way, and stays."""
    job = store.job(expiry.job_id)
    plan, result = store.describe(job.plan), store.describe(job.result)
    if not (plan and result) or plan.written_ns > result.written_ns:
        return []
    sizes = []
    for path in job.job, submitted_directory(store.root) / f"{expiry.input_digest}.json":
        if (found := store.describe(path)) and found.written_ns <= plan.written_ns:
            store.remove(path)
            sizes.append(found.bytes)
    return sizes
