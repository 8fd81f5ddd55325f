"""What every protocol's process stands on. Any number of them may share one `home`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from airflow_provider_cuzk.engine.host import Host
from airflow_provider_cuzk.gateway.dispatcher import Dispatcher
from airflow_provider_cuzk.gateway.peers import Peers
from airflow_provider_cuzk.gateway.reconciler import Reconciler
from airflow_provider_cuzk.settings import Settings


class Gateway:
    """A protocol gives its jobs to `dispatcher.take`, and waits for the orders that it gets."""

    def __init__(self, settings: Settings, queue_limit: int) -> None:
        directory = settings.home / "gateway"
        self.host, self.peers = Host(settings), Peers(directory)
        self.dispatcher = Dispatcher(settings, directory, self.peers, queue_limit)
        self._reconciler = Reconciler(self.dispatcher)

    @contextmanager
    def present(self) -> Iterator["Gateway"]:
        """Keeps the others off its orders. After the block they may adopt what is open."""
        with self.peers.present():
            self.host.announce()
            try:
                yield self
            finally:
                self._reconciler.stop()
                self.dispatcher.stop()

    def start(self, addresses: Iterable[object] = ()) -> None:
        """Begins the work. Call it once callers can reach this process, so that it is of use."""
        self.peers.announce(addresses)
        self.dispatcher.refresh()
        self.dispatcher.adopt_orphans()
        self._reconciler.start()
