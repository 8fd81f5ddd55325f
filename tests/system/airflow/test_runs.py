import json
import shutil

import pytest

from airflow_provider_cuzk.dag_runs.submit import await_result
from airflow_provider_cuzk.engine.plan import make_plan
from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import default_type
from airflow_provider_cuzk.jobs.files import JobFiles
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from airflow_provider_cuzk.jobs.job import sample_job
from airflow_provider_cuzk.settings import local_path
from tests.support import material, runs


def is_accepted(job, result):
    proof = local_path(result["proof_uri"]).read_bytes()
    return stock.verify(job.statement, proof, material.PARAMETERS)


def test_clearing_a_failed_partition_runs_only_it_and_assemble(airflow, tmp_path):
    client, source = airflow.client, material.job_file(tmp_path, "window-post", sectors=5)
    files = JobFiles.in_store(
        airflow.settings.store, make_plan(airflow.settings, read_job(source)).job_id
    )
    obstacle = files.partition(1).proof
    (obstacle / "in the way").mkdir(parents=True)
    run = client.trigger("cuzk_window_post", {"input": str(source)})
    assert client.wait(run) == "failed"
    failed = {task: state for task, state in runs.states(client, run).items() if state != "success"}
    assert failed == {"proof.partition.prove[1]": "failed", "proof.assemble": "upstream_failed"}
    assert str(obstacle) in str(client.failure(run))
    assert not files.proof.exists()
    before, kept = runs.tries(client, run), files.partition(0).proof.read_bytes()

    shutil.rmtree(obstacle)
    runs.clear(client, run, "proof.partition.prove", 1)
    assert is_accepted(read_job(source), await_result(client, run))
    again = {task for task, count in runs.tries(client, run).items() if count != before[task]}
    assert again == {"proof.partition.prove[1]", "proof.assemble"}
    assert files.proof.read_bytes().startswith(kept)

    synthesis = runs.log_of(client, run, "proof.partition.synthesize", 2)
    assert any(line.startswith("Wrote a witness") for line in synthesis)
    assert any(
        line.startswith("msm_h") for line in runs.log_of(client, run, "proof.partition.prove", 2)
    )


def test_a_lotus_bench_file(airflow):
    source = material.lotus_c1()
    material.parameters("porep")
    run = airflow.client.trigger("cuzk_porep", {"input": str(source)})
    assert is_accepted(read_job(source), await_result(airflow.client, run))


def test_snap_deals_from_an_array_and_params(airflow, tmp_path):
    job = material.job("snap-deals")
    material.parameters("snap-deals")
    (tmp_path / "array").write_text(material.as_array(job.vanilla))
    conf = job.statement.model_dump(mode="json", include={"comm_r_old", "comm_r_new", "comm_d_new"})
    conf |= {"input": (tmp_path / "array").as_uri(), "registered_proof": 0}
    run = airflow.client.trigger("cuzk_snap_deals", conf)
    assert is_accepted(job, await_result(airflow.client, run))


def test_submit_waits_for_a_winning_post(airflow, cuzk, tmp_path):
    source = material.job_file(tmp_path, "winning-post")
    facts = cuzk.json("submit", source, "--wait", "--out", "proof")
    assert cuzk.json("verify", source, "proof")["verified"]
    path = f"dags/{facts['dag_id']}/tasks"
    assert [task["task_id"] for task in airflow.client.call("GET", path)["tasks"]] == ["prove"]


def test_submit_reports_why_a_run_failed(cuzk, tmp_path):
    (tmp_path / "job").write_text(material.job("window-post", "32KiB").encode())
    assert "proof.plan: the parameters for" in cuzk.refusal("submit", "job", "--wait")


def damaged_vanilla():
    job = material.job("window-post", sectors=5)
    vanilla = [*job.vanilla[:4], material.flipped(job.vanilla[4], 3000)]
    return json.dumps(
        json.loads(job.encode()) | {"vanilla": json.loads(material.as_array(vanilla))}
    )


BAD_INPUTS = {
    "truncated": ("cuzk_porep", lambda: material.job("porep").encode()[:5000]),
    "not sealed by miner f01234": (
        "cuzk_porep",
        lambda: json.dumps(json.loads(material.job("porep").encode()) | {"miner": 1234}),
    ),
    "sector 5": ("cuzk_window_post", damaged_vanilla),
    "parameters for porep at 16KiB are missing": (
        "cuzk_porep",
        lambda: sample_job(default_type(Kind.POREP, "16KiB")).encode(),
    ),
}


@pytest.mark.parametrize("cause", BAD_INPUTS)
def test_bad_input_fails_the_plan_without_a_retry(airflow, tmp_path, cause):
    client, (dag_id, content) = airflow.client, BAD_INPUTS[cause]
    (tmp_path / "input").write_text(content())
    run = client.trigger(dag_id, {"input": str(tmp_path / "input")})
    assert client.wait(run) == "failed"
    assert runs.states(client, run)["proof.plan"] == "failed"
    assert runs.tries(client, run)["proof.plan"] == 1
    assert any(cause in line for line in runs.log_of(client, run, "proof.plan"))


def test_the_example_of_a_users_own_dag(airflow, tmp_path):
    job = material.job("window-post", sectors=3)
    material.parameters("window-post")
    (tmp_path / "vanilla.json").write_text(material.as_array(job.vanilla))
    airflow.await_dag("prove_and_deliver")
    conf = {"directory": str(tmp_path), "randomness": job.statement.randomness.hex()}
    assert airflow.client.wait(airflow.client.trigger("prove_and_deliver", conf)) == "success"
    assert stock.verify(job.statement, (tmp_path / "proof.bin").read_bytes(), material.PARAMETERS)
