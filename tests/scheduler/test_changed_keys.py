"""The parameters are replaced, as when a provider goes from development to official ones."""

import json
import shutil

import pytest

from airflow_provider_cuzk.filecoin import stock
from tests.support import cluster, material, runs
from tests.support.waiting import until


@pytest.fixture
def keys(tmp_path):
    return material.seeded_parameters(tmp_path / "parameters", "winning-post", 1)


@pytest.fixture
def own(image, keys, tmp_path):
    (tmp_path / "inbox").mkdir()
    cuzk = {"parameter_cache": keys.directory, "inbox": tmp_path / "inbox", "inbox_interval": "5s"}
    with cluster.running(tmp_path, image, cuzk) as airflow:
        yield airflow


def sweeps(client):
    reply = client.call("GET", "dags/cuzk_inbox/dagRuns", params={"state": "success"})
    return reply["total_entries"]


def test_the_inbox_and_a_submitter_follow_the_keys(own, keys, tmp_path):
    client, job = own.client, material.job("winning-post", variant=50)
    source, proof = tmp_path / "inbox" / "block", tmp_path / "outbox" / "block.proof"

    def await_new_proof(old=None):
        until(lambda: proof.exists() and proof.read_bytes() != old, 300, 0.5)
        assert stock.verify(job.statement, proof.read_bytes(), keys.directory)
        return proof.read_bytes()

    def count_runs_after_two_sweeps():
        before = sweeps(client)
        until(lambda: sweeps(client) >= before + 2, 300, 1)
        return len(runs.runs_of(client, "cuzk_winning_post", "inbox__"))

    source.write_text(job.encode())
    first = await_new_proof()
    old_job = json.loads(proof.with_suffix(".result.json").read_text())["job_id"]

    for receipt in (own.settings.store / "inbox").glob("*.json"):  # As release 0.1.0 wrote them.
        fields = json.loads(receipt.read_text())
        receipt.write_text(json.dumps({key: fields[key] for key in fields.keys() - {"keys"}}))
    other = material.seeded_parameters(tmp_path / "other", "winning-post", 2)
    for path in other.params_path, other.vk_path:
        shutil.move(path, keys.directory / path.name)
    second = await_new_proof(first)
    assert not stock.verify(job.statement, first, keys.directory)
    (old_run,) = runs.runs_of(client, "cuzk_winning_post", "inbox__%-1")
    assert "other parameters" in runs.page(own, "proof", old_run, job=old_job).text
    submitter = client.trigger("deferring", {"input": str(source)})
    assert client.wait(submitter) == "success"
    assert client.xcom(submitter, "submit")["job_id"] != old_job

    source.with_suffix(".flags").write_text('{"force": true}')
    third = await_new_proof(second)
    assert count_runs_after_two_sweeps() == 3
    source.touch()
    await_new_proof(third)
    assert count_runs_after_two_sweeps() == 4
