"""A client with Curio's own attempts and pauses loses no proof, whatever happens behind us."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from airflow_provider_cuzk.deploy.standalone import free_port
from airflow_provider_cuzk.filecoin.kinds import Kind
from tests.support import cluster, curio, material
from tests.support.command import Command
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

# The pause before each further attempt. Only PoRep has any.
PAUSES = {
    Kind.POREP: [min(2 << attempt, 120) for attempt in range(9)],
    Kind.SNAP_DEALS: [0] * 2,
    Kind.WINDOW_POST: [0] * 4,
    Kind.WINNING_POST: [],
}


def failures_before_the_proof(client, job):
    """Curio takes every error, and every status but COMPLETED, for a failed attempt."""
    failures = []
    for pause in 0, *PAUSES[job.statement.kind]:
        time.sleep(pause)
        try:
            outcome = client.prove(job)
        except grpc.RpcError as error:
            failures.append(error.code().name)
            continue
        if outcome["status"] == curio.COMPLETED:
            assert curio.proves(outcome, job)
            return failures
        failures.append(outcome["error_message"])
    pytest.fail(f"a {job.statement.kind} is lost: {failures}")


def test_no_attempt_fails_across_paused_dags_a_dead_airflow_and_an_upgrade(image, tmp_path):
    for kind in Kind:
        material.parameters(kind)
    flags = "--listen", f"127.0.0.1:{free_port()}"
    with cluster.running(tmp_path, image) as airflow, ThreadPoolExecutor(8) as pool:
        cuzk = Command({}, tmp_path, {"AIRFLOW_HOME": str(airflow.directory)})

        def send(client, variant):
            jobs = {kind: material.job(kind, variant=variant) for kind in Kind}
            return {k: pool.submit(failures_before_the_proof, client, j) for k, j in jobs.items()}

        def open_jobs(client):
            return sum(q["pending"] + q["in_progress"] for q in client("GetStatus")["queues"])

        with curio.serving(cuzk, *flags) as old:
            for kind in Kind:
                cluster.set_paused(airflow, kind.dag_id, True)
            while_paused = send(old.client, 81)
            assert [while_paused[kind].result() for kind in Kind if kind.is_post] == [[], []]
            until(lambda: open_jobs(old.client) == 2)

            with curio.serving(cuzk, *flags):
                old.process.terminate()
                assert any("Stopping once" in line for line in old.process.stderr)
                for name in "scheduler", "api-server":
                    cluster.kill_tree(airflow.component(name))
                while_dead = send(old.client, 82)
                calls = *while_paused.values(), *while_dead.values()
                assert [call.result() for call in calls] == [[]] * 8
                assert old.process.wait(120) == 0
