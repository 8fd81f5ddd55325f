"""Two Celery workers that share PostgreSQL, a broker and a bucket, and no directory."""

import hashlib
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest
from filelock import FileLock

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.dag_runs.submit import await_result
from airflow_provider_cuzk.deploy import process_tree
from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow
from airflow_provider_cuzk.engine.host import Host
from airflow_provider_cuzk.engine.plan import make_plan
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from airflow_provider_cuzk.launchers.base import remove_all
from airflow_provider_cuzk.launchers.docker import DockerLauncher
from airflow_provider_cuzk.settings import Settings, airflow_lookup
from tests.support import cluster, curio, material, postgres, runs, servers
from tests.support.command import PROGRAM, Command
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture(scope="module")
def central(image, s3, bucket, tmp_path_factory):
    """Airflow without workers. The bucket's keys are in its database alone."""
    home = tmp_path_factory.mktemp("central")
    cuzk = {
        "home": home,
        "store": f"s3://{bucket}/cuzk",
        "role": "none",
        "synthesis_queue": "cpu",
        "prove_queue": "gpu",
        "parameter_cache": material.PARAMETERS,
        "allow_dev_parameters": True,
        "launcher": "docker",
        "image": image,
        "backend": "cpu",
        "pipelines_per_gpu": 1,
    }
    with postgres.server() as database, servers.broker(tmp_path_factory.mktemp("redis")) as broker:
        config = {
            "core": {"executor": "CeleryExecutor", "parallelism": 64},
            "celery": {"broker_url": broker, "result_backend": f"db+{database}"},
            "scheduler": cluster.QUICK_TO_NOTICE_THE_DEAD | {"task_queued_timeout": 90},
        }
        with StandaloneAirflow(home / "airflow", cuzk, database=database, config=config) as up:
            fields = json.loads(s3.connection())
            fields |= {"connection_id": "cuzk_store", "extra": json.dumps(fields["extra"])}
            up.client.call("POST", "connections", json=fields)
            yield up


class Worker:
    def __init__(self, central, home, device):
        (home / "airflow").mkdir(parents=True)
        shutil.copy(central.directory / "airflow.cfg", home / "airflow")
        own = {"home": home, "role": "all", "gpus": device}
        self.cuzk = Command(own, home, {"AIRFLOW_HOME": str(home / "airflow")})
        self.host = Host(Settings.read(airflow_lookup(self.cuzk.environment)))
        with (home / "log").open("wb") as log:
            command = [PROGRAM, "worker", "--skip-serve-logs"]
            self.process = subprocess.Popen(
                command, env=self.cuzk.environment, stdout=log, stderr=log
            )

    @property
    def log(self):
        return (self.host.settings.home / "log").read_text()

    def is_ready(self):
        assert self.process.poll() is None, self.log
        return self.log.count(" ready.") == 3

    @contextmanager
    def stalled(self, job_id, partitions):
        """Its prover takes up any partition of that job, and never ends it."""
        with ExitStack() as locks:
            for part in map(self.host.store.job(job_id).partition, range(partitions)):
                locks.enter_context(FileLock(part.lock("prove")))
            yield

    def proving(self):
        granted = self.host.ledger.review().granted
        return [entry.partition for entry in granted if entry.step == "prove"]

    def lose_power(self):
        cluster.kill_tree(psutil.Process(self.process.pid))
        remove_all(self.host.launcher)


@pytest.fixture(scope="module")
def workers(central, tmp_path_factory):
    both = [Worker(central, tmp_path_factory.mktemp("host"), name) for name in ("cpu0", "cpu1")]
    try:
        until(lambda: all(worker.is_ready() for worker in both), 300, 1)
        until(lambda: central.client.call("GET", "pools/cuzk_gpu")["slots"] == 2, interval=1)
        yield both
    finally:
        process_tree.stop(each.process.pid for each in both if each.process.poll() is None)
        for worker in both:
            remove_all(worker.host.launcher)


@pytest.fixture
def laptop(central, tmp_path):
    home = tmp_path / "laptop"
    yield Command({"home": home}, tmp_path, {"AIRFLOW_HOME": str(central.directory)})
    remove_all(DockerLauncher(central.settings.image, home))  # A gateway keeps its prover up.


def job_id_of(source, home):
    scratch = Settings.of(home=home, parameter_cache=material.PARAMETERS, allow_dev_parameters=True)
    return make_plan(scratch, read_job(source)).job_id


def test_one_proof_is_spread_over_both(central, workers, laptop, s3, bucket, tmp_path):
    source = material.job_file(tmp_path, "window-post", sectors=19)
    result = laptop.json("submit", source, "--out", "proof")
    assert (result["partitions"], result["device"]) == (10, "cpu0, cpu1")
    assert laptop.json("verify", source, "proof")["verified"]
    run = Run(result["dag_id"], result["run_id"])
    tasks = central.client.call("GET", f"{run.path}/taskInstances")["task_instances"]
    queues = {task["task_id"].rpartition(".")[2]: task["queue"] for task in tasks}
    assert queues == {"plan": "default", "synthesize": "cpu", "prove": "gpu", "assemble": "default"}
    assert set(runs.tries(central.client, run).values()) == {1}
    assert not any(key.endswith(("witness", ".trace")) for key in s3.keys(bucket))

    login = {"username": "admin", "password": central.password}
    http = httpx.Client(base_url=central.url, trust_env=False, timeout=60)
    token = http.post("/auth/token", json=login).json()["access_token"]
    http.headers["Authorization"] = f"Bearer {token}"
    assert "<h1" in http.get("/cuzk-manual/CHANGELOG.md").text
    page = http.get("/cuzk/").text
    assert (page.count("<h2>Host "), "cpu0" in page, "cpu1" in page) == (2, True, True)
    assert "<polyline" in http.get("/cuzk/run", params=vars(run)).text
    stored = http.get("/cuzk/proof", params=vars(run) | {"job": result["job_id"]})
    assert stored.content == (tmp_path / "proof").read_bytes()
    assert len(laptop.json("hosts")["hosts"]) == 2


def test_the_gateway_fetches_proofs_and_shares_its_own(central, workers, laptop):
    material.parameters("winning-post")
    window, winning = material.job("window-post", variant=91), material.job("winning-post")
    with curio.serving(laptop) as gateway:
        for job in window, winning:
            outcome = gateway.client.prove(job)
            assert curio.proves(outcome, job)
        dag_id, name = "cuzk_winning_post", outcome["job_id"]
        (record,) = until(lambda: runs.runs_of(central.client, dag_id, name), interval=1)
        sha256 = await_result(central.client, record)["proof_sha256"]
    assert sha256 == hashlib.sha256(outcome["proof"]).hexdigest()


def test_a_window_post_outlasts_the_bucket(central, workers, laptop, s3, tmp_path):
    job = material.job("window-post", variant=92)
    (tmp_path / "job").write_text(job.encode())
    name = job_id_of(tmp_path / "job", tmp_path)
    with curio.serving(laptop) as gateway, ThreadPoolExecutor() as pool:
        with workers[0].stalled(name, 1), workers[1].stalled(name, 1):
            outcome = pool.submit(gateway.client.prove, job)
            until(lambda: any(worker.proving() for worker in workers), interval=0.5)
            with s3.frozen():
                assert curio.proves(outcome.result(120), job)
        (run,) = runs.runs_of(central.client, "cuzk_window_post", name)
        assert central.client.wait(run) == "success"


def test_a_drained_host_leaves_proving_to_the_other(central, workers, laptop, tmp_path):
    drained = workers[0]
    drained.cuzk("devices", "drain", "cpu0")
    until(lambda: "Warm shutdown" in drained.log, interval=1)
    source = material.job_file(tmp_path, "window-post", sectors=5, variant=2)
    assert laptop.json("submit", source, "--wait")["device"] == "cpu1"
    drained.cuzk("devices", "restore", "cpu0")
    until(lambda: drained.log.count(" ready.") == 4, interval=1)


def test_a_run_outlasts_a_host_that_dies_in_mid_proof(central, workers, laptop, tmp_path):
    source = material.job_file(tmp_path, "window-post", sectors=19, variant=1)
    doomed = workers[0]
    with doomed.stalled(job_id_of(source, tmp_path), 10):
        started = laptop.json("submit", source)
        (lost,) = until(doomed.proving, interval=0.5)
        doomed.lose_power()
    run = Run(started["dag_id"], started["run_id"])
    assert await_result(central.client, run)["device"] == "cpu1"
    assert runs.tries(central.client, run)[f"proof.partition.prove[{lost[-1]}]"] == 2
    laptop("submit", source, "--out", "proof")
    assert laptop.json("verify", source, "proof")["verified"]
    until(lambda: central.client.call("GET", "pools/cuzk_gpu")["slots"] == 1, 300, 2)
