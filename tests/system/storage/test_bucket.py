"""Hosts with homes of their own, and nothing in common but a bucket on a real server."""

import json
import os
import time
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import pytest

from airflow_provider_cuzk.dag_runs.submit import stage
from airflow_provider_cuzk.deploy.probing import probe_store
from airflow_provider_cuzk.deploy.standalone import free_port
from airflow_provider_cuzk.engine import host_registry
from airflow_provider_cuzk.engine.engine import Engine
from airflow_provider_cuzk.engine.tidy import tidy_host
from airflow_provider_cuzk.errors import (
    BadInputError,
    ConfigurationError,
    CuzkError,
    PermanentError,
    StoreError,
)
from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.inbox.receipts import Receipt, Receipts
from airflow_provider_cuzk.launchers.base import remove_all
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.storage.bucket import BucketStore
from airflow_provider_cuzk.storage.connection import open_store
from tests.support import material


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def host(s3, bucket, options, tmp_path, log):
    """A function that gives the engine of a host."""
    made = []

    def make(name, connection=None, wait=None, **changes):
        own = {"home": tmp_path / name, "store": f"s3://{bucket}/our/proofs/"}
        settings = Settings.of(**options | own | changes)
        fields = {"login": "cuzk", "password": s3.secret, "host": s3.url, "port": None}
        found = SimpleNamespace(**fields | {"extra_dejson": {}} | (connection or {}))
        store = open_store(settings, lambda _: found, wait=wait)
        made.append(Engine(settings, store=store))
        return made[-1]

    yield make
    for engine in made:
        remove_all(engine.host.launcher)


def planned(engine, tmp_path, sectors=3):
    return engine.plan_input(material.job_file(tmp_path, "window-post", sectors=sectors), {})


def test_a_host_with_only_the_vk_feeds_one_that_proves(
    either_launcher, host, s3, bucket, tmp_path, log
):
    keys = tmp_path / "keys"
    keys.mkdir()
    key = material.parameters("window-post").vk_path
    (keys / key.name).write_bytes(key.read_bytes())
    cpu, gpu = host("cpu", role="synthesis", parameter_cache=keys), host("gpu", role="proving")
    plan = planned(host("planner"), tmp_path)
    for index in range(plan.partitions):
        cpu.synthesize(plan.job_id, index)
    assert sum(key.endswith("/witness") for key in s3.keys(bucket)) == 2
    for index in range(plan.partitions):
        gpu.prove(plan.job_id, index)
    result = host("assembler").assemble(plan.job_id)

    key = f"our/proofs/jobs/{plan.job_id}/proof.bin"
    proof = s3.client.get_object(Bucket=bucket, Key=key)["Body"].read()
    assert result.proof_uri == f"s3://{bucket}/{key}"
    assert stock.verify(plan.statement, proof, material.PARAMETERS)
    assert len(result.reports) == 6
    assert not any("again" in line for line in log)
    assert not [*tmp_path.rglob("witness"), *(k for k in s3.keys(bucket) if "witness" in k)]
    assert not cpu.settings.circuits.exists()


def test_a_proof_is_reused_on_another_host_and_a_forced_one_replaces_it_there(host, tmp_path):
    one, other = host("one"), host("other")
    job = planned(one, tmp_path, 1).job_id
    one.prove(job, 0)
    assert other.prove(job, 0).reused
    one.assemble(job)
    first = one.store.finished(job).read_proof()
    assert not other.prove(job, 0, redo_before=time.time()).reused
    other.assemble(job)
    assert first != one.store.finished(job).read_proof() == other.files(job).read_proof()


def test_damaged_objects_are_made_again(host, s3, bucket, tmp_path, log):
    one = host("one")
    job = planned(one, tmp_path).job_id
    one.synthesize(job, 0)
    one.prove(job, 1)
    for name in "0/witness", "0/vanilla", "1/proof.bin":
        key = f"our/proofs/jobs/{job}/partition-{name}"
        s3.client.put_object(Bucket=bucket, Key=key, Body=bytes(192))
    host("other").prove(job, 0)
    assert host("third").assemble(job).verified
    for words in "Synthesizing again", "Restoring", "Proving again":
        assert any(words in line for line in log)
    assert host("fourth").prove(job, 1).reused


def test_an_input_may_be_an_object(host, s3, bucket):
    material.parameters("window-post")
    engine, job = host("one"), material.job("window-post")
    location = stage(host("laptop").store, job)["input"]
    assert location.startswith(f"s3://{bucket}/our/proofs/submitted/")
    assert engine.plan_input(location, {}).input_digest == job.digest

    s3.client.put_object(Bucket=bucket, Key="a b/$(c) %2F.json", Body=b"nonsense")
    with pytest.raises(BadInputError) as refusal:
        engine.plan_input(f"s3://{bucket}/a b/$(c) %2F.json", {})
    assert refusal.value.message.startswith(f"s3://{bucket}/a b/$(c) %2F.json: ")
    for wrong, words in (f"s3://{bucket}/none", "there is no"), (f"s3://{bucket}", "no object"):
        with pytest.raises(BadInputError, match=words):
            engine.plan_input(wrong, {})
    with pytest.raises(PermanentError, match=f"there is no s3://{bucket}/our/proofs/jobs/0"):
        engine.prove("0" * 32, 0)
    assert not list((engine.store.root / "inputs").iterdir())


def test_wrong_settings_fail_for_good_and_an_outage_does_not(host, s3):
    cases = {
        "no keys": host("a", {"password": None}),
        "refused to list": host("b", {"password": "not the secret"}),
        "bucket does not exist": host("c", store="s3://no-such-bucket"),
    }
    for words, engine in cases.items():
        with pytest.raises(ConfigurationError, match=words) as refusal:
            host_registry.hosts(engine.store)
        assert "secret" not in refusal.value.message
    away = host("d", {"host": f"http://127.0.0.1:{free_port()}"})
    away.host.announce()
    with pytest.raises(StoreError, match="could not list"):
        host_registry.hosts(away.store)


def test_a_refused_push_has_the_servers_reason(host):
    store = host("a", {"password": "not the secret"}).store
    store.root.mkdir(parents=True, exist_ok=True)
    (store.root / "file").touch()
    with pytest.raises(ConfigurationError, match="signature"):
        store.push(store.root / "file")


def test_a_drained_host_gives_up_its_task_for_another(host, tmp_path, monkeypatch):
    monkeypatch.setattr("airflow_provider_cuzk.engine.host._HAND_BACK_SECONDS", 0.5)
    drained, other = host("a"), host("b")
    job = planned(drained, tmp_path, sectors=1).job_id
    drained.host.health.drain("cpu")
    for engine in drained, other:
        engine.host.settings.home.mkdir(exist_ok=True)
        engine.host.worker_mark.touch()
        engine.host.announce()
    with pytest.raises(CuzkError, match="another's are not") as failure:
        drained.prove(job, 0)
    assert not isinstance(failure.value, PermanentError)
    assert other.prove(job, 0).device == "cpu"


def test_an_outage_is_waited_out_for_as_long_as_the_caller_likes(host):
    waits = []

    def wait(error, seconds):
        waits.append(seconds)
        if len(waits) == 2:
            raise error

    away = host("away", {"host": f"http://127.0.0.1:{free_port()}"}, wait)
    with pytest.raises(StoreError, match="could not read"):
        away.prove("0" * 32, 0)
    assert 0 < waits[0] < waits[1]


def test_tidying_keeps_all_that_cannot_be_rebuilt(host, s3, bucket, tmp_path):
    one = host("one")
    job = planned(one, tmp_path).job_id
    one.prove(job, 0)
    one.synthesize(job, 1)
    stage(one.store, material.job("window-post"))
    before = s3.keys(bucket)
    assert (one.store.expire(3600), s3.keys(bucket)) == ([], before)
    one.store.expire(-5)
    gone = {key.split("/")[2 if "/jobs/" not in key else -1] for key in before - s3.keys(bucket)}
    assert gone == {"active", "hosts", "vanilla", "witness"}

    directory = one.files(job).directory
    os.utime(one.files(job).activity, (0, 0))
    tidy_host(one.host)
    assert {path.name for path in directory.glob("[!.]*.*")} == {"plan.json", "plan-report.json"}
    os.utime(directory, (0, 0))
    tidy_host(one.host)
    assert not directory.exists()
    assert one.assemble(job).verified


def test_the_pools_are_the_sum_of_the_hosts(host, monkeypatch):
    def slots():
        return [
            pool.slots for pool in host_registry.cluster_pools(host_registry.hosts(laptop.store))
        ]

    laptop, cpu = host("laptop", role="none"), host("cpu", role="synthesis")
    gpus = host("a", role="proving", gpus="cpu0,cpu1"), host("b", role="proving")
    same_home = host("b", role="proving")
    for engine in laptop, cpu, *gpus, same_home:
        engine.host.announce()
    assert slots() == [cpu.host.pools[0].slots, 6, 8, 2]

    (path,) = (gpus[0].store.root / "hosts").iterdir()
    gpus[1].host.health.drain("cpu")
    gpus[1].host.announce()
    assert slots()[1:] == [4, 5, 1]
    silent, ages = json.loads(path.read_text()), BucketStore.ages
    monkeypatch.setattr(BucketStore, "ages", lambda *given: ages(*given) | {path.name: 600})
    gpus[1].host.worker_mark.touch()
    gpus[1].host.announce()
    for is_regular in False, True:  # One that runs no worker, and one whose worker is silent.
        path.write_text(json.dumps(silent | {"is_regular": is_regular}))
        gpus[0].store.try_push(path)
        assert slots() == [0, 2, 3, 1]
    host_registry.forget(laptop.store, silent["id"])
    assert len(host_registry.hosts(laptop.store)) == 2
    with pytest.raises(BadInputError, match="2 hosts are called"):
        host_registry.forget(laptop.store, silent["name"])


@pytest.mark.parametrize("in_bucket", [True, False])
def test_silence_is_judged_by_the_stores_clock(host, tmp_path, monkeypatch, in_bucket):
    engine = host("a") if in_bucket else host("a", store=tmp_path / "shared")
    engine.settings.home.mkdir(exist_ok=True)
    engine.host.worker_mark.touch()

    def is_gone_with_a_clock_off_by(seconds, pause):
        now = time.time()
        with mock.patch("airflow_provider_cuzk.engine.host.time") as clock:
            clock.time.return_value = now + seconds
            engine.host.announce()
        time.sleep(pause)
        (status,) = host_registry.hosts(engine.store)
        return status.has_gone

    assert not is_gone_with_a_clock_off_by(-600, pause=0)
    monkeypatch.setattr("airflow_provider_cuzk.engine.host_registry.SILENT_SECONDS", 0.5)
    assert is_gone_with_a_clock_off_by(600, pause=2)


def test_a_refusal_says_that_a_role_is_not_assumed(host):
    role = {"role_arn": "arn:aws:iam::123456789012:role/proofs"}
    with pytest.raises(ConfigurationError) as refusal:
        host_registry.hosts(host("a", {"password": "not the secret", "extra_dejson": role}).store)
    assert "role_arn is not used" in refusal.value.remedy


def test_the_inbox_receipts_follow_the_sweep_from_host_to_host(host):
    receipt = Receipt(name_hex=b"c1".hex(), stamp="1", changed_at=0, state="proved")
    one, other = host("one").store, host("other").store
    for store, before, action in (one, [], "put"), (other, [receipt], "remove"), (one, [], "put"):
        with store.view() as view:
            receipts = Receipts(view, view.root / "inbox")
            assert list(receipts) == before
            getattr(receipts, action)(receipt)


def test_the_command_takes_the_connection_from_airflow(options, cuzk, s3, bucket, tmp_path):
    options["store"] = f"s3://{bucket}"
    cuzk.extra_environment["AIRFLOW_CONN_CUZK_STORE"] = s3.connection()
    result = cuzk.json("prove", material.job_file(tmp_path, "window-post"), "--out", "proof")
    stored = s3.client.get_object(Bucket=bucket, Key=f"jobs/{result['job_id']}/proof.bin")
    assert stored["Body"].read() == (tmp_path / "proof").read_bytes()
    options["store_conn_id"] = "other"
    assert "AIRFLOW_CONN_OTHER" in cuzk("hosts", status=1).stderr


@pytest.mark.parametrize("url", ["s3://", "s3://key:hush@bucket", "s3://b//p", "s3://b?key=hush"])
def test_a_wrong_url_is_refused_and_not_repeated(url):
    with pytest.raises(ConfigurationError, match=r"\[cuzk\] store") as refusal:
        Settings.of(store=url)
    assert "hush" not in str(refusal.value)


def test_a_finished_jobs_input_expires_in_the_bucket(host, s3, bucket):
    one, other = host("one", retention="0"), host("other")
    location = stage(one.store, material.job("window-post"))["input"]
    job = one.finish(one.plan_input(location, {})).job_id
    before = s3.keys(bucket)
    tidy_host(other.host)
    gone = {key.split("/")[2 if "/jobs/" not in key else -1] for key in before - s3.keys(bucket)}
    assert gone == {"expiring", "submitted", "job.json"}
    assert other.store.finished(job).read_proof()


def test_the_probe_leaves_nothing_and_reads_the_servers_clock(host, s3, bucket):
    assert abs(probe_store(host("one").store)) < 30
    assert not s3.keys(bucket)


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_policy_that_hides_missing_keys_works_and_a_read_only_one_fails_the_probe(
    host, is_writable
):
    """MinIO answers 404 for a missing key, so the refusals are put into its replies."""
    store = host("one").store
    store.pull(store.root / "first contact")

    def refuse(parsed, model, http_response, **_):
        is_missing = parsed.get("Error", {}).get("Code") in ("404", "NoSuchKey")
        if is_missing or (model.name == "PutObject" and not is_writable):
            code = "403" if model.name == "HeadObject" else "AccessDenied"
            parsed["Error"], http_response.status_code = {"Code": code}, 403
            parsed["ResponseMetadata"]["HTTPStatusCode"] = 403

    store._server._session[0].meta.events.register("after-call.s3", refuse)
    with nullcontext() if is_writable else pytest.raises(ConfigurationError, match="to write"):
        probe_store(store)
