"""`SubmitProofOperator`, the asset, deadlines and metrics."""

from datetime import UTC, datetime

import psutil
import pytest

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.errors import ExpiredError
from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from tests.support import cluster, material, runs
from tests.support.faults import Trial, assert_nothing_is_left
from tests.support.listeners import alert_of
from tests.support.waiting import until


def child_of(client, run):
    return Run(
        *map(until(lambda: client.xcom(run, "submit", "cuzk_run")).get, ("dag_id", "run_id"))
    )


def test_the_examples_map_over_jobs_and_react_to_proofs(airflow, statsd, tmp_path):
    client, kinds = airflow.client, ("window-post", "winning-post")
    sources = [material.job_file(tmp_path, kind, variant=20) for kind in kinds]
    airflow.await_dag("prove_many_sectors")
    cluster.set_paused(airflow, "on_each_proof", False)
    run = client.trigger("prove_many_sectors", {"directory": str(tmp_path)})
    labels = set()

    def note_labels(_):
        deferred = client.call("GET", f"{run.path}/taskInstances", params={"state": "deferred"})
        labels.update(task["rendered_map_index"] for task in deferred["task_instances"])

    assert client.wait(run, note_labels) == "success"
    assert sources[0].name in labels
    results = [client.xcom(run, "prove", map_index=index) for index in range(2)]
    for source, result in zip(sources, results, strict=True):
        (proof,) = tmp_path.glob(f"*{result['job_id']}.proof")
        assert stock.verify(read_job(source).statement, proof.read_bytes(), material.PARAMETERS)
    tasks = client.call("GET", f"{run.path}/taskInstances/prove/listMapped")["task_instances"]
    assert {task["rendered_map_index"] for task in tasks} == {each.name for each in sources}

    def announced():
        reactions = runs.runs_of(client, "on_each_proof", "asset")
        return {job for each in reactions for job in client.xcom(each, "send_to_chain") or ()}

    until(lambda: announced() >= {result["job_id"] for result in results}, interval=1)
    cluster.set_paused(airflow, "on_each_proof", True)
    for name in "synthesize.duration", "prove.stage.msm_h", "prove.peak_bytes", "assemble.duration":
        assert statsd.values[f"cuzk.window_post.{name}"] > 0
        assert statsd.values[f"cuzk.winning_post.{name}"] > 0
    assert "cuzk.window_post.prove.wait" in statsd.values
    assert any(name.endswith(".cached_bytes") and value for name, value in statsd.values.items())


@pytest.mark.slow
def test_the_cause_of_the_runs_failure_becomes_the_submitters(airflow, tmp_path):
    (tmp_path / "job").write_text(material.job("window-post", "32KiB").encode())
    run = airflow.client.trigger("blocking", {"input": str(tmp_path / "job")})
    assert airflow.client.wait(run) == "failed"
    assert "the parameters for window-post at 32KiB" in airflow.client.failure(run).message
    assert runs.tries(airflow.client, run) == {"submit": 1}


@pytest.mark.parametrize(
    "dag_id",
    [
        "deferring",
        pytest.param("blocking", marks=pytest.mark.slow),
        pytest.param("deferring_impatiently", marks=pytest.mark.slow),
    ],
)
def test_stopping_the_submitter_stops_its_run(airflow, subject, dag_id):
    """No task logs in to the API for this."""
    job, client = subject(), airflow.client
    with job.stalled("synthesize"):
        run = client.trigger(dag_id, {"input": str(job.source)})
        child = child_of(client, run)
        job.runner("synthesize")
        if dag_id != "deferring_impatiently":
            runs.mark_failed(client, run, "submit")
        until(lambda: client.state(run) == client.state(child) == "failed", interval=0.5)
        until(lambda: not job.reservations("synthesize"))
        assert_nothing_is_left(job.host)
    assert "no longer waits" in client.failure(child).message
    runs.clear_run(client, child, only_failed=True)
    assert client.wait(child) == "success"


@pytest.mark.slow
def test_a_retry_finds_its_run_again_and_a_clear_gets_another(airflow, subject):
    job, client = subject(), airflow.client
    with job.stalled("prove"):
        run = client.trigger("blocking", {"input": str(job.source)})
        first = child_of(client, run)
        psutil.Process(client.call("GET", f"{run.path}/taskInstances/submit")["pid"]).kill()
        until(
            lambda: f"Waiting for the run {first.run_id}" in str(log_of(client, run, 2)), interval=1
        )
        runs.clear(client, run, "submit", -1)
        assert client.wait(first) == "failed"
    assert client.wait(run) == "success"
    assert child_of(client, run) != first
    job.assert_proved_cleanly()


def log_of(client, run, try_number):
    return runs.log_of(client, run, "submit", -1, try_number)


def test_an_alert_fires_as_the_deadline_nears_and_expired_work_is_dropped(airflow, subject, statsd):
    job = subject()
    with job.stalled("synthesize"):
        trial = Trial(airflow, job, "cuzk_window_post", {"deadline": "20s"})
        assert isinstance(trial.failure(), ExpiredError)
        assert_nothing_is_left(job.host)
    assert trial.retried() == set()
    facts = alert_of(airflow, trial.run)
    assert (facts["run_id"], facts["state"]) == (trial.run.run_id, "running")
    assert datetime.fromisoformat(facts["deadline"]) < datetime.now(UTC)
    assert statsd.values["cuzk.deadline_alerts"] == 1
    assert any(name.endswith(".failures.ExpiredError") for name in statsd.values)
    page = runs.page(airflow, "run", trial.run).text
    assert ("with a later deadline" in page, "data-clear=" in page) == (True, False)
