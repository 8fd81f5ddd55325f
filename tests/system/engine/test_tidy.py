"""What `tidy` removes, and what it must not."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from airflow_provider_cuzk.dag_runs.submit import stage
from airflow_provider_cuzk.filecoin import stock
from tests.support import material
from tests.support.faults import Subject
from tests.support.waiting import until

WEEK = 7 * 86400


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def names(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("[!.]*") if path.is_file()}


def test_intermediates_go_after_the_retention_and_a_retry_still_works(engine, cuzk, tmp_path):
    job = Subject(engine().settings, tmp_path, 2)
    engine().prove(job.files.id, 0)
    engine().synthesize(job.files.id, 1)
    store, before = engine().settings.store, names(job.files.directory)
    queued = stage(engine().store, material.job("window-post"))["input"]
    (job.files.directory / ".job.json.0123.tmp").write_text("cut short")
    age(job.files.activity, WEEK - 600)
    assert cuzk.json("tidy")["files"] == 0

    for path in job.files.activity, queued:
        age(path, WEEK + 600)
    assert cuzk.json("tidy")["files"] == 4
    gone = {"partition-0/vanilla", "partition-1/vanilla", "partition-1/witness"}
    assert names(job.files.directory) == before - gone
    assert [str(path) for path in (store / "submitted").iterdir()] == [queued]

    engine().finish(job.files.read_plan())
    age(job.files.activity, 1000 * WEEK)
    cuzk("tidy")
    job.assert_proved_cleanly()


def test_a_finished_jobs_input_expires_and_its_proof_stays(options, engine, cuzk, tmp_path):
    options["retention"] = "0"
    store, jobs = engine().store, [material.job("window-post", variant=n) for n in range(3)]
    inputs = [Path(stage(store, job)["input"]) for job in jobs]
    done, resubmitted, released = (
        store.job(engine().finish(engine().plan_input(path, {})).job_id) for path in inputs
    )
    stage(store, jobs[1])
    (store.root / "expiring" / f"{released.id}.json").unlink()  # Release 0.1.0 wrote none.
    cuzk("tidy")
    assert [path.exists() for path in inputs] == [False, True, True]
    assert [each.job.exists() for each in (done, resubmitted, released)] == [False, False, True]
    assert sum(path.stat().st_size for path in done.directory.rglob("*") if path.is_file()) < 30_000
    assert stock.verify(done.read_plan().statement, done.read_proof(), material.PARAMETERS)
    assert engine().finish(engine().plan_input(inputs[1], {})).verified


def test_the_expiry_is_set_when_the_job_finishes(options, engine, cuzk, tmp_path):
    result = engine().finish(engine().plan_input(material.job_file(tmp_path, "window-post"), {}))
    options["retention"] = "0"
    cuzk("tidy")
    assert engine().files(result.job_id).job.exists()


def test_work_in_progress_is_left_alone_whatever_the_retention(
    in_docker, options, engine, cuzk, tmp_path
):
    options["retention"] = "0"
    job = Subject(engine().settings, tmp_path)
    with ThreadPoolExecutor(1) as pool:
        with job.stalled("synthesize"):
            future = pool.submit(engine().finish, job.files.read_plan())
            job.runner("synthesize")
            assert cuzk.json("tidy") == {"workers": [], "files": 0, "bytes": 0}
        assert future.result().verified


def test_a_prover_that_has_ended_is_removed(options, engine, cuzk, tmp_path):
    options["prover_idle_timeout"] = "0"
    engine().prove(Subject(engine().settings, tmp_path).files.id, 0)
    (prover,) = engine().host.launcher.runners()
    until(lambda: not prover.is_running())
    assert cuzk.json("tidy")["workers"] == [prover.name]
    assert not engine().host.launcher.runners()


KILLED_WRITER = """
import os, sys
from pathlib import Path
from airflow_provider_cuzk.utils.files import atomic_writer
with atomic_writer(Path(sys.argv[1])) as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), 9)
"""


def test_a_killed_writer_leaves_no_file(tmp_path):
    writer = subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "file"], check=False)
    assert (writer.returncode, list(tmp_path.iterdir())) == (-9, [])
