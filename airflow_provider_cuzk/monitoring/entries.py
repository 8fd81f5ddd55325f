"""A job as lists show it, and the filters of such a list."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.errors import BadInputError, CuzkError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.jobs.aggregates import AggregateFiles
from airflow_provider_cuzk.jobs.facts import AGGREGATE
from airflow_provider_cuzk.jobs.values import parse_miner, parse_number
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.storage.directory import Store

JobState = Literal["queued", "running", "success", "failed", "skipped"]

STATES: tuple[JobState, ...] = get_args(JobState)
KINDS = (*(kind.value for kind in Kind), AGGREGATE)


class JobEntry(BaseModel):
    """One attempt at a job. Its first fields are its `JobFacts`, as far as they are known."""

    job_id: str | None = None
    name: str
    kind: str = ""
    size: str | None = None
    partitions: int | None = None
    miner: str | None = None
    sectors: int = 0
    first_sector: int | None = None
    last_sector: int | None = None
    deadline: datetime | None = None
    state: JobState
    since: datetime
    ended_at: datetime | None = None
    proved: int = 0
    """How many of its partitions are proved."""
    cause: str = ""
    """Why it has failed or, if it is open, why its last try did."""
    run: Run | None = None
    is_express: bool = False
    """Whether a gateway proves it, which needs no scheduler."""
    is_one_task: bool = Field(default=False, exclude=True)
    """Whether one task runs all its steps, so that Airflow knows nothing of its partitions."""
    is_paused: bool = False
    running_tasks: int = 0
    waiting_tasks: int = 0
    waiting_since: datetime | None = None
    tasks_to_retry: list[str | tuple[str, int]] = []
    """Its failed tasks, by id or with a map index. There are none if its deadline has passed."""

    @property
    def is_open(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def is_post(self) -> bool:
        return self.kind in (Kind.WINDOW_POST, Kind.WINNING_POST)

    def due(self, settings: Settings) -> datetime | None:
        """Its deadline. A PoSt that was given none has the longest that the chain allows."""
        if self.deadline or not self.is_post:
            return self.deadline
        is_window = self.kind == Kind.WINDOW_POST
        seconds = settings.window_post_deadline if is_window else settings.winning_post_deadline
        return self.since + timedelta(seconds=seconds)


class JobList(BaseModel):
    """One page of jobs, newest first."""

    jobs: list[JobEntry] = []
    older: int | None = None
    """The value of `before` that gives the next page, if there is one."""


def retry_request(run: Run, tasks: list[str | tuple[str, int]]) -> dict[str, Any]:
    """The body for Airflow's route `clearTaskInstances` that retries these failed tasks."""
    return {
        "dag_run_id": run.run_id,
        "task_ids": tasks,
        "include_downstream": True,
        # These two keep a click on a stale page from disturbing work.
        "only_failed": True,
        "prevent_running_task": True,
        "dry_run": False,
    }


@dataclass(frozen=True)
class JobFilter:
    """What a job must have to be listed. None lets any through."""

    miner: str | None = None
    sector: int | None = None
    kind: str | None = None
    state: str | None = None
    name: str | None = None
    """A part of its name in any letter case, or the start of its id, or its run's id."""

    @classmethod
    def parse(cls, texts: Mapping[str, str | None]) -> "JobFilter":
        """Reads what a person has typed. Raises for what no job could have."""
        given = {name: (text or "").strip() for name, text in texts.items()}
        miner, sector = given.get("miner"), given.get("sector")
        return cls(
            miner=f"f0{parse_miner(miner)}" if miner else None,
            sector=parse_number("sector", sector) if sector else None,
            kind=_one_of("kind", given.get("kind"), KINDS),
            state=_one_of("state", given.get("state"), STATES),
            name=given.get("name") or None,
        )

    def admits(self, job: JobEntry, store: Store) -> bool:
        wanted = (self.miner, job.miner), (self.kind, job.kind), (self.state, job.state)
        return (
            all(ours in (None, theirs) for ours, theirs in wanted)
            and (self.name is None or _is_named(job, self.name))
            and (self.sector is None or _has_sector(job, self.sector, store))
        )


def _one_of(what: str, text: str | None, choices: tuple[str, ...]) -> str | None:
    if text and (text := text.lower().replace("_", "-")) not in choices:
        raise BadInputError(f"no job has that {what}", f"Use one of: {', '.join(choices)}.")
    return text or None


def _is_named(job: JobEntry, text: str) -> bool:
    return (
        text.lower() in job.name.lower()
        or (job.job_id or "").startswith(text.lower())
        or (job.run is not None and job.run.run_id == text)
    )


def _has_sector(job: JobEntry, number: int, store: Store) -> bool:
    """Whether the job has the sector. Until its list is stored, any in its range counts."""
    first, last = job.first_sector, job.last_sector
    if first is None or last is None or not first <= number <= last:
        return False
    if job.job_id and number not in (first, last) and job.sectors != last - first + 1:
        with suppress(CuzkError, OSError):
            if job.kind == AGGREGATE:
                store.pull((files := AggregateFiles(store.root, job.job_id)).proof, files.result)
                return number in files.read()[0].sectors
            return number in store.planned(job.job_id).read_plan().statement.sector_numbers
    return True
