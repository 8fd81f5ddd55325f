"""The periodic tasks of every host. No DAG can do them, because a task runs on only one."""

import logging
import math
import os
import time

from airflow_provider_cuzk.dag_runs.rest import AirflowClient
from airflow_provider_cuzk.deploy.history import PRUNE_SECONDS, prune_history
from airflow_provider_cuzk.engine import host_registry
from airflow_provider_cuzk.engine.host import Host
from airflow_provider_cuzk.engine.host_registry import SILENT_SECONDS, read_host_id
from airflow_provider_cuzk.engine.tidy import tidy_host
from airflow_provider_cuzk.scheduling.pools import Pool
from airflow_provider_cuzk.scheduling.queues import Queues
from airflow_provider_cuzk.utils.periodic import PeriodicTasks

log = logging.getLogger(__name__)

_REPORT_SECONDS = SILENT_SECONDS / 6
_TIDY_SECONDS = 3600


class HostUpkeep:
    """Reports this host to the store, resizes the pools and tidies, in the background."""

    def __init__(self, host: Host, queues: Queues) -> None:
        self._host, self._queues = host, queues
        self._client, self._tasks = AirflowClient(host.settings), PeriodicTasks()
        self._synced: list[Pool] = []
        self._cut_off_at = -math.inf
        self.leaves_proving_to_others = False
        """Whether, at the last report, this host's devices were out of use and another's not."""

    def start(self, *, prunes: bool) -> None:
        self._tasks.every(_REPORT_SECONDS, self._report)
        self._tasks.every(_TIDY_SECONDS, lambda: tidy_host(self._host))
        if prunes:
            settings = self._host.settings
            self._tasks.every(
                PRUNE_SECONDS, lambda: prune_history(self._client, settings, os.environ)
            )

    def stop(self) -> None:
        self._tasks.stop()

    def _report(self) -> None:
        host = self._host
        try:
            host.write_status(host.store.push)
            statuses = host_registry.hosts(host.store)
        except Exception:
            self._cut_off_at = time.monotonic()
            raise
        own = (each for each in statuses if each.id == read_host_id(host.settings.home))
        self.leaves_proving_to_others = host.settings.proves and any(
            host_registry.leaves_proving_to_others(s, statuses) for s in own
        )
        provers = sum(each.can_prove for each in host_registry.active_hosts(statuses))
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
        """Resizes the pools, but only when the hosts change, so that sizes set by hand last."""
        if pools != self._synced:
            self._client.sync_pools(pools)
            self._synced = pools
            log.info("Pools: %s", ", ".join(f"{pool.name} {pool.slots}" for pool in pools))
