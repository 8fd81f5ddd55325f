"""Many runs on PostgreSQL, while things are killed at random."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from airflow_provider_cuzk.dag_runs.rest import ApiUnavailableError
from airflow_provider_cuzk.dag_runs.submit import await_result, submit_job
from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import default_type
from airflow_provider_cuzk.jobs.files import JobFiles
from airflow_provider_cuzk.jobs.job import sample_job
from tests.support import cluster, material
from tests.support.containers import containers_of, processes_of
from tests.support.faults import ProofWatch, assert_nothing_is_left

RUNS = int(os.environ.get("SOAK_RUNS", 50))
SEED = int(os.environ.get("SOAK_SEED", 1))
PARTITIONS = 10
MEAN_SECONDS_BETWEEN_KILLS = 20

VICTIMS = {
    "task, SIGKILL": 8,
    "task, SIGTERM": 4,
    "worker": 1,
    "synthesize": 6,
    "prover": 4,
    "scheduler": 0.5,
    "api-server": 0.5,
}


def strike(airflow, victim, dice):
    """Whether there was one to kill."""
    if victim in ("scheduler", "api-server"):
        cluster.kill_tree(airflow.component(victim))
        airflow.start_component(victim)
        return True
    if victim in ("synthesize", "prover"):
        workers = airflow.host.launcher.runners()
        found = [each for each in workers if victim in each.name and each.is_running()]
        return found and not dice.choice(found).kill()
    path = "dags/cuzk_window_post/dagRuns/~/taskInstances"
    tasks = airflow.client.call("GET", path, params={"state": "running"})["task_instances"]
    # Only what is still a task of this Airflow: a pid on record may have gone to another process.
    pids = {task["pid"] for task in tasks}
    found = [p for p in airflow.component("scheduler").children(recursive=True) if p.pid in pids]
    with suppress(psutil.NoSuchProcess, IndexError):
        process = dice.choice(found)
        target = process.parent() if victim == "worker" else process
        target.send_signal(signal.SIGTERM if "SIGTERM" in victim else signal.SIGKILL)
        return True
    return False


def count(client, state):
    path = "dags/cuzk_window_post/dagRuns"
    return client.call("GET", path, params={"state": state, "limit": 1})["total_entries"]


def disturb_until_done(airflow, started):
    """A run that loses all of a task's tries is retried, as its operator would."""
    client, dice, kills, retried = airflow.client, random.Random(SEED), Counter(), 0
    while True:
        time.sleep(dice.expovariate(1 / MEAN_SECONDS_BETWEEN_KILLS))
        airflow.require_alive()
        with suppress(ApiUnavailableError):
            if (done := count(client, "success")) == RUNS:
                return kills, retried
            for run in started if count(client, "failed") else ():
                if client.state(run) == "failed":
                    error = client.failure(run)
                    print(f"Retrying {run.run_id}: {error}")
                    assert not error.permanent
                    client.call(
                        "POST", f"{run.path}/clear", json={"only_failed": True, "dry_run": False}
                    )
                    retried += 1
            (victim,) = dice.choices(list(VICTIMS), list(VICTIMS.values()))
            if strike(airflow, victim, dice):
                kills[victim] += 1
                print(f"{time.strftime('%X')} {done} of {RUNS} done; killed: {victim}")


@pytest.mark.soak
@pytest.mark.timeout(4 * 3600)
def test_every_run_verifies_and_nothing_leaks(docker, image, tmp_path):
    material.parameters("window-post")
    proof_type = default_type(Kind.WINDOW_POST, "2KiB")
    jobs = [sample_job(proof_type, sectors=2 * PARTITIONS, sparse=True) for _ in range(RUNS)]
    # Three keep the pool full, and the scheduler's own work grows with each.
    config = {"core": {"max_active_runs_per_dag": 3}, "scheduler": cluster.QUICK_TO_NOTICE_THE_DEAD}
    with (
        cluster.running(tmp_path, image, config=config) as airflow,
    ):
        store, began = airflow.settings.store, time.monotonic()
        watch, started = (
            ProofWatch(store),
            [submit_job(airflow.client, airflow.host.store, job) for job in jobs],
        )
        kills, retried = disturb_until_done(airflow, started)
        print(f"{time.monotonic() - began:.0f} s; kills: {dict(kills)}; runs retried: {retried}")

        for job, run in zip(jobs, started, strict=True):
            files = JobFiles.in_store(store, await_result(airflow.client, run)["job_id"])
            assert len(files.read_proof()) == 192 * PARTITIONS
            assert stock.verify(job.statement, files.read_proof(), material.PARAMETERS)
        assert watch.proved_twice() == []
        assert kills
        # The last kill may have hit an idle prover, which then lies until the next job.
        for worker in airflow.host.launcher.runners():
            if "prover" in worker.name and not worker.is_running():
                worker.remove()
        assert_nothing_is_left(airflow.host)
        assert not list(store.rglob("witness"))
    assert not containers_of(docker, tmp_path)
    assert not processes_of(tmp_path)
