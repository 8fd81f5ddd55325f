"""The host's ledger of reservations, shared between processes through a directory.

`ledger.json` holds the state. Each entry also has a hold file, which its task and its runner
keep under a shared `flock`. The kernel drops a lock when its process dies, so an entry whose
file can be locked exclusively has nobody left, and whoever notices removes it. The hold file
also has a copy of the entry, from which a damaged `ledger.json` is rebuilt.
"""

import fcntl
import os
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.resources import admission, page_cache
from airflow_provider_cuzk.resources.ledger_state import CachedFile, Entry, State
from airflow_provider_cuzk.utils.files import fingerprint

_GLANCE_SECONDS = 0.02
_REVIEW_SECONDS = 0.5
"""How often a waiter looks for dead holders, and for files that have become idle enough."""

_READABLE = 0o644
"""Whatever the umask: root's containers read these files under another uid."""

Model = TypeVar("Model", bound=BaseModel)


class Ledger:
    def __init__(
        self,
        directory: Path,
        out_of_use: Callable[[], dict[str, str]] = dict,
        available_bytes: Callable[[], int | None] = lambda: None,
    ) -> None:
        self.directory = directory
        self._path = directory / "ledger.json"
        self._out_of_use, self._available_bytes = out_of_use, available_bytes

    def hold_path(self, entry_id: str) -> Path:
        return self.directory / f"{entry_id}.hold"

    def peek(self) -> State | None:
        """The state as last written, or None if it is damaged. Needs no write access."""
        return _read(self._path, State)

    def version(self) -> str:
        try:
            return fingerprint(self._path)
        except FileNotFoundError:
            return ""

    def review(self) -> State:
        """Removes the dead, grants what can start, and returns the outcome."""
        with self._editing() as state:
            pass
        return state

    @contextmanager
    def reserve(self, request: Entry, on_wait: Callable[[str], None]) -> Iterator[Entry]:
        """Waits for the grant, calling `on_wait` often with the reason. It may raise to give up."""
        try:
            with ExitStack() as held:
                with self._editing() as state:
                    request = request.model_copy(update={"queued_at": time.time()})
                    file = held.enter_context(self.hold_path(request.id).open("xb"))
                    fcntl.flock(file, fcntl.LOCK_SH)
                    os.fchmod(file.fileno(), _READABLE)
                    state.entries[request.id] = request
                yield self._await_grant(request, state, on_wait)
        finally:
            with suppress(OSError, CuzkError):  # Whoever comes next will see that we are gone.
                self.review()

    def evict(self, paths: list[str]) -> list[str]:
        """Returns those that it did not evict, because they are in use."""
        with self._editing() as state:
            busy = state.files_in_use
            for path in set(paths) - busy:
                state.cached.pop(path, None)
        for path in set(paths) - busy:
            page_cache.drop(Path(path))
        return [path for path in paths if path in busy]

    def _await_grant(self, request: Entry, state: State, on_wait: Callable[[str], None]) -> Entry:
        seen, reviewed = "", time.monotonic()
        while (entry := state.entries[request.id]).granted_at is None:
            on_wait(entry.waits_for)
            time.sleep(_GLANCE_SECONDS)
            if (version := self.version()) != seen:
                seen, latest = version, self.peek()
                state = latest if latest and request.id in latest.entries else state
            if time.monotonic() - reviewed > _REVIEW_SECONDS:
                with self._editing() as state:
                    state.entries.setdefault(request.id, request.model_copy())
                reviewed = time.monotonic()
        return entry

    @contextmanager
    def _editing(self) -> Iterator[State]:
        if not self.directory.is_dir():
            self.directory.mkdir(parents=True, exist_ok=True)
            self.directory.chmod(0o755)
        with (self.directory / "ledger.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            stored, now = self.peek(), time.time()
            state = stored.model_copy(deep=True) if stored else self._rebuilt(now)
            self._remove_the_dead(state, now)
            yield state
            state.backlog = [path for path in state.backlog if Path(path).exists()]
            evicted = admission.admit(state, now, self._out_of_use(), self._available_bytes())
            if state != stored:
                self._write(state, stored.entries if stored else {})
        for path in evicted:
            page_cache.drop(Path(path))

    def _write(self, state: State, before: dict[str, Entry]) -> None:
        for entry in state.entries.values():
            if entry.id not in before or before[entry.id].granted_at != entry.granted_at:
                # In place, because the locks are on this very file.
                with self.hold_path(entry.id).open("r+b") as file:
                    file.write(_encode(entry))
                    file.truncate()
        # No fsync: after a power cut no holder is left, and a torn file fails its checksum.
        temporary = self._path.with_suffix(".new")
        temporary.write_bytes(_encode(state))
        temporary.chmod(_READABLE)
        temporary.replace(self._path)

    def _remove_the_dead(self, state: State, now: float) -> None:
        alive = {path.stem for path in self.directory.glob("*.hold") if not _remove_if_free(path)}
        for entry_id in state.entries.keys() - alive:
            admission.release(state, entry_id, now)

    def _rebuilt(self, now: float) -> State:
        copies = (_read(path, Entry) for path in self.directory.glob("*.hold"))
        state = State(entries={entry.id: entry for entry in copies if entry})
        for entry in state.granted:
            for path, size in entry.resident.items():
                state.cached[path] = CachedFile(bytes=size, last_used=now, priority=entry.priority)
        return state


@contextmanager
def holding(hold_path: Path) -> Iterator[None]:
    """A runner's side of a reservation: it then lasts until the block ends, task or no task."""
    with ExitStack() as held:
        try:
            file = held.enter_context(hold_path.open("rb"))
            fcntl.flock(file, fcntl.LOCK_SH)
            lapsed = os.fstat(file.fileno()).st_nlink == 0
        except FileNotFoundError:
            lapsed = True
        if lapsed:
            raise CuzkError("the task that reserved memory for this work ended before it began")
        yield


def _remove_if_free(hold_path: Path) -> bool:
    with suppress(FileNotFoundError), hold_path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        hold_path.unlink()
    return True


def _encode(model: BaseModel) -> bytes:
    body = model.model_dump_json().encode()
    return b'{"crc32": "%08x", "content": %b}' % (zlib.crc32(body), body)


def _read(path: Path, model: type[Model]) -> Model | None:
    with suppress(FileNotFoundError, ValidationError):
        head, _, body = path.read_bytes()[:-1].partition(b', "content": ')
        if head == b'{"crc32": "%08x"' % zlib.crc32(body):
            return model.model_validate_json(body)
    return None
