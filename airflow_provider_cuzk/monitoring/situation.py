"""All that is known of the work at one moment."""

from dataclasses import dataclass
from functools import cached_property, partial

from airflow_provider_cuzk.engine import host_registry
from airflow_provider_cuzk.engine.host_registry import HostStatus
from airflow_provider_cuzk.errors import CuzkError, explain
from airflow_provider_cuzk.monitoring import queue as queues
from airflow_provider_cuzk.monitoring.entries import JobEntry
from airflow_provider_cuzk.monitoring.forecast import Forecast
from airflow_provider_cuzk.monitoring.hosts import forget_visitors, freshen
from airflow_provider_cuzk.monitoring.queue import AIRFLOW, Queue
from airflow_provider_cuzk.monitoring.risks import PostRisk, post_risks
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.storage.directory import Store


@dataclass
class Situation:
    """The queue and the hosts. If the store does not answer, `outage` says why."""

    settings: Settings
    queue: Queue
    has_scheduler: bool
    hosts: list[HostStatus]
    live_hosts: set[str]
    """The ids of the hosts that were read just now, and not from their last report."""
    outage: CuzkError | None = None

    @classmethod
    def gather(
        cls, settings: Settings, store: Store, airflow: Queue | None, *, has_scheduler: bool
    ) -> "Situation":
        """Adds what the store knows to Airflow's queue or, without that, to its last copy."""
        try:
            hosts, others = host_registry.hosts(store), queues.published(store)
        except (CuzkError, OSError) as error:
            return cls(settings, airflow or Queue(), has_scheduler, [], set(), explain(error))
        copy = others.pop(AIRFLOW, Queue())
        is_proved = partial(queues.is_proved_since, store)
        queue = queues.merged(airflow or copy, others.values(), is_proved, is_current=bool(airflow))
        live = {host.id for host in hosts if freshen(host)}
        forget_visitors(hosts)
        return cls(settings, queue, has_scheduler, hosts, live)

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast(self.queue, self.hosts)

    def post_risks(self) -> list[PostRisk]:
        return post_risks(
            self.queue,
            self.forecast,
            self.settings,
            has_scheduler=self.has_scheduler,
            has_hosts=bool(self.hosts),
        )

    def next_post(self) -> JobEntry | None:
        """The open PoSt that is due first."""
        posts = (job for job in self.queue.open() if job.is_post)
        return min(posts, key=lambda job: job.due(self.settings) or job.since, default=None)
