"""The rules that both of Airflow's APIs share. The system tests run each against Airflow."""

import pytest

from airflow_provider_cuzk.dag_runs.base import Run, RunApi, Task
from airflow_provider_cuzk.errors import BadInputError, CuzkError


class Runs(RunApi):
    def __init__(self, *states, last_task="success"):
        self.states = {f"job-{number}": state for number, state in enumerate(states, 1)}
        self.last_task, self.created = last_task, []

    def find_state(self, run):
        return self.states.get(run.run_id)

    def tasks(self, run):
        return [Task("killed", -1, "failed"), Task(run.last_task, -1, self.last_task)]

    def xcom(self, run, task_id, key="return_value", map_index=-1):
        entries = {
            "return_value": {"job_id": run.run_id},
            "failure": BadInputError("bad").to_data(),
        }
        return entries[key] if task_id == run.last_task else None

    def _create(self, run, conf, note):
        self.created.append(run.run_id)

    def _name_of_failed(self, run, task):
        return str(task)

    def _unexplained_failure(self, run, failed):
        return CuzkError(f"{len(failed)} failed")


@pytest.mark.parametrize(
    ("states", "options", "chosen", "is_new"),
    [
        ((), {}, "job-1", True),
        (("failed", "running"), {}, "job-2", False),
        (("queued",), {"passed_over": {"job-1"}}, "job-2", True),
        (("success",), {}, "job-2", True),
        (("success", "success"), {"is_usable": "job-2".__eq__}, "job-2", False),
    ],
)
def test_a_run_is_joined_only_while_it_can_serve(states, options, chosen, is_new):
    runs = Runs(*states)
    assert runs.start_once("dag", "job", {}, **options) == Run("dag", chosen)
    assert runs.created == ([chosen] if is_new else [])


@pytest.mark.parametrize(("last_task", "cause"), [(None, "1 failed"), ("failed", "assemble: bad")])
def test_the_old_result_of_a_cleared_task_is_never_returned(last_task, cause):
    runs = Runs("success", last_task=last_task)
    with pytest.raises(CuzkError, match=cause):
        runs.result(Run("dag", "job-1"))
    assert runs.start_once("dag", "job", {}, is_usable=bool).run_id == "job-2"
