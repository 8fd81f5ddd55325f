"""`cuzk_inbox` and `cuzk_maintenance`."""

import json
import os
import shutil
import time

import pytest

from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from tests.support import cluster, material, runs
from tests.support.faults import Trial, assert_nothing_is_left
from tests.support.waiting import until


@pytest.fixture
def inbox(airflow):
    material.parameters("window-post")
    cluster.set_paused(airflow, "cuzk_inbox", False)
    yield airflow.settings.inbox
    cluster.set_paused(airflow, "cuzk_inbox", True)


def outcome(inbox, name):
    path = inbox.with_name("outbox") / name
    return until(lambda: path.exists() and path.read_bytes(), interval=0.5)


def is_proved(inbox, name, job):
    return stock.verify(job.statement, outcome(inbox, f"{name}.proof"), material.PARAMETERS)


def test_each_file_is_proved_once_or_refused_with_the_reason(airflow, inbox):
    client, outbox = airflow.client, inbox.with_name("outbox")
    slow, bare = (material.job("window-post", variant=n) for n in (30, 31))
    name = "slowly {{ written }} <b>.json"
    with (inbox / name).open("w") as file:
        file.write(slow.encode()[:3000])
        file.flush()
        (inbox / "rubbish").write_text("no JSON")
        (inbox / ".hidden").write_text(slow.encode())
        (inbox / "bare").write_text(material.as_array(bare.vanilla))
        flags = {"miner": "f01000", "registered-proof": bare.statement.registered_proof}
        flags["randomness"] = bare.statement.randomness.hex()
        (inbox / "bare.flags").write_text(json.dumps(flags))
        while not runs.runs_of(client, "cuzk_window_post", "inbox__bare"):
            os.utime(file.fileno())  # As a slow writer does, however long the sweep takes to come.
            time.sleep(0.5)
        assert not list(outbox.glob("slowly*"))
        file.write(slow.encode()[3000:])
    assert is_proved(inbox, name, slow)
    assert is_proved(inbox, "bare", bare)
    assert json.loads(outcome(inbox, "bare.result.json"))["verified"]
    assert "not valid JSON" in json.loads(outcome(inbox, "rubbish.error.json"))["message"]

    os.utime(inbox / name)
    (outbox / "bare.proof").unlink()
    for receipt in (airflow.settings.store / "inbox").glob("*.json"):
        receipt.unlink(missing_ok=True)
    assert is_proved(inbox, "bare", bare)
    assert len(runs.runs_of(client, "cuzk_window_post", "inbox__")) == 2
    until(lambda: len(list(outbox.iterdir())) == 5)
    assert runs.runs_of(client, "cuzk_inbox", "scheduled")


@pytest.mark.slow
def test_a_retried_run_and_a_replaced_file_replace_what_the_outbox_had(airflow, inbox, subject):
    client, job, name = airflow.client, subject(), os.fsdecode(b"\xff" + b"n" * 250)
    obstacle = job.files.partition(0).proof
    (obstacle / "in the way").mkdir(parents=True)
    shutil.copy(job.source, inbox / name)

    def found(suffix):
        return list(inbox.with_name("outbox").glob(f"*nnn*{suffix}"))

    (error,) = until(lambda: found(".error.json"), interval=0.5)
    assert str(obstacle) in json.loads(error.read_text())["message"]
    shutil.rmtree(obstacle)
    (run,) = runs.runs_of(client, "cuzk_window_post", "nnnn")
    runs.clear(client, run, "proof.partition.prove", 0)
    (proof,) = until(lambda: found(".proof"), interval=0.5)
    assert proof.read_bytes() == job.files.read_proof()
    assert not error.exists()

    other = material.job("window-post", variant=32)
    (inbox / name).write_text(other.encode()[:1000])
    until(lambda: not proof.exists())
    (inbox / name).write_text(other.encode())
    assert is_proved(inbox, proof.name.removesuffix(".proof"), other)


@pytest.mark.slow
def test_maintenance_removes_an_orphan_and_keeps_what_a_retry_needs(airflow, subject):
    job, client = subject(), airflow.client
    with job.stalled("synthesize"):
        trial = Trial(airflow, job, "tried_once")
        runner = job.runner("synthesize")
        trial.process("synthesize").kill()
    assert client.wait(trial.run) == "failed"
    until(lambda: not runner.is_running())
    run = client.trigger("cuzk_maintenance", {})
    assert client.wait(run) == "success"
    assert runner.name in client.xcom(run, "tidy")["workers"]
    assert_nothing_is_left(job.host)
    assert job.files.partition(0).witness.exists()
    trial.clear("synthesize")
    trial.assert_proved_cleanly()


def test_a_missing_pool_is_named_in_the_outbox_and_in_a_run(airflow, inbox, cuzk, tmp_path):
    client, source = airflow.client, material.job_file(tmp_path, "winning-post", variant=33)
    client.call("DELETE", "pools/cuzk_winning_post")
    try:
        run = client.trigger("cuzk_winning_post", {"input": str(source)})
        note = until(lambda: client.call("GET", run.path)["note"], interval=0.5)
        assert "the pool cuzk_winning_post does not exist" in note
        # A sweep that began earlier would not know.
        cluster.set_paused(airflow, "cuzk_inbox", True)
        for sweep in client.unfinished_runs("scheduled"):
            client.cancel(sweep)
        shutil.copy(source, inbox / "block")
        cluster.set_paused(airflow, "cuzk_inbox", False)
        error = json.loads(outcome(inbox, "block.error.json"))
        assert error["message"] == "the pool cuzk_winning_post does not exist"
    finally:
        cuzk("pools", "sync")
    assert client.wait(run) == "success"
    assert is_proved(inbox, "block", read_job(source))
    assert not inbox.with_name("outbox").joinpath("block.error.json").exists()
