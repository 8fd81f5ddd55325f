"""A host's Celery workers, one for each queue so that each takes no more than the host can do."""

import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from airflow_provider_cuzk.client import AirflowClient
from airflow_provider_cuzk.demo import families
from airflow_provider_cuzk.errors import ConfigurationError, CuzkError, explain
from airflow_provider_cuzk.launch.host import Host
from airflow_provider_cuzk.launch.tidying import tidy
from airflow_provider_cuzk.pools import Pool
from airflow_provider_cuzk.resources.status import SILENT_SECONDS
from airflow_provider_cuzk.runner.partition import Log
from airflow_provider_cuzk.storage import census

_REPORT_SECONDS = SILENT_SECONDS / 6
_AGAIN_SECONDS = 5
_TIDY_SECONDS = 3600


def serve(host: Host, queues: dict[str, int], log: Log, *, serve_logs: bool) -> None:
    """Until Ctrl-C or SIGTERM, after which running tasks finish. A second one stops them."""
    _require_celery()
    log(f"The budget is {host.budget}")  # Which also refuses an image or mounts that do not suit.
    host.settings.home.mkdir(parents=True, exist_ok=True)
    host.worker_mark.touch()
    chores, workers = _Chores(host, log), dict[str, subprocess.Popen[bytes]]()
    with tempfile.TemporaryDirectory(prefix="cuzk-worker-") as directory:
        try:
            for queue, tasks in queues.items():
                log(f"Taking {tasks} task(s) at once from the queue {queue}")
                workers[queue] = _start(queue, tasks, Path(directory), serve_logs and not workers)
            chores.start()
            with suppress(KeyboardInterrupt):
                while not (ended := [q for q, each in workers.items() if each.poll() is not None]):
                    time.sleep(0.5)
                raise CuzkError(f"the worker for the queue {ended[0]} stopped", "Its log is above.")
        finally:
            log("Stopping, once the running tasks have finished")
            _stop(list(workers.values()))
            chores.stop()


def _require_celery() -> None:
    try:
        metadata.version("apache-airflow-providers-celery")
    except metadata.PackageNotFoundError:
        raise ConfigurationError(
            "a worker needs Celery", "Run: pip install 'airflow-provider-cuzk[celery]'"
        ) from None


def _start(queue: str, tasks: int, directory: Path, serve_logs: bool) -> subprocess.Popen[bytes]:
    name = f"{queue}-{secrets.token_hex(3)}"
    command = [sys.executable, "-m", "airflow", "celery", "worker", f"--queues={queue}"]
    command += [f"--concurrency={tasks}", f"--celery-hostname={name}@%h"]
    command += [f"--pid={directory / name}", "--without-mingle", "--without-gossip"]
    command += [] if serve_logs else ["--skip-serve-logs"]
    # A session of its own, or Ctrl-C would reach the tasks.
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)


def _stop(workers: list[subprocess.Popen[bytes]]) -> None:
    try:
        for worker in workers:
            worker.send_signal(signal.SIGTERM)
        for worker in workers:
            worker.wait()
    except KeyboardInterrupt:
        families.stop(each.pid for each in workers if each.poll() is None)


class _Chores:
    """What no DAG can do, because a task runs on one host and these concern each."""

    def __init__(self, host: Host, log: Log) -> None:
        self._host, self._log = host, log
        self._client = AirflowClient(host.settings)
        self._synced: list[Pool] = []
        self._stopping = threading.Event()

    def start(self) -> None:
        for chore in (self._report, _REPORT_SECONDS), (self._tidy, _TIDY_SECONDS):
            threading.Thread(target=self._repeat, args=chore, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        last_problem, failures = "", 0
        while not self._stopping.is_set():
            try:
                chore()
                last_problem, failures = "", 0
            except Exception as error:
                if (problem := str(explain(error))) != last_problem:
                    self._log(f"Warning: {problem}")
                last_problem, failures = problem, failures + 1
            self._stopping.wait(min(seconds, _AGAIN_SECONDS * failures) or seconds)

    def _report(self) -> None:
        """Pools are set only when the hosts change, so sizes that were set by hand last."""
        self._host.write_status(self._host.store.push)
        if (pools := census.cluster_pools(census.hosts(self._host.store))) != self._synced:
            self._client.sync_pools(pools)
            self._synced = pools
            self._log("Pools: " + ", ".join(f"{pool.name} {pool.slots}" for pool in pools))

    def _tidy(self) -> None:
        tidy(self._host, self._log)
