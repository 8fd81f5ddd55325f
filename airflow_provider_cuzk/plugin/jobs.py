"""Finds jobs, and the queue, in Airflow's database. Neither reads more for a longer history."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import and_, exists, func, or_, select
from sqlalchemy.orm import Session

from airflow_provider_cuzk.dag_runs import xcoms
from airflow_provider_cuzk.dag_runs.base import UNFINISHED
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.internals import DagRun, XComModel
from airflow_provider_cuzk.jobs.records import now
from airflow_provider_cuzk.monitoring.entries import JobEntry, JobFilter, JobList
from airflow_provider_cuzk.monitoring.queue import FAILED_POSTS_KEPT, Queue
from airflow_provider_cuzk.monitoring.stored import count_proved
from airflow_provider_cuzk.plugin import entries
from airflow_provider_cuzk.plugin.layouts import SEALING_DAGS
from airflow_provider_cuzk.storage.directory import Store

PAGE_ROWS = 50

_MOST_BATCHES = 8
"""How many pages' worth of runs one search reads. SQL can only narrow a filter down."""
_OPEN_RUNS = 100
"""How many of each DAG's open runs are read, from the oldest. The rest are only counted."""
_FAILED_RUNS = 50
_RUN_STATES = {
    "queued": UNFINISHED,
    "running": ("running",),
    "failed": ("running", "failed"),
}
"""The states that a run may be in, if one of its jobs is in this one."""


def search(
    session: Session, store: Store, dag_ids: Collection[str], wanted: JobFilter, before: int | None
) -> JobList:
    """Finds one page of jobs, newest first. A page ends between two runs."""
    page = _read_page(session, store, dag_ids, wanted, before)
    with suppress(CuzkError, OSError):  # This server may not see the store.
        for job in page.jobs:
            if job.is_one_task and job.state == "failed" and job.job_id:
                job.proved = count_proved(store, job)
    return page


def _read_page(
    session: Session, store: Store, dag_ids: Collection[str], wanted: JobFilter, before: int | None
) -> JobList:
    query = entries.select_runs().where(DagRun.dag_id.in_(dag_ids), *_conditions(wanted))
    query, found = query.order_by(DagRun.id.desc()).limit(PAGE_ROWS + 1), list[JobEntry]()
    for _ in range(_MOST_BATCHES):
        rows = session.execute(query if before is None else query.where(DagRun.id < before)).all()
        for run in entries.load(session, rows):
            if len(found) >= PAGE_ROWS:
                return JobList(jobs=found, older=before)
            found += [job for job, _ in run.jobs() if wanted.admits(job, store)]
            before = run.row.id
        if len(rows) <= PAGE_ROWS:
            return JobList(jobs=found)
    return JobList(jobs=found, older=before)


def queue(session: Session, dag_ids: Collection[str]) -> Queue:
    """The open jobs, and the PoSts that have failed lately."""
    is_open = DagRun.dag_id.in_(dag_ids), DagRun.state.in_(UNFINISHED)
    counts = select(DagRun.dag_id, func.count()).where(*is_open).group_by(DagRun.dag_id)
    found = Queue()
    for dag_id, count in session.execute(counts).all():
        oldest = entries.select_runs().where(*is_open, DagRun.dag_id == dag_id).order_by(DagRun.id)
        jobs = _jobs(session, oldest.limit(_OPEN_RUNS))
        found.jobs += [job for job in jobs if job.is_open or _is_failed_post(job)]
        if count > _OPEN_RUNS and jobs:
            kind = jobs[-1].kind
            found.more[kind] = found.more.get(kind, 0) + count - _OPEN_RUNS
    failed = entries.select_runs().where(
        DagRun.dag_id.in_(set(dag_ids) - SEALING_DAGS),
        DagRun.state == "failed",
        DagRun.run_after > now() - FAILED_POSTS_KEPT,
    )
    newest = failed.order_by(DagRun.id.desc()).limit(_FAILED_RUNS)
    found.jobs += filter(_is_failed_post, _jobs(session, newest))
    return found


def _jobs(session: Session, query: Any) -> list[JobEntry]:
    runs = entries.load(session, session.execute(query).all())
    return [job for run in runs for job, _ in run.jobs()]


def _is_failed_post(job: JobEntry) -> bool:
    return job.is_post and job.state == "failed"


def _conditions(wanted: JobFilter) -> Iterator[Any]:
    """SQL that lets through every run with such a job, and few others."""
    if wanted.state in _RUN_STATES:
        yield DagRun.state.in_(_RUN_STATES[wanted.state])
    when_planned = list(_on_facts(wanted, lambda name: XComModel.value[name]))
    if wanted.name and wanted.name.isascii():  # SQLite knows no other letter's case.
        name, job_id = (XComModel.value[key].as_string() for key in ("name", "job_id"))
        when_planned.append(
            name.icontains(wanted.name, autoescape=True)
            | job_id.istartswith(wanted.name, autoescape=True)
            | (XComModel.run_id == wanted.name)
        )
    if when_planned:
        planned = exists().where(XComModel.dag_run_id == DagRun.id, XComModel.key == xcoms.JOB)
        submitted = or_(
            DagRun.conf[xcoms.JOB, "kind"].as_string().is_(None),
            and_(True, *_on_facts(wanted, lambda name: DagRun.conf[xcoms.JOB, name])),
        )
        yield planned.where(*when_planned) | (~planned & submitted)


def _on_facts(wanted: JobFilter, fact: Callable[[str], Any]) -> Iterator[Any]:
    for name, value in ("miner", wanted.miner), ("kind", wanted.kind):
        if value is not None:
            yield fact(name).as_string() == value
    if wanted.sector is not None:
        yield fact("first_sector").as_float() <= float(wanted.sector)
        yield fact("last_sector").as_float() >= float(wanted.sector)
