"""Finds jobs, and sums up the queues, in Airflow's database."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import and_, func, or_, select
from sqlalchemy.orm import Session

from airflow_provider_cuzk.dag_runs import xcoms
from airflow_provider_cuzk.dag_runs.base import UNFINISHED, Run
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.internals import DagRun, TaskInstance, XComModel
from airflow_provider_cuzk.jobs.values import parse_miner, parse_number
from airflow_provider_cuzk.storage.directory import Store

PAGE_ROWS = 25

_SCANNED_ROWS = 200
"""For one page. Whether a PoSt has a sector may take a look at its plan."""
_PLANNERS = "PlanProofOperator", "ProveJobOperator"
_KINDS = {kind.dag_id: kind.value for kind in Kind}


@dataclass(frozen=True)
class Row:
    number: int
    run: Run
    state: str
    since: datetime
    name: str
    kind: str
    facts: dict[str, Any]
    """Empty until the job is planned."""


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    older: int | None
    """What `before` gives the next page."""


@dataclass
class Queue:
    runs: int = 0
    oldest_run: datetime | None = None
    waiting_tasks: int = 0
    oldest_waiting_task: datetime | None = None


def proving_dags(session: Session) -> set[str]:
    """Ours, and any other that has planned a job."""
    planned = select(XComModel.dag_id).where(XComModel.key == xcoms.JOB).distinct()
    return {*_KINDS, *session.scalars(planned)}


def search(
    session: Session, store: Store, dag_ids: list[str], miner: str, sector: str, before: int | None
) -> Page:
    """Newest first. Raises for a miner or a sector that cannot be one."""
    query, facts = _jobs(dag_ids), XComModel.value
    number = parse_number("sector", sector.strip()) if sector.strip() else None
    if miner.strip():
        query = query.where(facts["miner"].as_string() == f"f0{parse_miner(miner.strip())}")
    if number is not None:
        first, last = (facts[name].as_float() for name in ("first_sector", "last_sector"))
        query = query.where(first <= float(number), last >= float(number))
    if before is not None:
        query = query.where(DagRun.id < before)
    rows: list[Row] = []
    last_run = None
    for seen, row in enumerate(_rows(session, query.limit(10 * _SCANNED_ROWS))):
        # A page ends between two runs, since the next begins with a run.
        if (len(rows) >= PAGE_ROWS or seen >= _SCANNED_ROWS) and row.number != last_run:
            return Page(rows, last_run)
        last_run = row.number
        if number is None or _has_sector(store, row.facts, number):
            rows.append(row)
    return Page(rows, None)


def queues(session: Session, dag_ids: list[str]) -> dict[str, Queue]:
    """A task waits from when it could run until it does: for its pool, or for the executor."""
    waits = (
        select(TaskInstance.dag_id, TaskInstance.run_id)
        .add_columns(func.count(), func.min(TaskInstance.scheduled_dttm))
        .where(TaskInstance.state.in_(("scheduled", "queued")), TaskInstance.dag_id.in_(dag_ids))
        .group_by(TaskInstance.dag_id, TaskInstance.run_id)
    )
    waiting = {Run(dag_id, run_id): rest for dag_id, run_id, *rest in session.execute(waits)}
    found = {kind.value: Queue() for kind in Kind}
    for row in _rows(session, _jobs(dag_ids).where(DagRun.state.in_(UNFINISHED))):
        if queue := found.get(row.kind):
            count, since = waiting.pop(row.run, (0, None))
            queue.runs += 1
            queue.oldest_run = _earlier(queue.oldest_run, row.since)
            queue.waiting_tasks += count
            queue.oldest_waiting_task = _earlier(queue.oldest_waiting_task, since)
    return found


def is_of_task(key: str) -> Any:
    """Joins a task instance to its XCom."""
    columns = "dag_id", "run_id", "task_id", "map_index"
    same = (getattr(XComModel, name) == getattr(TaskInstance, name) for name in columns)
    return and_(*same, XComModel.key == key)


def _jobs(dag_ids: list[str]) -> Any:
    return (
        select(DagRun.id, DagRun.dag_id, DagRun.run_id, DagRun.state, DagRun.run_after)
        .add_columns(DagRun.conf, XComModel.value)
        .select_from(TaskInstance)
        .join(TaskInstance.dag_run)
        .outerjoin(XComModel, is_of_task(xcoms.JOB))
        .where(DagRun.dag_id.in_(dag_ids))
        .where(or_(TaskInstance.operator.in_(_PLANNERS), XComModel.key.is_not(None)))
        .order_by(DagRun.id.desc(), TaskInstance.task_id, TaskInstance.map_index)
    )


def _rows(session: Session, query: Any) -> Iterator[Row]:
    for number, dag_id, run_id, state, since, conf, value in session.execute(query):
        facts, conf = value if isinstance(value, dict) else {}, conf or {}
        given = conf.get("job_name") or str(conf.get("input", "")).rpartition("/")[2]
        name, kind = facts.get("name") or given or run_id, facts.get("kind", _KINDS.get(dag_id, ""))
        yield Row(number, Run(dag_id, run_id), state, since, str(name), kind, facts)


def _has_sector(store: Store, facts: dict[str, Any], number: int) -> bool:
    first, last = facts["first_sector"], facts["last_sector"]
    if number in (first, last) or facts["sectors"] == last - first + 1:
        return bool(first <= number <= last)
    with suppress(CuzkError, OSError):
        plan = store.planned(facts["job_id"]).read_plan()
        return number in plan.statement.sector_numbers
    return False


def _earlier(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)
