"""A green run has a verified proof, whatever was done to it."""

import pytest

from tests.support import runs
from tests.support.faults import Trial
from tests.support.listeners import alert_of
from tests.support.meddling import meddle_with_runs
from tests.support.waiting import until

slow = pytest.mark.slow


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in (1, 2, 3))])
def test_marking_failed_clearing_and_retrying_in_any_order(airflow, tmp_path, seed):
    dag_ids = "cuzk_window_post", "cleaning_up", "tearing_down"
    meddle_with_runs(airflow, tmp_path, dag_ids, seed, rounds=12)


def test_a_run_that_was_marked_failed_is_proved_by_clearing_what_failed(airflow, subject):
    job, client = subject(2), airflow.client
    airflow.await_dag("branching")
    with job.stalled("synthesize", 0), job.stalled("synthesize", 1):
        trial = Trial(airflow, job, "branching", {"branch": "proof.plan"})
        job.runner("synthesize", 1)
        runs.mark_run_failed(client, trial.run)
        until(lambda: not job.host.ledger.review().entries)
    states = runs.states(client, trial.run)
    assert {task for task in states if states[task] == "skipped"} == {"rest"}
    trial.clear("synthesize", 0)
    assert client.wait(trial.run) == "failed"
    runs.clear_run(client, trial.run, only_failed=True)
    trial.assert_proved_cleanly()
    assert runs.states(client, trial.run)["rest"] == "skipped"


def test_a_run_that_a_branch_leads_past_the_proof_is_green(airflow):
    airflow.await_dag("branching")
    run = airflow.client.trigger("branching", {"input": "/absent", "branch": "rest"})
    assert airflow.client.wait(run) == "success"
    assert runs.states(airflow.client, run)["proof.assemble"] == "skipped"


def test_a_task_that_cleans_up_does_not_hide_a_failed_proof(airflow, tmp_path):
    client, source = airflow.client, tmp_path / "absent"
    airflow.await_dag("cleaning_up")
    run = client.trigger("cleaning_up", {"input": str(source), "due": "60s"})
    assert client.wait(run) == "failed"
    assert runs.states(client, run)["clean_up"] == "success"
    assert client.call("GET", run.path)["end_date"]
    until(source.with_suffix(".red").exists)
    assert alert_of(airflow, run)["state"] == "failed"
    assert not source.with_suffix(".green").exists()


def test_failing_fast_leaves_the_run_red_and_fit_for_a_retry(airflow, subject):
    job, client = subject(), airflow.client
    content = job.source.read_text()
    job.source.unlink()
    airflow.await_dag("failing_fast")
    trial = Trial(airflow, job, "failing_fast")
    assert client.wait(trial.run) == "failed"
    job.source.write_text(content)
    runs.clear_run(client, trial.run, only_failed=True)
    trial.assert_proved_cleanly()


@slow
def test_a_run_that_timed_out_has_no_skipped_task_for_a_retry_to_leave_out(airflow, subject):
    job, client = subject(), airflow.client
    airflow.await_dag("timing_out")
    with job.stalled("synthesize"):
        trial = Trial(airflow, job, "timing_out")
        assert client.wait(trial.run) == "failed"
        until(lambda: not job.host.ledger.review().entries)
    states = runs.states(client, trial.run)
    assert (states["proof.assemble"], "skipped" in states.values()) == ("failed", False)
