"""The `jobs` commands with no Airflow. Those with one are in `airflow/test_jobs.py`."""

import shutil
import tarfile
from datetime import timedelta

import pytest

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.jobs.records import now
from airflow_provider_cuzk.monitoring.entries import JobEntry
from airflow_provider_cuzk.monitoring.queue import AIRFLOW, Queue, publish
from airflow_provider_cuzk.settings import Settings
from tests.support import curio, material
from tests.support.faults import Subject
from tests.support.make_home_fixture import ROOT
from tests.support.servers import answering
from tests.support.waiting import until
from tests.system.test_released_home import ANSWERED, FROM_THE_INBOX, HALF_DONE, WAITING

pytestmark = pytest.mark.usefixtures("airflow_port")


@pytest.fixture
def released(options, tmp_path):
    """The store of a home that release 0.1.0 wrote, with only the `.vk` of its keys."""
    with tarfile.open(material.ROOT / "tests" / "fixtures" / "home-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for order in (tmp_path / "home" / "gateway").glob("*.json"):
        order.write_text(order.read_text().replace(str(ROOT), str(tmp_path)))
    options["parameter_cache"] = tmp_path / "parameters"
    return tmp_path / "home" / "store"


def states(cuzk, *flags):
    return [(job["job_id"], job["state"]) for job in cuzk.json("jobs", "list", *flags)["jobs"]]


def contents(store):
    return {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}


def test_the_first_releases_jobs_list_show_and_fetch(released, cuzk, tmp_path):
    assert sorted(states(cuzk)) == [
        (WAITING, "unfinished"),
        (ANSWERED, "success"),
        (FROM_THE_INBOX, "success"),
        (HALF_DONE, "unfinished"),
    ]
    assert states(cuzk, "--sector", 4, "--state", "running") == [(HALF_DONE, "unfinished")]
    assert states(cuzk, "--name", "DONE", "--miner", 1000) == [(ANSWERED, "success")]
    newest = cuzk.json("jobs", "list", "--limit", 1)
    assert ([job["job_id"] for job in newest["jobs"]], newest["has_more"]) == ([WAITING], True)

    shown = cuzk("jobs", "show", HALF_DONE[:4])
    assert "1 of 3 partition(s)" in shown.stdout
    assert shown.stderr.count("Airflow does not answer") == 1
    result = cuzk.json("jobs", "fetch", f"gateway__{ANSWERED}-1", "--out", "proof", "--verify")
    assert result["job_id"] == ANSWERED
    assert (tmp_path / "proof").read_bytes() == (
        released / f"jobs/{ANSWERED}/proof.bin"
    ).read_bytes()
    assert "has no proof" in cuzk("jobs", "fetch", HALF_DONE, "--out", "none", status=1).stderr


def test_a_name_must_fit_exactly_one_job(released, cuzk):
    shutil.copytree(released / "jobs" / HALF_DONE, released / "jobs" / f"{HALF_DONE[:-1]}0")
    assert f"{HALF_DONE[:-1]}0, {HALF_DONE}" in cuzk.refusal("jobs", "show", HALF_DONE[:8])
    assert "without Airflow" in cuzk("jobs", "show", "manual__1", status=1).stderr
    assert "is not the id" in cuzk.refusal("jobs", "show", "")
    assert "no job has that state" in cuzk.refusal("jobs", "list", "--state", "green")


def test_a_proof_of_other_keys_is_not_given(released, cuzk, options, tmp_path):
    options["parameter_cache"] = material.parameters("window-post").directory
    refused = cuzk("jobs", "fetch", ANSWERED, "--out", "proof", status=1)
    assert ("other parameters" in refused.stderr, (tmp_path / "proof").exists()) == (True, False)
    (job,) = cuzk.json("jobs", "show", ANSWERED)["jobs"]
    assert (job["proof"], "other parameters" in job["problem"]) == (None, True)


def test_damaged_jobs_are_listed_as_such_and_keep_their_inputs(released, cuzk):
    (released / "jobs" / HALF_DONE / "plan.json").write_text("{")
    (released / "jobs" / FROM_THE_INBOX / "proof.bin").write_bytes(bytes(192))
    (released / "aggregates" / ("a" * 32)).mkdir(parents=True)
    (released / "aggregates" / ("a" * 32) / "result.json").write_bytes(b"\xff")
    (released / "jobs" / "notes").write_text("")
    damaged = {HALF_DONE, FROM_THE_INBOX, "a" * 32}
    assert {name for name, state in states(cuzk) if state == "damaged"} == damaged
    assert "its plan cannot be read" in cuzk("jobs", "show", HALF_DONE).stdout
    assert "cannot be read" in cuzk("jobs", "fetch", FROM_THE_INBOX, "--out", "x", status=1).stderr
    assert [job["job_id"] for job in cuzk.json("jobs", "prune")["jobs"]] == [ANSWERED]


def test_published_queues_are_listed_and_their_text_stays_text(released, engine, cuzk):
    store, name, long_ago = engine().store, "[red]:cat:\x1b[2J\nx", now() - timedelta(days=9999)
    theirs = JobEntry(job_id="b" * 32, name=name, state="running", since=now(), is_express=True)
    publish(store, "0123", Queue(jobs=[theirs.model_copy(update={"cause": "\x9b31m"})]))
    stale = JobEntry(job_id=FROM_THE_INBOX, name="", state="queued", since=long_ago)
    publish(store, AIRFLOW, Queue(jobs=[stale.model_copy(update={"run": Run("a", "b")})]))
    for command in ["list"], ["show", "bb"]:
        text = cuzk("jobs", *command).stdout
        assert r"[red]:cat:\x1b[2J x" in text
        assert text.replace("\n", "").isprintable()
    assert states(cuzk, "--name", FROM_THE_INBOX) == [(FROM_THE_INBOX, "success")]
    assert "on another host" in cuzk("jobs", "cancel", "bb", status=1).stderr


def test_an_airflow_that_hangs_or_is_something_else_is_named_once(
    released, airflow_port, cuzk, options
):
    airflow_port.listen()
    listed = cuzk("jobs", "list")
    assert (listed.stderr.count("timed out"), ANSWERED[:12] in listed.stdout) == (1, True)
    with answering(200, b'{"jobs": 5}') as url:
        options.update(api_url=url, api_token="token")
        listed = cuzk("jobs", "list")
    assert (listed.stderr.count("cannot be read"), ANSWERED[:12] in listed.stdout) == (1, True)


def test_changing_a_run_takes_airflow(released, cuzk):
    assert "does not answer" in cuzk("jobs", "retry", HALF_DONE, status=1).stderr
    assert "without Airflow" in cuzk("jobs", "cancel", HALF_DONE, status=1).stderr
    assert "either JOB or a filter" in cuzk.refusal("jobs", "retry")


def test_prune_takes_inputs_with_no_expiry_and_only_when_told(released, cuzk):
    before = contents(released)
    listed = cuzk.json("jobs", "prune")
    assert cuzk.json("jobs", "prune", "--yes", "--older-than", "9999d")["jobs"] == []
    assert cuzk.json("jobs", "prune", "--yes", "--kind", "porep")["jobs"] == []
    assert contents(released) == before
    assert cuzk.json("jobs", "prune", "--yes") == listed | {"removed": True}
    gone = {released / "jobs" / name / "job.json" for name in (ANSWERED, FROM_THE_INBOX)}
    assert contents(released) == {path: before[path] for path in before.keys() - gone}
    assert "verified" in cuzk("jobs", "fetch", FROM_THE_INBOX, "--out", "x", "--verify").stdout


def test_cancel_stops_the_express_path_and_answers_its_caller(engine, cuzk, tmp_path):
    job = Subject(engine().settings, tmp_path)
    with curio.serving(cuzk) as gateway:
        with job.stalled("prove"):
            call = gateway.client.begin("Prove", submit=curio.request_for(job.job))
            job.runner("prove")
            assert states(cuzk) == [(job.files.id, "running")]
            assert "caller gets an error" in cuzk("jobs", "cancel", job.files.id[:6]).stdout
            assert call.result()["result"]["status"] == curio.CANCELLED
            until(lambda: not job.reservations("prove"))
        assert not job.files.partition(0).proof.exists()
        assert curio.proves(gateway.client.prove(job.job), job.job)
    assert states(cuzk) == [(job.files.id, "success"), (job.files.id, "failed")]


@pytest.fixture
def bucket(released, s3, cuzk, options, tmp_path):
    """That store in a bucket, but for one job that is only in this host's working copy."""
    bucket = s3.new_bucket()
    shutil.rmtree(tmp_path / "home" / "gateway")
    options["store"] = f"s3://{bucket}/ours"
    cuzk.extra_environment["AIRFLOW_CONN_CUZK_STORE"] = s3.connection()
    shutil.move(released / "jobs" / ANSWERED, tmp_path / ANSWERED)
    for path in sorted(contents(released)):
        written = {"cuzk-written-ns": str(path.stat().st_mtime_ns)}
        key = f"ours/{path.relative_to(released)}"
        s3.client.put_object(Bucket=bucket, Key=key, Body=path.read_bytes(), Metadata=written)
    shutil.copytree(tmp_path / ANSWERED, Settings.of(**options).store / "jobs" / ANSWERED)
    return bucket


def test_a_bucket_and_what_only_this_hosts_copy_has(bucket, s3, cuzk):
    assert sorted(states(cuzk)) == [
        (ANSWERED, "success"),
        (FROM_THE_INBOX, "success"),
        (HALF_DONE, "unfinished"),
    ]
    (job,) = cuzk.json("jobs", "show", FROM_THE_INBOX[:5])["jobs"]
    assert job["proof"] == f"s3://{bucket}/ours/jobs/{FROM_THE_INBOX}/proof.bin"
    assert len(job["reports"]) == 4
    assert "1 of 3 partition(s)" in cuzk("jobs", "show", HALF_DONE).stdout
    before = s3.keys(bucket)
    cuzk("jobs", "prune", "--yes")
    assert before - s3.keys(bucket) == {f"ours/jobs/{FROM_THE_INBOX}/job.json"}
    assert cuzk.json("jobs", "fetch", FROM_THE_INBOX, "--out", "x", "--verify")["verified"]


@pytest.mark.slow
def test_an_express_proof_is_fetched_while_the_bucket_hangs(bucket, s3, cuzk, tmp_path):
    with s3.frozen():
        fetched = cuzk("jobs", "fetch", ANSWERED, "--out", "proof")
    assert fetched.stderr.count("may be missing") == 1
    assert (tmp_path / "proof").read_bytes() == (tmp_path / ANSWERED / "proof.bin").read_bytes()
