"""The gateways that run in one `home`, as they do while one takes over from another."""

import fcntl
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from airflow_provider_cuzk.utils.files import atomic_writer

_STOPPING = "stopping"


class Peers:
    """Each holds a lock on a file that lists its addresses. The lock dies with it."""

    def __init__(self, directory: Path) -> None:
        self._directory, self.own_id = directory / "running", secrets.token_hex(6)
        self._path = self._directory / self.own_id

    @contextmanager
    def present(self) -> Iterator[None]:
        self._directory.mkdir(parents=True, exist_ok=True)
        with atomic_writer(self._path, durable=False) as file:
            # Before it has its name, or another gateway might take it for a dead one's.
            fcntl.flock(file, fcntl.LOCK_EX)
            held = os.fdopen(os.dup(file.fileno()), "wb", buffering=0)
        with held:
            self._file = held
            try:
                yield
            finally:
                self._path.unlink(missing_ok=True)

    def announce(self, addresses: Iterable[object]) -> None:
        self._file.write("\0".join(map(str, addresses)).encode(errors="surrogateescape"))

    def announce_stop(self) -> None:
        self.announce(["", _STOPPING])

    def alive(self) -> dict[str, list[str]]:
        """The addresses of each by its id, this one included."""
        found = {}
        for path in self._directory.glob("[!.]*"):
            with suppress(FileNotFoundError), path.open(errors="surrogateescape") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    path.unlink()
                except BlockingIOError:
                    found[path.name] = file.read().split("\0")
        return found

    def listens_on(self, address: object) -> bool:
        return any(str(address) in addresses for addresses in self.alive().values())

    def has_successor(self, address: object) -> bool:
        """Whether another gateway listens there, and has not been told to stop."""
        others = (each for name, each in self.alive().items() if name != self.own_id)
        return any(str(address) in each and _STOPPING not in each for each in others)
