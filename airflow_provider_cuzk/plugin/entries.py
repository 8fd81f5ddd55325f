"""Turns runs in Airflow's database into the entries of their jobs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import ValidationError
from sqlalchemy import select, tuple_
from sqlalchemy.orm import Session

from airflow_provider_cuzk.dag_runs import xcoms
from airflow_provider_cuzk.dag_runs.base import UNFINISHED, Run
from airflow_provider_cuzk.errors import CuzkError, ExpiredError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.internals import DagModel, DagRun, TaskInstance, XComModel
from airflow_provider_cuzk.jobs.facts import AGGREGATE, sector_facts
from airflow_provider_cuzk.jobs.records import now
from airflow_provider_cuzk.jobs.sectors import listing
from airflow_provider_cuzk.jobs.values import parse_miner
from airflow_provider_cuzk.monitoring.entries import JobEntry, JobState
from airflow_provider_cuzk.plugin.layouts import WHOLE_JOB, JobTasks, Layout, layout_of
from airflow_provider_cuzk.utils.deadlines import ALERT_DEADLINE, parse_deadline

UNEXPLAINED = "the task was cancelled, killed, timed out or marked failed"

_FAILED = "failed", "upstream_failed"
_WAITING = "scheduled", "queued"
_NAME_LENGTH = 200
_TASK_COLUMNS = "dag_id run_id task_id map_index state scheduled_dttm end_date dag_version_id"

TaskKey = tuple[str, int]
"""A task instance's task id and map index."""


def select_runs() -> Any:
    """The query whose rows `load` takes."""
    columns = DagRun.id, DagRun.dag_id, DagRun.run_id, DagRun.state, DagRun.run_after, DagRun.conf
    return select(*columns, DagRun.end_date, DagModel.is_paused).join(
        DagModel, DagModel.dag_id == DagRun.dag_id
    )


@dataclass
class RunTasks:
    """One run, with its task instances and what they have left in XCom."""

    row: Any
    tasks: list[Any] = field(default_factory=list)
    facts: dict[TaskKey, dict[str, Any]] = field(default_factory=dict)
    failures: dict[TaskKey, dict[str, Any]] = field(default_factory=dict)
    returned: set[TaskKey] = field(default_factory=set)
    """In a failed run, the tasks that did succeed. Stopping a run may fail those too."""
    layouts: list[Layout] = field(default_factory=list)
    """One for each version of the DAG that its tasks belong to."""

    @property
    def steps(self) -> dict[str, str]:
        return {name: step for layout in self.layouts for name, step in layout.steps.items()}

    def jobs(self) -> Iterator[tuple[JobEntry, list[Any]]]:
        """Yields each job's entry, and its task instances."""
        jobs = {job.first: job for layout in self.layouts for job in layout.jobs}
        for first in (task for task in self.tasks if task.task_id in jobs):
            job, indices = jobs[first.task_id], (first.map_index, -1)
            members = [
                task
                for task in self.tasks
                if task.task_id in job.members
                and (first.map_index < 0 or task.map_index in indices)
            ]
            with suppress(ValidationError):  # XCom and conf can be edited by hand.
                yield self._entry(job, first, members), members

    def _entry(self, job: JobTasks, first: Any, members: list[Any]) -> JobEntry:
        row, steps, conf = self.row, self.steps, self.row.conf or {}
        facts = self.facts.get(key_of(first)) or _foreseen(job, steps[job.first], row)
        state = _state(row.state, job, members)
        failed = [task for task in members if task.state == "failed"]
        waiting = [task.scheduled_dttm for task in members if task.state in _WAITING]
        done = (
            task for task in members if task.state == "success" or key_of(task) in self.returned
        )
        unstarted = row.run_after if row.state == "queued" else None
        ends = [task.end_date for task in members if task.end_date]
        fields = {
            "state": state,
            "since": row.run_after,
            "ended_at": None if state in UNFINISHED else max(ends, default=row.end_date),
            "deadline": facts.get("deadline") or _deadline(conf.get(ALERT_DEADLINE), row),
            "proved": sum(steps[task.task_id] == "prove" for task in done),
            "cause": self._cause(state, members),
            "run": Run(row.dag_id, row.run_id),
            "is_one_task": steps[job.first] == WHOLE_JOB,
            "is_paused": row.is_paused,
            "waiting_tasks": len(waiting),
            "waiting_since": min(filter(None, waiting), default=unstarted),
            "running_tasks": sum(task.state in ("running", "deferred") for task in members),
        }
        entry = JobEntry.model_validate(facts | fields)
        if state == "success":
            entry.proved = entry.partitions or entry.proved
        causes = (self.failures.get(key_of(task), {}).get("class") for task in failed)
        is_dropped = facts.get("deadline") and entry.deadline and entry.deadline <= now()
        if not (is_dropped or ExpiredError.__name__ in causes):  # A retry would fail at once.
            entry.tasks_to_retry = [reference_to(task) for task in failed]
        return entry

    def _cause(self, state: JobState, members: list[Any]) -> str:
        troubled = [task for task in members if task.state in ("failed", "up_for_retry")]
        for task in sorted(troubled, key=lambda task: task.state):
            if message := self.failures.get(key_of(task), {}).get("message"):
                return str(message)
        if state != "failed" or troubled:
            return UNEXPLAINED if troubled else ""
        culprit = next((task.task_id for task in self.tasks if task.state == "failed"), None)
        return f"the task {culprit} failed" if culprit else "the run was marked failed"


def load(session: Session, rows: Sequence[Any]) -> list[RunTasks]:
    """Fetches the tasks of these runs, in a fixed number of queries."""
    runs = {(row.dag_id, row.run_id): RunTasks(row) for row in rows}
    if not runs:
        return []
    query = select(*(getattr(TaskInstance, name) for name in _TASK_COLUMNS.split()))
    query = query.where(tuple_(TaskInstance.dag_id, TaskInstance.run_id).in_(runs))
    versions = defaultdict(set)
    for task in session.execute(query.order_by(TaskInstance.task_id, TaskInstance.map_index)):
        runs[task.dag_id, task.run_id].tasks.append(task)
        versions[task.dag_id, task.run_id].add(task.dag_version_id)
    by_number = {run.row.id: run for run in runs.values()}
    columns = XComModel.dag_run_id, XComModel.key, XComModel.task_id, XComModel.map_index
    notes = select(*columns, XComModel.value).where(
        XComModel.dag_run_id.in_(by_number), XComModel.key.in_((xcoms.JOB, xcoms.FAILURE))
    )
    for number, key, task_id, index, value in session.execute(notes):
        if isinstance(value, dict):
            run = by_number[number]
            (run.facts if key == xcoms.JOB else run.failures)[task_id, index] = value
    failed = [number for number, run in by_number.items() if run.row.state == "failed"]
    results = select(*columns).where(
        XComModel.dag_run_id.in_(failed), XComModel.key == "return_value"
    )
    for number, _, task_id, index in session.execute(results):
        by_number[number].returned.add((task_id, index))
    for name, run in runs.items():
        run.layouts = [layout_of(session, each) for each in sorted(versions[name], key=str)]
    return list(runs.values())


def key_of(task: Any) -> TaskKey:
    return task.task_id, task.map_index


def reference_to(task: Any) -> str | TaskKey:
    """A task instance as Airflow's route for clearing takes it."""
    return key_of(task) if task.map_index >= 0 else task.task_id


def _state(run_state: str, job: JobTasks, members: list[Any]) -> JobState:
    states = {task.task_id: task.state for task in members}
    if states.get(job.last) == "success":
        return "success"
    if run_state == "failed" and states[job.first] != "skipped":
        return "failed"
    if any(task.state in _FAILED for task in members):
        return "failed"
    if states[job.first] in ("skipped", "removed"):
        return "skipped"
    if run_state == "success":
        return "success"
    return "queued" if all(task.state in (None, *_WAITING) for task in members) else "running"


def _foreseen(job: JobTasks, step: str, row: Any) -> dict[str, Any]:
    """The facts of a job that is not planned yet: its submitter's, or else what its run was given.

    This is the API server, so it opens no file that they name.
    """
    conf, facts = row.conf or {}, dict[str, Any]()
    given = {name: value for name, value in conf.items() if value not in (None, "")} | job.arguments
    parsers: Mapping[str, Callable[[Any], Mapping[str, Any]]] = {
        "kind": lambda value: {"kind": Kind.parse(value).value},
        "miner": lambda value: {"miner": f"f0{parse_miner(value)}"},
        "sectors": _sectors,
        "sector": _sectors,
    }
    for name in (name for name in parsers if name in given):
        with suppress(CuzkError):
            facts |= parsers[name](given[name])
    submitted = conf.get(xcoms.JOB)
    if isinstance(submitted, dict) and submitted.get("input") == given.get("input"):
        facts |= submitted
    name = given.get("job_name") or str(given.get("input", "")).rpartition("/")[2] or row.run_id
    facts |= {"name": str(name)[:_NAME_LENGTH], "deadline": _deadline(given.get("deadline"), row)}
    return facts | {"kind": AGGREGATE, "job_id": None} if step == "aggregate" else facts


def _sectors(value: object) -> Mapping[str, Any]:
    is_listed = listing.is_inline(value)
    return sector_facts([each.number for each in listing.read_list(value)]) if is_listed else {}


def _deadline(value: object, row: Any) -> datetime | None:
    with suppress(CuzkError):
        return parse_deadline(value, row.run_after)
    return None
