"""Starts a proof's run once and reads its result, whichever of Airflow's two APIs is at hand."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow_provider_cuzk.dag_runs import xcoms
from airflow_provider_cuzk.errors import ConfigurationError, CuzkError
from airflow_provider_cuzk.filecoin.kinds import Kind

if TYPE_CHECKING:
    from airflow_provider_cuzk.jobs.records import ResultSummary

UNFINISHED = ("queued", "running")
"""The states of a run that has not ended."""


@dataclass(frozen=True)
class Run:
    dag_id: str
    run_id: str

    @property
    def path(self) -> str:
        return f"dags/{quote(self.dag_id, safe='')}/dagRuns/{quote(self.run_id, safe='')}"

    @property
    def page(self) -> str:
        """In the UI, below its base."""
        return self.path.replace("/dagRuns/", "/runs/")

    @property
    def last_task(self) -> str:
        """The one with the result, in the provider's own DAGs."""
        return "prove" if self.dag_id == Kind.WINNING_POST.dag_id else "proof.assemble"


@dataclass(frozen=True)
class Task:
    task_id: str
    map_index: int
    state: str | None
    try_number: int | None = None
    """Only the REST API tells it."""

    def __str__(self) -> str:
        return self.task_id if self.map_index < 0 else f"{self.task_id}[{self.map_index}]"


def missing_dag(dag_id: str) -> ConfigurationError:
    remedy = "Add airflow_provider_cuzk.bundle.CuzkDagBundle to dag_bundle_config_list."
    return ConfigurationError(f"Airflow has no DAG {dag_id}", remedy)


def paused_dag(dag_id: str) -> ConfigurationError:
    return ConfigurationError(f"the DAG {dag_id} is paused", "Unpause it.")


class RunApi(ABC):
    """What a task and a command can both ask of Airflow."""

    @abstractmethod
    def find_state(self, run: Run) -> str | None:
        """The run's state, or None if there is no such run."""

    @abstractmethod
    def tasks(self, run: Run) -> list[Task]: ...

    @abstractmethod
    def xcom(self, run: Run, task_id: str, key: str = "return_value", map_index: int = -1) -> Any:
        """The entry's value, or None if there is none."""

    @abstractmethod
    def _create(self, run: Run, conf: Mapping[str, object], note: str | None) -> None: ...

    @abstractmethod
    def _name_of_failed(self, run: Run, task: Task) -> str:
        """How to name a failed task to this API's user."""

    @abstractmethod
    def _unexplained_failure(self, run: Run, failed: list[Task]) -> CuzkError:
        """The error for a run whose tasks have left no cause."""

    def state(self, run: Run) -> str:
        if (state := self.find_state(run)) is None:
            raise CuzkError(f"the run {run.run_id} was deleted")
        return state

    def start_once(
        self,
        dag_id: str,
        stem: str,
        conf: Mapping[str, object],
        *,
        is_usable: Callable[[str], bool] | None = None,
        passed_over: Container[str | None] = (),
        note: str | None = None,
    ) -> Run:
        """Starts the run `STEM-1`, or joins it. If it has ended in vain, `STEM-2`, and so on.

        So a caller that lost the answer to its first call finds that run, and doubles nothing.

        :param is_usable: Takes the id of the job that a green run has proved, and says whether its
            proof will do. Without it, no run that has ended is joined.
        :param passed_over: The ids of runs that must not be joined.
        """
        for number in itertools.count(1):
            run = Run(dag_id, f"{stem}-{number}")
            if run.run_id in passed_over:
                continue
            if (state := self.find_state(run)) is None:
                self._create(run, conf, note)
                break
            if state in UNFINISHED:
                break
            if state == "success" and is_usable and self._has_proved(run, is_usable):
                break
        return run

    def result(self, run: Run) -> "ResultSummary":
        """The result of a run that has ended. It raises what the run failed with."""
        self.state(run)
        # A task that is cleared keeps its old XCom, so its state comes first.
        if any(t.task_id == run.last_task and t.state == "success" for t in self.tasks(run)):
            result: ResultSummary | None = self.xcom(run, run.last_task)
            if result:
                return result
        raise self.failure(run)

    def failure(self, run: Run) -> CuzkError:
        """Why a run failed, in the words of the first failed task that has left any."""
        failed = [task for task in self.tasks(run) if task.state == "failed"]
        for task in failed:
            if data := self.xcom(run, task.task_id, xcoms.FAILURE, task.map_index):
                message = f"{self._name_of_failed(run, task)}: {data['message']}"
                return CuzkError.from_data(data | {"message": message})
        return self._unexplained_failure(run, failed)

    def _has_proved(self, run: Run, is_usable: Callable[[str], bool]) -> bool:
        try:
            job_id = self.result(run)["job_id"]
        except CuzkError:  # Someone has marked it successful.
            return False
        return is_usable(job_id)
