import subprocess
import sys
from pathlib import Path

import pytest

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.gateway.curio import messages
from airflow_provider_cuzk.gateway.curio.requests import job_of
from tests.support import curio, material, shapes
from tests.support.curio import request_for, serving


def read(kind, **changes):
    fields = request_for(material.job(kind), **changes)
    return job_of(Kind(kind), messages.CALLS["SubmitProof"].request(**fields))


@pytest.mark.parametrize("kind", list(Kind))
def test_a_request_is_the_same_job_as_its_file(kind):
    assert read(kind).digest == read(kind, sector_size=0).digest == material.job(kind).digest


def test_zeros_do_not_contradict_a_commit_1_output():
    job = material.job("porep")
    assert read("porep", registered_proof=0, sector_number=0).digest == job.digest
    assert read("porep", vanilla_proof=shapes.commit1(job)).digest == job.digest


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("porep", {"vanilla_proof": b""}, "needs its commit-1 output"),
        ("porep", {"miner_id": 1001}, "f01001"),
        ("porep", {"registered_proof": 8}, "StackedDrg32GiBV1_1"),
        ("snap-deals", {"comm_r_new": b"short"}, "comm_r_new must have 32 bytes, and has 5"),
        ("window-post", {"registered_proof": 0}, "not a registered proof type of window-post"),
        ("window-post", {"registered_proof": 5, "partition_index": 1}, "by itself"),
        ("window-post", {"sector_size": 1 << 35}, "sector_size is 34359738368"),
        ("winning-post", {"randomness": b""}, "randomness must have 32 bytes"),
        ("winning-post", {"vanilla_proofs": []}, "no vanilla proofs"),
    ],
)
def test_a_wrong_request_names_its_fault(kind, changes, cause):
    with pytest.raises(BadInputError, match=cause):
        read(kind, **changes)


def test_bad_calls_are_answered_as_cuzk_answers_them(cuzk):
    job = material.job("winning-post")
    with serving(cuzk) as up:
        client = up.client
        assert client.refusal("Prove") == ("INVALID_ARGUMENT", "the request has no submit")
        assert client.refusal("Prove", submit={"proof_kind": 9})[0] == "INVALID_ARGUMENT"
        assert client.refusal("SubmitProof", proof_kind=1)[0] == "INVALID_ARGUMENT"
        for name in "nobody", "0" * 32, "../jobs", "":
            assert client.refusal("AwaitProof", job_id=name)[0] == "NOT_FOUND"
            assert not client("CancelProof", job_id=name)["was_running"]

        damaged = client.prove(job, vanilla_proofs=[material.flipped(job.vanilla[0], 300)])
        assert (damaged["status"], damaged["proof"]) == (curio.FAILED, b"")
        assert "sector 1" in damaged["error_message"]
        assert client("GetStatus")["total_proofs_failed"] == 1

        large = {"proof_kind": 1, "vanilla_proof": b"x" * (curio.MAX_MESSAGE - 100)}
        assert client("Prove", submit=large)["result"]["status"] == curio.FAILED
        large["vanilla_proof"] += b"x" * 200
        assert client.refusal("Prove", submit=large)[0] == "RESOURCE_EXHAUSTED"


def test_development_parameters_are_refused_unless_allowed(cuzk, options):
    options["allow_dev_parameters"] = False
    with serving(cuzk) as up:
        outcome = up.client.prove(material.job("winning-post"))
    assert (outcome["status"], "not the official" in outcome["error_message"]) == (
        curio.FAILED,
        True,
    )


def test_the_descriptor_is_that_of_the_proto_file(tmp_path):
    directory, fresh = Path(messages.__file__).parent, tmp_path / "fresh"
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{fresh}", "proving.proto"]
    subprocess.run(command, cwd=directory, check=True)
    assert fresh.read_bytes() == (directory / "proving.binpb").read_bytes(), "Run `make proto`."
