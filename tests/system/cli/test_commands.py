import json

import pytest

from tests.support import material
from tests.support.containers import containers_of, processes_of


def test_from_sample_to_verdict(cuzk, options, tmp_path):
    options["parameter_cache"] = tmp_path / "parameters"
    name = "it's [a] $job; *.json"
    cuzk("sample", "window-post", "--size", "2kib", "--sectors", 3, "--out", name)
    checked = cuzk.json("check", name)
    assert (checked["kind"], checked["partitions"]) == ("window-post", 2)
    assert "params generate window-post" in cuzk.refusal("prove", name, "--out", "proof")

    cuzk("params", "generate", "window-post", "--size", "2KiB")
    (listed,) = cuzk.json("params", "list")["sets"]
    assert (listed["kind"], listed["status"]) == ("window-post", "development")
    result = cuzk.json("prove", name, "--out", "proof")
    assert (result["verified"], result["device"]) == (True, "cpu")
    assert not processes_of(tmp_path)
    assert cuzk.json("verify", name, "proof")["verified"]

    proof = (tmp_path / "proof").read_bytes()
    (tmp_path / "proof").write_bytes(proof[192:] + proof[:192])
    assert not cuzk.json("verify", name, "proof", status=1)["verified"]
    options["allow_dev_parameters"] = False
    assert "allow_dev_parameters" in cuzk.refusal("prove", name, "--out", "proof")
    assert "allow_dev_parameters" in cuzk.refusal("verify", name, "proof")


def test_a_lotus_bench_file_is_proved_in_containers(in_docker, cuzk, docker, options):
    source = material.lotus_c1()
    material.parameters("porep")
    assert cuzk.json("prove", source, "--out", "proof")["miner"] == 1001
    assert cuzk.json("verify", source, "proof")["verified"]
    assert not containers_of(docker, options["home"])


def test_an_array_of_vanilla_proofs_with_flags(cuzk, tmp_path):
    job = material.job("winning-post")
    (tmp_path / "array").write_text(material.as_array(job.vanilla))
    flags = ["--registered-proof", 0, "--miner", "f01000"]
    assert "--randomness" in cuzk.refusal("check", "array", *flags)
    flags += ["--randomness", job.statement.randomness.hex()]
    assert cuzk.json("check", "array", *flags)["input_digest"] == job.digest


def test_circuit_needs_no_parameters(cuzk, options, tmp_path):
    options["parameter_cache"] = tmp_path / "none"
    facts = cuzk.json("circuit", "window-post", "--size", "2KiB")
    assert (facts["inputs"], facts["constraints"]) == (23, 21_866)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "absent.json"], "No such file"),
        (["check", "."], "Is a directory"),
        (["check", "ftp://host/file"], "not a local path"),
        (["prove", "job.json", "--out", "job.json"], "would overwrite the input"),
        (["prove", "job.json", "--out", "absent/proof"], "there is no directory"),
        (["sample", "porep", "--size", "3KiB", "--out", "x"], "no sectors of 3KiB"),
        (["sample", "porep", "--size", "2KiB", "--sectors", 2, "--out", "x"], "one sector"),
    ],
)
def test_bad_usage_names_its_cause(cuzk, tmp_path, arguments, cause):
    (tmp_path / "job.json").write_text("{}")
    assert cause in cuzk.refusal(*arguments)
    assert json.loads((tmp_path / "job.json").read_text()) == {}
