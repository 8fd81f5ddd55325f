"""What is particular to SQLite, which the demo and `standalone` use."""

import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from airflow_provider_cuzk.dag_runs.rest import AirflowClient
from tests.support import cluster, material, runs
from tests.support.meddling import assert_proved_if_green, meddle_with_runs

pytestmark = pytest.mark.xdist_group("sqlite")


@pytest.fixture(scope="module")
def on_sqlite(image, tmp_path_factory):
    with cluster.running(tmp_path_factory.mktemp("sqlite"), image, on_sqlite=True) as airflow:
        yield airflow


def test_writes_that_come_together_do_not_lock_the_api_server(on_sqlite):
    def write(name):
        client = AirflowClient(on_sqlite.settings)
        for _ in range(5):
            client.call("POST", "variables", json={"key": name, "value": name})
            stored = client.call("GET", f"variables/{name}")["value"]
            client.call("DELETE", f"variables/{name}")
        return stored

    names = [f"writer-{number}" for number in range(8)]
    with ThreadPoolExecutor(len(names)) as pool:
        assert list(pool.map(write, names)) == names


def test_a_client_that_stalls_in_a_write_holds_up_no_other(on_sqlite):
    with socket.create_connection(("127.0.0.1", urlsplit(on_sqlite.url).port)) as stalled:
        stalled.sendall(b"POST /api/v2/variables HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")
        for name in "first", "second":
            reply = on_sqlite.client.call("POST", "variables", json={"key": name, "value": "1"})
            assert reply["key"] == name


@pytest.mark.parametrize("count", [8, pytest.param(48, marks=pytest.mark.slow)])
def test_marking_a_run_failed_never_races_with_the_scheduler(on_sqlite, tmp_path, count):
    """SQLite locks no row, so the scheduler may be in the middle of judging the run."""
    client, rng = on_sqlite.client, random.Random(count)
    source, started = material.job_file(tmp_path, "window-post", variant=60), []
    for _ in range(count):
        started.append(client.trigger("cuzk_window_post", {"input": str(source)}))
        time.sleep(rng.uniform(0, 1.5))
        runs.mark_run_failed(client, started[-1])
    for run in started:
        client.wait(run)
        assert_proved_if_green(client, run, source)


@pytest.mark.slow
def test_marking_failed_clearing_and_retrying_in_any_order(on_sqlite, tmp_path):
    meddle_with_runs(on_sqlite, tmp_path, ["cuzk_window_post", "cleaning_up"], seed=4, rounds=12)
