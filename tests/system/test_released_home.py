"""What release 0.1.0 stored opens whole. `support/make_home_fixture.py` wrote the archive."""

import socket
import tarfile

import pytest

from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.inbox.receipts import Receipts
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from airflow_provider_cuzk.jobs.records import Result
from airflow_provider_cuzk.storage.keys import current_proof
from tests.support import curio, material
from tests.support.make_home_fixture import ROOT, SEED

FROM_THE_INBOX, ANSWERED = "dfef50e5cbae295412bb9e202775791c", "74ec637d2160a8d48bbb3e8db5333414"
HALF_DONE, WAITING = "f8916e3cfb82ee4a7209f8bd24d46751", "2f479291f3fdbf8638571d259c9be8e1"


@pytest.fixture
def parameters(tmp_path, options):
    """Unpacks the archive, and makes the `.params` that go with its `.vk`."""
    with tarfile.open(material.ROOT / "tests" / "fixtures" / "home-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for order in (tmp_path / "home" / "gateway").glob("*.json"):  # They hold absolute paths.
        order.write_text(order.read_text().replace(str(ROOT), str(tmp_path)))
    made = material.seeded_parameters(tmp_path / "made", "window-post", SEED)
    assert made.vk_path.read_bytes() == (tmp_path / "parameters" / made.vk_path.name).read_bytes()
    options.update(parameter_cache=made.directory, gpus="cpu0, cpu1")
    return made.directory


def test_a_home_of_the_first_release_opens_whole(parameters, engine, cuzk, options, tmp_path):
    store, settings = engine().store, engine().settings

    def is_accepted(name, proof):
        return stock.verify(read_job(store.job(name).job).statement, proof, parameters)

    for name in FROM_THE_INBOX, ANSWERED:
        files = store.job(name)
        assert is_accepted(name, current_proof(store, name, settings))
        assert Result.model_validate_json(files.result.read_bytes()).reports == files.read_reports()
    statuses = {each["name"]: each["status"] for each in cuzk.json("devices")["devices"]}
    assert statuses["cpu1"] == "drained" != statuses["cpu0"]

    (receipt,) = Receipts(store, store.root / "inbox")
    assert (receipt.name, receipt.state) == ("deadline-7.json", "proved")
    assert receipt.run.run_id == "inbox__deadline-7-json__b62706262ddd9342-1"
    assert engine().plan_input(tmp_path / "inbox" / receipt.name, {}).job_id == FROM_THE_INBOX

    half = store.job(HALF_DONE)
    kept = half.partition(0).proof.read_bytes()
    assert engine().synthesize(HALF_DONE, 1).reused
    result = engine().finish(half.read_plan())
    assert (result.device, half.read_proof()[:192]) == ("cpu0, cpu1", kept)
    assert is_accepted(HALF_DONE, half.read_proof())

    with socket.socket() as no_airflow:
        no_airflow.bind(("127.0.0.1", 0))
        options["api_url"] = f"http://127.0.0.1:{no_airflow.getsockname()[1]}"
        with curio.serving(cuzk) as gateway:
            for request_id, name in ("done", ANSWERED), ("waiting", WAITING):
                answer = gateway.client("AwaitProof", job_id=request_id)
                assert answer["job_id"] == name
                assert is_accepted(name, answer["proof"])
