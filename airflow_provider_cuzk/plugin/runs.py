"""One run, as the page shows it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.models.taskinstancehistory import TaskInstanceHistory
from airflow.models.xcom import XComModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_cuzk import xcoms
from airflow_provider_cuzk.client import Run
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.jobs.store import JobFiles
from airflow_provider_cuzk.plugin.charts import MemoryChart, memory_chart
from airflow_provider_cuzk.plugin.jobs import is_of_task
from airflow_provider_cuzk.plugin.timeline import STEPS, Timeline, lane_of, timeline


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
    reports: list[StepReport]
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

    @property
    def retry(self) -> dict[str, Any] | None:
        """The body for Airflow's route. `only_failed` makes it harmless from a stale page."""
        tasks = [
            each.task_id if each.map_index < 0 else [each.task_id, each.map_index]
            for each in self.failures
            if each.is_final
        ]
        options = {"include_downstream": True, "only_failed": True, "dry_run": False}
        return {"dag_run_id": self.run.run_id, "task_ids": tasks, **options} if tasks else None


def load(session: Session, store: Path, run: Run) -> RunView | None:
    def of_run(model: Any) -> tuple[Any, Any]:
        return model.dag_id == run.dag_id, model.run_id == run.run_id

    def values(key: str) -> dict[TaskInstance, dict[str, Any]]:
        query = select(TaskInstance, XComModel.value).join(XComModel, is_of_task(key))
        rows = session.execute(query.where(*of_run(TaskInstance)).order_by(*_order(TaskInstance)))
        return {task: value for task, value in rows if isinstance(value, dict)}

    def tries(model: Any) -> list[Any]:
        ours = select(model).where(*of_run(model), model.operator.in_(STEPS))
        return list(session.scalars(ours.order_by(*_order(model))))

    state = session.scalar(select(DagRun.state).where(*of_run(DagRun)))
    if state is None:
        return None
    tasks, causes = tries(TaskInstance), values(xcoms.FAILURE)
    return RunView(
        run=run,
        state=state,
        jobs=[_job(store, facts) for facts in values(xcoms.JOB).values()],
        results={
            value["job_id"]: value
            for task, value in values("return_value").items()
            if task.state == "success" and value.get("verified") is True and "job_id" in value
        },
        submitted=[(value, task.state) for task, value in values(xcoms.SUBMITTED_RUN).items()],
        failures=[
            _failure(task, causes.get(task, {}))
            for task in tasks
            if task.state in ("failed", "up_for_retry")
        ],
        timeline=timeline(tasks, tries(TaskInstanceHistory)),
    )


def _order(model: Any) -> tuple[Any, Any]:
    return model.map_index, model.task_id


def _job(store: Path, facts: dict[str, Any]) -> JobView:
    reports: list[StepReport] = []
    with suppress(CuzkError, OSError):  # This server may not see the store.
        reports = JobFiles.in_store(store, facts["job_id"]).read_reports()
    charts = {
        step: chart
        for step in ("synthesize", "prove")
        if (chart := memory_chart([each for each in reports if each.step == step]))
    }
    return JobView(facts, reports, charts)


def _failure(task: TaskInstance, cause: dict[str, str]) -> Failure:
    return Failure(
        task.task_id,
        task.map_index,
        lane_of(task),
        STEPS[str(task.operator)],
        task.state == "failed",
        cause.get("message", "the task was killed, timed out or was marked failed"),
        cause.get("remedy", ""),
    )
