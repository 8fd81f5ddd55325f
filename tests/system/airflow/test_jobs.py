"""The `jobs` commands in front of a real Airflow."""

from pathlib import Path

import pytest

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.dag_runs.submit import await_result, stage
from airflow_provider_cuzk.engine.engine import Engine
from airflow_provider_cuzk.engine.plan import make_plan
from airflow_provider_cuzk.filecoin import stock
from tests.support import cluster, curio, material, runs
from tests.support.command import Command
from tests.support.faults import Trial
from tests.support.waiting import until


@pytest.fixture
def viewer(cuzk, passwords, tmp_path):
    login = {"api_username": "watcher", "api_password": passwords["watcher"]}
    return Command(login, tmp_path, cuzk.extra_environment)


def submitted(cuzk, job):
    facts = cuzk.json("submit", job.source)
    return Run(facts["dag_id"], facts["run_id"])


def listed(cuzk, *flags):
    reply = cuzk.json("jobs", "list", *flags)
    assert reply["airflow_answered"]
    return [
        (job["job_id"], job["state"], job["run"] and Run(**job["run"])) for job in reply["jobs"]
    ]


def test_a_job_is_cancelled_retried_fetched_and_pruned(airflow, cuzk, viewer, subject, tmp_path):
    job = subject(2)
    name = job.files.id
    Engine(airflow.settings).prove(name, 0)
    assert listed(cuzk, "--name", name) == [(name, "unfinished", None)]
    with job.stalled("prove", 1):
        run = submitted(cuzk, job)
        job.runner("prove", 1)
        assert listed(viewer, "--limit", 1) == [(name, "running", run)]
        assert "does not let this login cancel" in viewer.refusal("jobs", "cancel", name[:10])
        assert cuzk.json("jobs", "cancel", run.run_id)["runs"] == [vars(run)]
        until(lambda: not job.reservations("prove", 1))
    (shown,) = viewer.json("jobs", "show", name)["jobs"]
    assert (shown["state"], shown["proved"], shown["proof"]) == ("failed", 1, None)
    hidden = job.files.partition(0).proof.rename(tmp_path / "hidden")  # The database alone tells.
    assert airflow.client.ask_page("jobs", name=name)["jobs"][0]["proved"] == 1
    hidden.rename(job.files.partition(0).proof)
    assert "does not let this login retry" in viewer.refusal("jobs", "retry", name)
    assert airflow.client.state(run) == "failed"

    assert "Retrying" in cuzk("jobs", "retry", name[:10]).stdout
    assert await_result(airflow.client, run)["job_id"] == name
    assert runs.tries(airflow.client, run)["proof.plan"] == 1
    (shown,) = cuzk.json("jobs", "show", run.run_id)["jobs"]
    assert (shown["name"], shown["url"]) == (job.source.name, airflow.client.page(run))

    (pruned,) = cuzk.json("jobs", "prune", name, "--yes")["jobs"]
    assert [Path(each).exists() for each in pruned["files"]] == [False, False]
    cuzk("jobs", "fetch", run.run_id, "--out", "proof")
    assert stock.verify(job.job.statement, (tmp_path / "proof").read_bytes(), material.PARAMETERS)
    job.assert_proved_cleanly()


@pytest.mark.slow
def test_a_cancelled_job_of_one_task_shows_how_far_it_came(airflow, cuzk, subject):
    job = subject(2)
    Engine(airflow.settings).prove(job.files.id, 0)
    with job.stalled("prove", 1):
        run = Trial(airflow, job, "told_its_deadline").run
        job.runner("prove", 1)
        cuzk("jobs", "cancel", run.run_id)
        until(lambda: not job.reservations("prove", 1))
    (shown,) = cuzk.json("jobs", "show", run.run_id)["jobs"]
    assert (shown["state"], shown["proved"], shown["partitions"]) == ("failed", 1, 2)


@pytest.mark.slow
def test_a_queued_run_keeps_the_input_of_a_job_that_is_proved_meanwhile(airflow, cuzk, subject):
    job = subject()
    name = job.files.id
    cluster.set_paused(airflow, "tried_once", True)
    try:
        conf = stage(job.host.store, job.job, job_id=name)
        run = airflow.client.trigger("tried_once", conf)
        cuzk("prove", job.source, "--out", "proof")
        assert cuzk.json("jobs", "prune", name, "--yes")["jobs"] == []
        assert cuzk.json("jobs", "cancel", name)["runs"] == [vars(run)]
        assert "has ended already" in cuzk("jobs", "cancel", name, status=1).stderr
        assert "proved since" in cuzk("jobs", "retry", "--name", run.run_id).stdout
        assert "is paused" in cuzk("jobs", "retry", run.run_id).stderr
    finally:
        cluster.set_paused(airflow, "tried_once", False)
    assert await_result(airflow.client, run)["job_id"] == name


@pytest.mark.slow
def test_filters_retry_what_can_still_be_proved(airflow, cuzk, subject):
    jobs = subject(), subject()
    starved = Trial(airflow, jobs[0], "tried_once", {"job_name": "batch-7a"}, total_budget="1MiB")
    late = Trial(airflow, jobs[1], "tried_once", {"job_name": "batch-7b", "deadline": "1ms"})
    assert [airflow.client.wait(each.run) for each in (starved, late)] == ["failed", "failed"]
    for flags, tries in (["--dry-run"], 1), ([], 2):
        reply = cuzk.json("jobs", "retry", "--name", "batch-7", *flags)
        assert {each["name"]: each["reason"] for each in reply["jobs"]} == {
            "batch-7a": None,
            "batch-7b": "its deadline has passed, so it must be submitted again",
        }
        airflow.client.wait(starved.run)
        assert [each.task("plan").try_number for each in (starved, late)] == [tries, 1]


@pytest.mark.slow
def test_cancel_answers_the_caller_of_a_gateways_run(airflow, cuzk, subject):
    job = subject()
    with curio.serving(cuzk) as gateway, job.stalled("synthesize"):
        call = gateway.client.begin("Prove", submit=curio.request_for(job.job))
        job.runner("synthesize")
        ((_, state, run),) = listed(cuzk, "--name", job.files.id)
        reply = cuzk.json("jobs", "cancel", job.files.id)
        assert (state, reply["runs"], reply["has_caller"]) == ("running", [vars(run)], True)
        assert call.result()["result"]["status"] in (curio.CANCELLED, curio.FAILED)
        until(lambda: not job.reservations("synthesize"))
    assert listed(cuzk, "--name", job.files.id) == [(job.files.id, "failed", run)]


@pytest.mark.slow
def test_one_job_of_a_shared_run_is_not_cancelled_alone(airflow, cuzk, subject):
    jobs = subject(), subject()
    conf = {"first": str(jobs[0].source), "second": str(jobs[1].source)}
    airflow.await_dag("two_jobs")
    with jobs[0].stalled("synthesize"), jobs[1].stalled("synthesize"):
        run = airflow.client.trigger("two_jobs", conf)
        until(lambda: all(each[0] for each in listed(cuzk, "--name", run.run_id)), interval=3)
        assert "with 1 other job(s)" in cuzk.refusal("jobs", "cancel", jobs[0].files.id)
        assert "has 2 jobs" in cuzk.refusal("jobs", "fetch", run.run_id, "--out", "proof")
        cuzk("jobs", "cancel", f"two_jobs/{run.run_id}")
        assert airflow.client.state(run) == "failed"
        until(lambda: not any(job.reservations("synthesize") for job in jobs))


@pytest.mark.slow
def test_a_backlog_is_listed_by_when_it_came_and_not_as_jobs_with_no_run(airflow, cuzk, subject):
    job = subject()
    cluster.set_paused(airflow, "tried_once", True)
    confs = [stage(job.host.store, job.job, job_id=job.files.id), *[{"input": "/absent"}] * 55]
    started = [airflow.client.trigger("tried_once", conf) for conf in confs]
    try:
        make_plan(airflow.settings, job.job)
        assert [run for _, _, run in listed(cuzk, "--limit", 53)] == started[:-54:-1]
    finally:
        for run in started:
            airflow.client.call("DELETE", run.path)
        cluster.set_paused(airflow, "tried_once", False)
