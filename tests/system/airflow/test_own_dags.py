"""Users' DAGs around our parts: schedules, upstream tasks, native templates and alerts."""

import shutil
from datetime import datetime, timedelta

from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from tests.support import cluster, material, runs
from tests.support.listeners import alert_of
from tests.support.waiting import until


def first_scheduled_run(airflow, dag_id, **variables):
    for key, value in variables.items():
        airflow.client.call("POST", "variables", json={"key": key, "value": str(value)})
    cluster.set_paused(airflow, dag_id, False)
    return until(lambda: runs.runs_of(airflow.client, dag_id, "scheduled"), interval=1)[0]


def is_accepted(source):
    proof = source.with_suffix(".proof").read_bytes()
    return stock.verify(read_job(source).statement, proof, material.PARAMETERS)


def test_a_cron_dag_proves_what_its_upstream_task_returns(airflow, tmp_path):
    client, source = airflow.client, material.job_file(tmp_path, "porep", variant=41)
    if material.LOTUS_C1.exists():
        shutil.copy(material.LOTUS_C1, source)
    run = first_scheduled_run(airflow, "seal_on_schedule", commit1_directory=tmp_path)
    assert client.wait(run) == "success"
    cluster.set_paused(airflow, run.dag_id, True)
    assert is_accepted(source)
    assert client.xcom(run, "proof.plan", "cuzk_job")["name"] == str(source)
    log = runs.log_of(client, run, "proof.partition.synthesize", 0)
    assert any("container" in line or "stored" in line for line in log), log


def test_a_cron_window_post_has_its_alert_and_is_proved(airflow, tmp_path):
    client, dag_id = airflow.client, "window_post_on_schedule"

    def start_of(run):
        return datetime.fromisoformat(client.call("GET", run.path)["run_after"])

    scheduled = first_scheduled_run(airflow, dag_id, window_post_directory=tmp_path)
    assert runs.alert_times(airflow, scheduled) == [start_of(scheduled) + timedelta(minutes=20)]
    client.cancel(scheduled)  # Its window may be about to close.
    run = client.trigger(dag_id, {})
    source = tmp_path / f"{start_of(run):%Y%m%dT%H%M}.json"
    material.job_file(tmp_path, "window-post", variant=42).rename(source)
    assert client.wait(run) == "success"
    cluster.set_paused(airflow, dag_id, True)
    assert is_accepted(source)
    assert runs.alert_times(airflow, run) == []


def test_a_constant_deadline_fires_its_alert_in_a_scheduled_run(airflow):
    run = first_scheduled_run(airflow, "on_a_schedule")
    alert = alert_of(airflow, run)
    cluster.set_paused(airflow, run.dag_id, True)
    start = datetime.fromisoformat(airflow.client.call("GET", run.path)["run_after"])
    assert datetime.fromisoformat(alert["deadline"]) == start + timedelta(seconds=2)


def test_the_plan_says_that_a_deadline_from_a_task_has_no_alert(airflow, tmp_path):
    client, source = airflow.client, material.job_file(tmp_path, "window-post", variant=43)
    airflow.await_dag("told_its_deadline")
    run = client.trigger("told_its_deadline", {"input": str(source)})
    assert client.wait(run) == "success"
    assert any("No alert can be armed" in line for line in runs.log_of(client, run, "whole"))


def test_native_templates_give_a_green_run(airflow, tmp_path):
    client, source = airflow.client, material.job_file(tmp_path, "window-post", variant=43)
    airflow.await_dag("native")
    run = client.trigger("native", {"input": str(source)})
    assert client.wait(run) == "success", client.failure(run)
    last = "proof.assemble", "whole", "submit"
    assert len({client.xcom(run, name)["job_id"] for name in last}) == 1
    tasks = runs.task_instances(client, run)
    labels = {task["rendered_map_index"] for task in tasks if task["map_index"] >= 0}
    assert labels == {"partition 0", "007", "None?"}
    assert {task["pool"] for task in tasks if task["task_id"] in ("whole", "each")} == {
        "cuzk_window_post"
    }
    assert not any("No alert" in line for line in runs.log_of(client, run, "proof.plan"))
