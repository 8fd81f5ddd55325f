from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.utils.periodic import PeriodicTasks
from tests.support.waiting import until


def test_a_task_outlasts_its_failures_and_each_new_problem_is_logged_once(log):
    tasks, problems = PeriodicTasks(), ["full", "full", None, "full", "gone"]

    def task():
        if not problems:
            tasks.stop()
        elif problem := problems.pop(0):
            raise CuzkError(problem)

    tasks.every(0.01, task)
    until(lambda: "gone" in log)
    assert log == ["full", "full", "gone"]
