"""One run, as the page shows it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_cuzk.dag_runs import xcoms
from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.errors import CuzkError, ExpiredError
from airflow_provider_cuzk.internals import DagRun, TaskInstance, TaskInstanceHistory, XComModel
from airflow_provider_cuzk.plugin.charts import MemoryChart, memory_chart
from airflow_provider_cuzk.plugin.jobs import is_of_task
from airflow_provider_cuzk.plugin.timeline import STEPS, Timeline, lane_of, timeline
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.utils.deadlines import AFTER_THE_DEADLINE


@dataclass(frozen=True)
class Failure:
    task_id: str
    map_index: int
    lane: str
    step: str
    is_final: bool
    message: str
    remedy: str


@dataclass(frozen=True)
class JobView:
    facts: dict[str, Any]
    has_reused_work: bool
    charts: dict[str, MemoryChart]


@dataclass(frozen=True)
class RunView:
    run: Run
    state: str
    jobs: list[JobView]
    results: dict[str, dict[str, Any]]
    """By job id. Only of tasks that are green now: a cleared one keeps its old XCom."""
    submitted: list[tuple[dict[str, str], str | None]]
    failures: list[Failure]
    timeline: Timeline | None
    retry: dict[str, Any] | None
    """The body for Airflow's route that clears tasks."""


def load(session: Session, store: Store, run: Run) -> RunView | None:
    def of_run(model: Any) -> tuple[Any, Any]:
        return model.dag_id == run.dag_id, model.run_id == run.run_id

    def values(key: str) -> dict[TaskInstance, dict[str, Any]]:
        query = select(TaskInstance, XComModel.value).join(XComModel, is_of_task(key))
        rows = session.execute(query.where(*of_run(TaskInstance)).order_by(*_order(TaskInstance)))
        return {task: value for task, value in rows if isinstance(value, dict)}

    def tries(model: Any) -> list[Any]:
        ours = select(model).where(*of_run(model), model.operator.in_(STEPS))
        return list(session.scalars(ours.order_by(*_order(model))))

    found = session.execute(select(DagRun.state, DagRun.run_after).where(*of_run(DagRun))).first()
    if found is None:
        return None
    state, since = found
    tasks, causes = tries(TaskInstance), values(xcoms.FAILURE)
    jobs = values(xcoms.JOB)
    expired = _expired(tasks, causes, jobs)
    return RunView(
        run=run,
        state=state,
        jobs=[_job(store, facts, since) for facts in jobs.values()],
        results={
            value["job_id"]: value
            for task, value in values("return_value").items()
            if task.state == "success" and value.get("verified") is True and "job_id" in value
        },
        submitted=[(value, task.state) for task, value in values(xcoms.SUBMITTED_RUN).items()],
        failures=[
            _failure(task, causes.get(task, {}), has_expired=task in expired)
            for task in tasks
            if task.state in ("failed", "up_for_retry")
        ],
        timeline=timeline(tasks, tries(TaskInstanceHistory)),
        retry=_retry(run, [task for task in tasks if task not in expired]),
    )


def _order(model: Any) -> tuple[Any, Any]:
    return model.map_index, model.task_id


def _expired(
    tasks: list[TaskInstance],
    causes: dict[TaskInstance, dict[str, Any]],
    jobs: dict[TaskInstance, dict[str, Any]],
) -> set[TaskInstance]:
    """The tasks of jobs that are past their deadline. A retry would fail at once."""

    def job_of(task: TaskInstance) -> object:
        if task.operator in ("ProveJobOperator", "SubmitProofOperator"):
            return task
        return task.task_id.rpartition(".")[0].removesuffix("partition").rstrip(".")

    now = datetime.now(UTC)
    late = {job_of(task) for task in causes if causes[task].get("class") == ExpiredError.__name__}
    for task, facts in jobs.items():
        if facts.get("deadline") and datetime.fromisoformat(facts["deadline"]) <= now:
            late.add(job_of(task))
    return {task for task in tasks if job_of(task) in late}


def _retry(run: Run, tasks: list[TaskInstance]) -> dict[str, Any] | None:
    if not (chosen := [task for task in tasks if task.state == "failed"]):
        return None
    return {
        "dag_run_id": run.run_id,
        "task_ids": [
            task.task_id if task.map_index < 0 else [task.task_id, task.map_index]
            for task in chosen
        ],
        "include_downstream": True,
        # These two keep a click on a stale page from disturbing work.
        "only_failed": True,
        "prevent_running_task": True,
        "dry_run": False,
    }


def _job(store: Store, facts: dict[str, Any], since: datetime) -> JobView:
    parts = []
    with suppress(CuzkError, OSError):  # This server may not see the store.
        files = store.job(facts["job_id"])
        store.pull_all(files.directory, "-report.json", ".trace")
        parts = files.stored_partitions()
    charts, has_reused_work = {}, False
    for step in "synthesize", "prove":
        done = [report for part in parts if (report := part.read_report(step))]
        traces = [trace for part in parts if (trace := part.read_trace(step))]
        has_reused_work |= any(report.started_at < since for report in done)
        if chart := memory_chart(done, [each for each in traces if each.started_at >= since]):
            charts[step] = chart
    return JobView(facts, has_reused_work, charts)


def _failure(task: TaskInstance, cause: dict[str, str], *, has_expired: bool) -> Failure:
    return Failure(
        task.task_id,
        task.map_index,
        lane_of(task),
        STEPS[str(task.operator)],
        task.state == "failed",
        cause.get("message", "the task was killed, timed out or was marked failed"),
        AFTER_THE_DEADLINE if has_expired else cause.get("remedy", ""),
    )
