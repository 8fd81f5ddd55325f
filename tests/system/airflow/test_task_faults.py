"""Tasks that are killed, stopped, or want the same work."""

import signal
import time

import pytest

from tests.support import runs
from tests.support.faults import Trial, assert_nothing_is_left, task_id
from tests.support.waiting import until

slow = pytest.mark.slow
STEPS = ["synthesize", "prove"]
STARTS = ("Synthesizing in", "Proving in")


@pytest.mark.parametrize(
    ("step", "victim"),
    [
        ("prove", "task"),
        pytest.param("synthesize", "task", marks=slow),
        pytest.param("synthesize", "worker", marks=slow),
        pytest.param("prove", "worker", marks=slow),
    ],
)
def test_after_a_sigkill_the_next_try_re_attaches(airflow, subject, step, victim):
    job = subject()
    with job.stalled(step):
        trial = Trial(airflow, job)
        job.runner(step)
        (before,), process = job.reservations(step), trial.process(step)
        (process if victim == "task" else process.parent()).kill()
        # A task that has lost its runner lives on, and may still have the lead.
        trial.await_line("Re-attached" if victim == "task" else "", step, try_number=2)
        assert [entry.id for entry in job.reservations(step)] == [before.id]
    trial.assert_proved_cleanly()
    assert not any(line.startswith(STARTS) for line in trial.log(step, try_number=2))
    assert trial.retried() == {f"{task_id(step)}[0]"}


@slow
@pytest.mark.parametrize("step", STEPS)
def test_the_next_try_takes_what_finished_meanwhile_even_if_forced(airflow, subject, step):
    job = subject()
    with job.stalled(step):
        trial = Trial(airflow, job, "tried_once", {"force": True})
        job.runner(step)
        trial.process(step).kill()
    assert airflow.client.wait(trial.run) == "failed"
    until(lambda: not job.reservations(step))
    trial.clear(step)
    trial.assert_proved_cleanly()
    assert airflow.client.xcom(trial.run, task_id(step), map_index=0)["report"]["reused"]


@slow
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("how", ["SIGTERM", "mark failed", "clear", "timeout"])
def test_a_stopped_task_stops_its_work_and_never_succeeds(airflow, subject, step, how):
    job, client = subject(), airflow.client
    with job.stalled(step):
        trial = Trial(airflow, job, "impatient" if how == "timeout" else "tried_once")
        job.runner(step)
        (before,), process = job.reservations(step), trial.process(step)
        asked = time.monotonic()
        if how == "SIGTERM":
            process.send_signal(signal.SIGTERM)
        elif how == "mark failed":
            runs.mark_failed(client, trial.run, task_id(step), 0)
        elif how == "clear":
            trial.clear(step)
        until(lambda: before.id not in [entry.id for entry in job.reservations(step)])
        print(f"{how}, {step}: stopped {time.monotonic() - asked:.1f} s after the request")
        until(lambda: not process.is_running())
        if how != "clear":
            assert client.wait(trial.run) == "failed"
            assert trial.task(step).state == "failed"
            assert_nothing_is_left(job.host)
            assert not job.files.partition(0).proof.exists()
    log = trial.log(step)
    assert "The work is stopped" in log
    assert not any("memory limit" in line for line in log)
    if how == "clear":
        trial.assert_proved_cleanly()
        assert trial.task(step).try_number == 2


@slow
def test_the_same_job_twice_is_one_set_of_work_and_two_results(airflow, subject):
    job = subject(3)
    trials = [Trial(airflow, job), Trial(airflow, job)]
    until(lambda: all(airflow.client.state(each.run) == "success" for each in trials), interval=1)
    for trial in trials:
        trial.assert_proved_cleanly()
    logs = [line for t in trials for s in STEPS for k in range(3) for line in t.log(s, k)]
    assert sum(line.startswith(STARTS) for line in logs) == 6


@pytest.mark.parametrize("step", ["synthesize", pytest.param("prove", marks=slow)])
def test_cancelling_one_of_two_runs_leaves_the_other_its_work(airflow, subject, step):
    job = subject()
    with job.stalled(step):
        first = Trial(airflow, job, "tried_once")
        job.runner(step)
        (before,), second = job.reservations(step), Trial(airflow, job, "tried_once")
        second.await_line("Waiting for another task", step)
        airflow.client.cancel(first.run)
        second.await_line("Re-attached", step)
        assert [entry.id for entry in job.reservations(step)] == [before.id]
    second.assert_proved_cleanly()
    assert airflow.client.state(first.run) == "failed"
