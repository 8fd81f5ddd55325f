"""A DAG of your own: proves a WindowPoSt every half hour, with an alert if it is getting late.

Set the Airflow Variable `window_post_directory`. Each run waits there for a job file that is named
after the run's time in UTC, such as `20300131T1830.json`, and leaves `20300131T1830.proof`.
"""

from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, CronTriggerTimetable, PokeReturnValue, Variable, task

from airflow_provider_cuzk import CuzkHook, ProofTaskGroup

WINDOW = timedelta(minutes=30)
EVERY_WINDOW = CronTriggerTimetable("*/30 * * * *", timezone="UTC", run_immediately=True)

with DAG("window_post_on_schedule", schedule=EVERY_WINDOW):

    @task.sensor(poke_interval=10, timeout=WINDOW, mode="reschedule")
    def await_job(dag_run) -> PokeReturnValue:
        file = Path(Variable.get("window_post_directory"), f"{dag_run.run_after:%Y%m%dT%H%M}.json")
        return PokeReturnValue(file.exists(), str(file))

    @task
    def deliver(result: dict, file: str) -> None:
        Path(file).with_suffix(".proof").write_bytes(CuzkHook().read_proof(result["job_id"]))

    # The deadline arms the alert. It fires `deadline_warning` before the window closes, unless the
    # run has succeeded, and so also if the job's file never comes.
    file = await_job()
    deliver(ProofTaskGroup(kind="window-post", input=file, deadline=WINDOW).output, file)
