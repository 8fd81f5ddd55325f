import csv
import subprocess
import sys

import psutil
import pytest

from airflow_provider_cuzk.deploy.standalone import free_port
from airflow_provider_cuzk.utils.units import GiB, MiB
from tests.support import material

HOLD = "import sys; block = b'x' * (64 << 20); print(flush=True); sys.stdin.read()"


def series(output):
    return list(csv.DictReader(output.stdout.splitlines()))


def test_budget_names_its_source(in_docker, cuzk, options):
    options["total_budget"] = "1.5 gb"
    facts = cuzk.json("budget")
    assert facts["budget_bytes"] == 1536 * MiB
    assert facts["limit_bytes"] <= psutil.virtual_memory().total
    assert facts["source"] in cuzk("budget").stdout


def test_a_daemons_file_is_a_source_and_its_dead_keys_are_named(cuzk, options, tmp_path):
    options["daemon_config"] = tmp_path / "cuzk.toml"
    options["daemon_config"].write_text(
        '[memory]\ntotal_budget = "3GiB"\npinned_budget = "50GiB"\nworking_memory_budget = "1GiB"\n'
        '[synthesis]\npartition_workers = 10\n[srs]\npreload = ["porep-32g"]\n'
    )
    done = cuzk("budget")
    assert "Budget: 3GiB" in done.stdout
    assert done.stderr.count("is ignored. Use ") == 4


def test_capacity_answers_both_ways(cuzk):
    eight = cuzk.json("capacity", "porep", "--size", "32GiB", "--gpus", 8, "--pipelines", 2)
    assert 40 * GiB < eight["srs_bytes"] < eight["static_bytes"]
    assert eight["budget_bytes"] == eight["static_bytes"] + 16 * eight["per_pipeline_bytes"]
    for ram, pipelines in (eight["ram_bytes"], 16), (eight["ram_bytes"] - MiB, 15):
        assert cuzk.json("capacity", "--gpus", 8, "--ram", ram)["pipelines"] == pipelines
    small = cuzk.json("capacity", "--gpus", 0, "--ram", "16GiB")
    assert (small["pipelines"], small["pipelines_streaming"]) == (0, 1)


def test_doctor_says_how_to_mend_each_fault(docker, cuzk, options, tmp_path):
    (tmp_path / "file").touch()
    options.update(
        launcher="docker",
        image="airflow-cuzk-worker:absent",
        parameter_cache=tmp_path / "empty",
        store=tmp_path / "file" / "store",
        api_url=f"http://127.0.0.1:{free_port()}",
    )
    checks = cuzk.json("doctor", status=1)["checks"]
    unwell = {each["check"]: each for each in checks if each["status"] != "ok"}
    unwell.pop("memory", None)  # It depends on what else runs here.
    assert unwell.keys() == {
        "image",
        "parameters",
        "pools",
        "access",
        "scheduler",
        "airflow",
        "disk",
    }
    assert all(each["remedy"] for each in unwell.values())
    assert {"docker", "cgroups", "gpus"} < {each["check"] for each in checks}


def test_monitor_follows_a_process(cuzk):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], **pipes) as process:
        process.stdout.readline()
        rows = series(cuzk("monitor", "--pid", process.pid, "--duration", "0.3s"))
    assert len(rows) > 1
    assert 64 * MiB < int(rows[-1]["private_bytes"]) < 96 * MiB


def test_monitor_follows_a_container(docker, image, cuzk):
    options = {"entrypoint": "python3", "network_mode": "none", "stdin_open": True, "detach": True}
    container = docker.containers.run(image, ["-c", HOLD], **options)
    try:
        next(container.logs(stream=True, follow=True))
        rows = series(cuzk("monitor", "--container", container.name, "--duration", 0))
    finally:
        container.remove(force=True)
    assert 64 * MiB < int(rows[0]["private_bytes"]) < 96 * MiB


def test_monitor_prints_a_jobs_stored_series(cuzk, tmp_path):
    job = cuzk.json("prove", material.job_file(tmp_path, "window-post"), "--out", "proof")["job_id"]
    steps = {row["step"] for row in series(cuzk("monitor", "--job", job))}
    assert steps == {"plan", "synthesize", "prove", "assemble"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["monitor"], "one of --pid"),
        (["monitor", "--pid", 2**22 + 1], "no process"),
        (["capacity", "--ram", "plenty"], "is not a size"),
        (["devices", "drain", "gpu9"], "no device gpu9"),
    ],
)
def test_bad_usage_names_its_cause(cuzk, arguments, cause):
    assert cause in cuzk.refusal(*arguments)
