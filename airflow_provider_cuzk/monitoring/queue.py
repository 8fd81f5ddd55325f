"""The jobs that are open, from Airflow and from the gateways, and how they reach the store."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.jobs.files import status_directory
from airflow_provider_cuzk.monitoring.entries import JobEntry
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.utils.files import atomic_write

AIRFLOW = "airflow"
"""The name of the copy of Airflow's queue. A gateway's queue has its host's id as its name."""

FAILED_POSTS_KEPT = timedelta(days=1)
"""How long a failed PoSt stays in a queue. Its deadline decides whether it is still shown."""

RENEW_SECONDS = 20
"""How often a gateway publishes a queue with open jobs, to show that it still runs."""

_SILENT_SECONDS = 3 * RENEW_SECONDS
_STOPPED = "its gateway has stopped, and takes it up again when it is started"
_SUFFIX = ".queue"


class Queue(BaseModel):
    """The open jobs of one source, with its recently failed PoSts."""

    version: Literal[1] = 1
    written_at: float = Field(default_factory=time.time)
    jobs: list[JobEntry] = []
    more: dict[str, int] = {}
    """By kind, how many newer open jobs a very long queue leaves out of `jobs`."""

    def count(self, kind: str) -> int:
        return len(self.open(kind)) + self.more.get(kind, 0)

    def open(self, kind: str | None = None) -> list[JobEntry]:
        return [job for job in self.jobs if job.is_open and kind in (None, job.kind)]


def publish(store: Store, name: str, queue: Queue) -> None:
    """Lets every host see a queue, also once its source is down."""
    path = _path(store, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic_write(path, queue.model_dump_json(), durable=False)
    store.try_push(path)


def published(store: Store) -> dict[str, Queue]:
    """The queues in the store, by their names."""
    found = {}
    with store.view() as view:
        view.pull_all(directory := status_directory(view.root), _SUFFIX)
        for path in directory.glob(f"*{_SUFFIX}"):
            with suppress(OSError, ValidationError):
                found[path.stem] = Queue.model_validate_json(path.read_bytes())
    return found


def merged(
    airflow: Queue,
    gateways: Iterable[Queue],
    is_proved: Callable[[JobEntry], bool],
    *,
    is_current: bool,
) -> Queue:
    """One queue of all sources, without the jobs that are proved by now.

    A gateway's entry stands for the run that it has overtaken. `is_current` is false for an old
    copy of Airflow's queue.
    """
    attempts = (job for queue in gateways for job in _standing(queue))
    theirs = {job.job_id: job for job in sorted(attempts, key=lambda job: (job.is_open, job.since))}
    reopened = {job.job_id for job in airflow.open()}
    theirs = {name: job for name, job in theirs.items() if job.is_open or name not in reopened}
    reopened |= {name for name, job in theirs.items() if job.is_open}
    ours = [
        job
        for job in airflow.jobs
        if job.job_id not in theirs
        and (job.is_open or not job.job_id or job.job_id not in reopened)
        and ((job.is_open and is_current) or not is_proved(job))
    ]
    jobs = [*ours, *(job for job in theirs.values() if not is_proved(job))]
    return Queue(jobs=jobs, more=airflow.more)


def _standing(gateway: Queue) -> list[JobEntry]:
    """A gateway's jobs. Once it is silent, nothing works on the open ones."""
    if time.time() - gateway.written_at < _SILENT_SECONDS:
        return gateway.jobs
    stopped = {"state": "failed", "cause": _STOPPED}
    return [job.model_copy(update=stopped) if job.is_open else job for job in gateway.jobs]


def is_proved_since(store: Store, job: JobEntry) -> bool:
    """Whether the store has a proof that is newer than this attempt.

    Queued sealing is not looked up: it may be thousands of jobs, and raises no alarm.
    """
    if job.job_id and (job.is_post or job.state != "queued"):
        with suppress(CuzkError, OSError):
            result = store.describe(store.job(job.job_id).result)
            moment = job.ended_at or job.since
            return bool(result and result.written_ns > moment.timestamp() * 1e9)
    return False


def _path(store: Store, name: str) -> Path:
    return status_directory(store.root) / f"{name}{_SUFFIX}"
