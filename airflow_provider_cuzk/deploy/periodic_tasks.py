"""What no DAG can do, because a task runs on one host and these concern each."""

import math
import os
import threading
import time
from collections.abc import Callable

from airflow_provider_cuzk.dag_runs.rest import AirflowClient
from airflow_provider_cuzk.deploy.history import prune_history
from airflow_provider_cuzk.engine import host_registry
from airflow_provider_cuzk.engine.host import Host
from airflow_provider_cuzk.engine.host_registry import SILENT_SECONDS, read_host_id
from airflow_provider_cuzk.engine.tidy import tidy_host
from airflow_provider_cuzk.errors import explain
from airflow_provider_cuzk.scheduling.pools import Pool
from airflow_provider_cuzk.scheduling.queues import Queues
from airflow_provider_cuzk.utils.logs import Log

_REPORT_SECONDS = SILENT_SECONDS / 6
_AGAIN_SECONDS = 5
_TIDY_SECONDS = 3600


class PeriodicTasks:
    def __init__(self, host: Host, queues: Queues, log: Log) -> None:
        self._host, self._queues, self._log = host, queues, log
        self._client = AirflowClient(host.settings)
        self._synced: list[Pool] = []
        self._cut_off_at = -math.inf
        self._stopping = threading.Event()
        self.stands_back = False
        """As of the last report: this host's devices are out of use, and another's are not."""

    def start(self, *, prunes: bool) -> None:
        tasks = [(self._report, _REPORT_SECONDS), (self._tidy, _TIDY_SECONDS)]
        for task in tasks + [(self._prune, _TIDY_SECONDS)] * prunes:
            threading.Thread(target=self._repeat, args=task, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _repeat(self, task: Callable[[], None], seconds: float) -> None:
        last_problem, failures = "", 0
        while not self._stopping.is_set():
            try:
                task()
                last_problem, failures = "", 0
            except Exception as error:
                if (problem := str(explain(error))) != last_problem:
                    self._log(f"Warning: {problem}")
                last_problem, failures = problem, failures + 1
            self._stopping.wait(min(seconds, _AGAIN_SECONDS * failures) or seconds)

    def _report(self) -> None:
        host = self._host
        try:
            host.write_status(host.store.push)
            statuses = host_registry.hosts(host.store)
        except Exception:
            self._cut_off_at = time.monotonic()
            raise
        own = (each for each in statuses if each.id == read_host_id(host.settings.home))
        self.stands_back = host.settings.proves and any(
            host_registry.stands_back(s, statuses) for s in own
        )
        provers = sum(each.can_prove for each in host_registry.at_work(statuses))
        if provers > 1 and not self._queues.has_one_for_proving:
            host.warn(
                "Several hosts prove, and one may take proofs that another has room for. "
                "Set [cuzk] prove_queue and post_queue."
            )
        # After an outage of the store, the others only look gone until they have reported again.
        is_early = time.monotonic() - self._cut_off_at < 2 * _REPORT_SECONDS
        if not (is_early and any(each.has_gone for each in statuses)):
            self._resize(host_registry.cluster_pools(statuses))

    def _resize(self, pools: list[Pool]) -> None:
        """Only when the hosts change, so that sizes that were set by hand last."""
        if pools != self._synced:
            self._client.sync_pools(pools)
            self._synced = pools
            self._log("Pools: " + ", ".join(f"{pool.name} {pool.slots}" for pool in pools))

    def _tidy(self) -> None:
        tidy_host(self._host, self._log)

    def _prune(self) -> None:
        prune_history(self._client, self._host.settings, os.environ)
