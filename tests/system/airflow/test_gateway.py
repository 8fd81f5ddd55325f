"""The gateway in front of a real Airflow."""

from datetime import UTC, datetime, timedelta

import pytest

from airflow_provider_cuzk.dag_runs.submit import await_result
from tests.support import cluster, curio, material, runs
from tests.support.curio import proves, request_for, serving
from tests.support.faults import assert_nothing_is_left
from tests.support.listeners import alert_of
from tests.support.waiting import until


def runs_for(airflow, job, job_id):
    return runs.runs_of(airflow.client, job.statement.kind.dag_id, job_id)


def test_two_window_posts_under_one_id_outlast_a_restart_in_a_run_each(airflow, cuzk, subject):
    subjects, name = [subject(), subject()], "wdpost-1000-0-[12 0 255 7 1 2 3 4]"
    requests = [request_for(each.job, request_id=name) for each in subjects]
    with subjects[0].stalled("prove"), subjects[1].stalled("prove"), serving(cuzk) as gateway:
        calls = [gateway.client.begin("Prove", submit=request) for request in requests * 2]
        for each in subjects:
            each.runner("prove")
        gateway.kill()
        assert {call.exception().code().name for call in calls} == {"UNAVAILABLE"}
    with serving(cuzk) as gateway:
        calls = [gateway.client.begin("Prove", submit=request) for request in requests]
        for each, call in zip(subjects, calls, strict=True):
            assert proves(call.result()["result"], each.job)
    for each in subjects:
        (run,) = runs_for(airflow, each.job, each.files.id)
        assert await_result(airflow.client, run)["job_id"] == each.files.id
        assert airflow.client.xcom(run, "proof.plan", "cuzk_job")["name"] == name
    for each in subjects:
        each.assert_proved_cleanly()


def test_a_winning_post_is_recorded_as_a_run_afterwards(airflow, cuzk):
    material.parameters("winning-post")
    job = material.job("winning-post", variant=71)
    with serving(cuzk) as gateway:
        good = gateway.client.prove(job)
        bad = gateway.client.prove(job, randomness=bytes(32))
        assert proves(good, job)
        (run,) = until(lambda: runs_for(airflow, job, good["job_id"]), interval=0.5)
        (failed,) = until(lambda: runs_for(airflow, job, bad["job_id"]), interval=0.5)
        assert await_result(airflow.client, run)["job_id"] == good["job_id"]
        assert gateway.client.prove(job)["proof"] == good["proof"]
        assert airflow.client.wait(failed) == "failed"
    assert runs.alert_times(airflow, run) == []
    assert "express path: completed" in airflow.client.call("GET", run.path)["note"]
    assert "sector 1" in airflow.client.call("GET", failed.path)["note"]


def test_cancel_stops_the_run_and_a_failure_names_its_cause(airflow, cuzk, subject):
    doomed = subject()
    with serving(cuzk) as gateway, doomed.stalled("prove"):
        client = gateway.client
        call = client.begin("Prove", submit=request_for(doomed.job))
        damaged = [material.flipped(doomed.job.vanilla[0], 300)]
        outcome = client.prove(doomed.job, request_id="damaged", vanilla_proofs=damaged)
        assert (outcome["status"], "sector 1" in outcome["error_message"]) == (curio.FAILED, True)

        doomed.runner("prove")
        assert client("CancelProof", job_id=request_for(doomed.job)["request_id"])["was_running"]
        assert call.result()["result"]["status"] == curio.CANCELLED
        until(lambda: not doomed.reservations("prove"))
    (run,) = runs_for(airflow, doomed.job, doomed.files.id)
    assert airflow.client.state(run) == "failed"
    assert not doomed.files.partition(0).proof.exists()
    assert_nothing_is_left(doomed.host)


@pytest.mark.slow
def test_a_window_post_whose_dag_is_paused_is_not_left_waiting(airflow, cuzk, subject):
    job = subject()
    try:
        with serving(cuzk) as gateway:
            with job.stalled("synthesize"):
                call = gateway.client.begin("Prove", submit=request_for(job.job))
                job.runner("synthesize")
                cluster.set_paused(airflow, "cuzk_window_post", True)
            assert proves(call.result()["result"], job.job)
    finally:
        cluster.set_paused(airflow, "cuzk_window_post", False)
    (run,) = runs_for(airflow, job.job, job.files.id)
    assert airflow.client.wait(run) == "success"
    job.assert_proved_cleanly()


@pytest.mark.slow
def test_a_window_post_that_the_gateway_cannot_prove_goes_back_to_its_run(airflow, cuzk, subject):
    job = subject()
    cuzk.options["total_budget"] = "1MiB"
    with serving(cuzk) as gateway:
        try:
            with job.stalled("synthesize"):
                call = gateway.client.begin("Prove", submit=request_for(job.job))
                job.runner("synthesize")
                cluster.set_paused(airflow, "cuzk_window_post", True)
                assert any("left to its run" in line for line in gateway.process.stderr)
        finally:
            cluster.set_paused(airflow, "cuzk_window_post", False)
        assert proves(call.result()["result"], job.job)
    job.assert_proved_cleanly()


@pytest.mark.slow
def test_a_job_that_is_cancelled_and_at_once_sent_again_is_proved(airflow, cuzk, subject):
    job = subject()
    request = request_for(job.job)
    with serving(cuzk) as gateway:
        first = gateway.client.begin("Prove", submit=request)
        until(lambda: gateway.client("CancelProof", job_id=job.files.id)["was_running"], 60, 0)
        assert proves(gateway.client.prove(job.job), job.job)
        assert first.result()["result"]["status"] in (curio.CANCELLED, curio.COMPLETED)


@pytest.mark.slow
def test_sealing_is_proved_and_past_its_limit_refused_while_post_is_taken(airflow, cuzk):
    for kind in "porep", "snap-deals", "winning-post", "window-post":
        material.parameters(kind)
    sealing = [material.job(kind, variant=72) for kind in ("porep", "snap-deals")]
    surplus = request_for(material.job("snap-deals", variant=73))
    with serving(cuzk, "--listen", "127.0.0.1:0", "--queue-limit", 2) as gateway:
        client = gateway.client
        replies = [client("SubmitProof", **request_for(job)) for job in sealing]
        assert [reply["queue_position"] for reply in replies] == [0, 1]
        assert client.refusal("Prove", submit=surplus)[0] == "RESOURCE_EXHAUSTED"
        calls = [client.begin("Prove", submit=request_for(job)) for job in sealing]
        for job in (material.job(kind, variant=72) for kind in ("winning-post", "window-post")):
            assert proves(client.prove(job), job)
        for job, call, reply in zip(sealing, calls, replies, strict=True):
            assert proves(call.result()["result"], job)
            (run,) = runs_for(airflow, job, reply["job_id"])
            assert airflow.client.wait(run) == "success"


def test_a_post_has_a_deadline_for_the_alert_alone(airflow, cuzk, subject):
    usual, inline_synthesis = subject(), subject()
    for job, setting in (usual, ""), (inline_synthesis, "6s"):
        cuzk.options["window_post_deadline"] = setting
        with serving(cuzk) as gateway:
            with job.stalled("synthesize"):
                sent_at = datetime.now(UTC)
                gateway.client("SubmitProof", **request_for(job.job))
                (run,) = runs_for(airflow, job.job, job.files.id)
                if job is usual:
                    (due,) = runs.alert_times(airflow, run)
                    assert timedelta(minutes=20) <= due - sent_at < timedelta(minutes=21)
                else:
                    deadline = datetime.fromisoformat(alert_of(airflow, run)["deadline"])
                    until(lambda: datetime.now(UTC) > deadline)  # noqa: B023
            assert proves(gateway.client.prove(job.job), job.job)
        assert airflow.client.wait(run) == "success"


@pytest.mark.slow
def test_a_sealing_call_waits_while_its_dag_is_paused(airflow, cuzk):
    material.parameters("snap-deals")
    job = material.job("snap-deals", variant=74)
    cluster.set_paused(airflow, "cuzk_snap_deals", True)
    with serving(cuzk) as gateway:
        try:
            name = gateway.client("SubmitProof", **request_for(job))["job_id"]
            call = gateway.client.begin("Prove", submit=request_for(job))
            late = gateway.client("AwaitProof", job_id=name, timeout_ms=8000)
            assert late["status"] == curio.TIMEOUT
            assert not airflow.host.store.job(name).plan.exists()
        finally:
            cluster.set_paused(airflow, "cuzk_snap_deals", False)
        assert proves(call.result()["result"], job)
    (run,) = runs_for(airflow, job, name)
    assert airflow.client.wait(run) == "success"
