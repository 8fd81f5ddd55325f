"""The store as a bucket. Runners' containers have no network, so their tasks copy for them.

Each object carries the time at which its file was written, and the newer one wins either way.
Where the hosts' clocks differ, the older of two proofs may be kept. Both have been verified.
"""

import copy
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from airflow_provider_cuzk.errors import BadInputError, CuzkError, PermanentError, StoreOutageError
from airflow_provider_cuzk.jobs.files import PLAN_AGAIN, JobFiles, status_directory
from airflow_provider_cuzk.jobs.inputs.reading import MAX_INPUT_BYTES
from airflow_provider_cuzk.settings import is_bucket_url
from airflow_provider_cuzk.storage.directory import ID_GLOB, Store, Stored
from airflow_provider_cuzk.storage.s3 import Access, Listed, Server
from airflow_provider_cuzk.utils.files import atomic_writer, require_room
from airflow_provider_cuzk.utils.units import format_size

_AT_ONCE = 8
_QUIET_SECONDS = 60
"""How long `try_push` sends nothing after a failure, so that work does not wait for each note."""

_INTERMEDIATES = ("/witness", "/vanilla", ".trace")

Wait = Callable[[StoreOutageError, float], None]
"""Is told of an outage and its seconds so far. It returns for another try, or raises."""


class BucketStore(Store):
    """A store in an S3 bucket, with this host's working copy under `root`."""

    is_working_copy = True

    def __init__(
        self,
        root: Path,
        url: str,
        access: Callable[[], Access],
        *,
        fail_fast: bool = False,
        wait: Wait | None = None,
    ) -> None:
        super().__init__(root)
        self._bucket, prefix = _split(url)
        self._prefix = prefix and f"{prefix}/"
        self._fail_fast = Server(access, fail_fast=True)
        self._server = self._fail_fast if fail_fast else Server(access)
        self._wait, self._quiet_until = wait, 0.0

    def planned(self, reference: str) -> JobFiles:
        files = self.job(reference)
        self.pull(files.plan)
        if not files.plan.exists():
            raise PermanentError(f"there is no {self.uri(files.plan)}", PLAN_AGAIN)
        return files

    def uri(self, path: Path) -> str:
        return f"s3://{self._bucket}/{self._key(path)}"

    def location(self, path: Path) -> str:
        return self.uri(path)

    def describe(self, path: Path) -> Stored | None:
        with self._server.get(self._bucket, self._key(path)) as found:
            return Stored(found.bytes, found.written_ns) if found else None

    def clock(self, path: Path) -> float:
        return self._server.list(self._bucket, self._key(path))[0].uploaded_at

    def ages(self, directory: Path) -> dict[str, float]:
        return {each.key.rpartition("/")[2]: each.age_seconds for each in self._list(directory)}

    def holders(self, directory: Path, *names: str, like: str = ID_GLOB) -> dict[str, float]:
        times, listed, start = {}, self._list(directory), len(self._key(directory)) + 1
        for name in reversed(names):
            for each in listed:
                holder, _, rest = each.key[start:].partition("/")
                if rest == name and fnmatchcase(holder, like):
                    times[holder] = each.uploaded_at
        return times

    def pull(self, *paths: Path) -> None:
        self._persist(_for_each, self._pull, paths)

    def pull_all(self, directory: Path, *endings: str) -> None:
        names = (each.key.removeprefix(self._prefix) for each in self._list(directory))
        # A key may be any text, and must not lead out of the working copy.
        ours = (name for name in names if re.fullmatch(r"([\w-]+/)+\.?[\w-][\w.-]*", name))
        self.pull(*(self.root / name for name in ours if name.endswith(endings)))

    def push(self, *paths: Path) -> None:
        self._persist(_for_each, self._push, paths)

    def hand_over(self, path: Path) -> None:
        self.push(path)
        path.unlink(missing_ok=True)

    def try_push(self, path: Path) -> None:
        if time.monotonic() < self._quiet_until:
            return
        try:
            if path.exists():
                self._fail_fast.put(
                    self._bucket, self._key(path), path.read_bytes(), time.time_ns()
                )
            else:
                self._fail_fast.delete(self._bucket, self._key(path))
        except (CuzkError, OSError):
            self._quiet_until = time.monotonic() + _QUIET_SECONDS

    def remove(self, path: Path) -> None:
        super().remove(path)
        self._server.delete(self._bucket, self._key(path))

    def note_activity(self, job: JobFiles) -> None:
        """Marks the job as active in the bucket too.

        The markers lie apart from the jobs, so that finding the idle ones takes no listing of all.
        """
        super().note_activity(job)
        marker = self._key(self.root / "active" / job.id)
        self._persist(self._server.put, self._bucket, marker, b"", 0)

    def expire(self, seconds: float) -> list[int]:
        def old(directory: Path) -> list[Listed]:
            return [each for each in self._list(directory) if each.age_seconds > seconds]

        needless = old(status_directory(self.root))
        for marker in old(self.root / "active"):
            with suppress(BadInputError):
                stored = self._list(self.job(marker.key).directory)
                needless += [*(e for e in stored if e.key.endswith(_INTERMEDIATES)), marker]
        for each in needless:
            self._server.delete(self._bucket, each.key)
        return [each.bytes for each in needless if each.bytes]

    @contextmanager
    def view(self) -> Iterator[Store]:
        with tempfile.TemporaryDirectory(prefix="cuzk-view-") as directory:
            fresh = copy.copy(self)
            fresh.root = Path(directory)
            yield fresh

    @contextmanager
    def input(self, location: str | Path) -> Iterator[str | Path]:
        url = str(location)
        if not is_bucket_url(url):
            yield location
            return
        (bucket, key), inputs = _split(url), self.root / "inputs"
        if not (bucket and key):
            raise BadInputError(f"{url} names no object", "Write it as s3://BUCKET/KEY.")
        inputs.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=inputs) as directory:
            name = re.sub(r"[^\w.-]", "_", key.rpartition("/")[2], flags=re.ASCII)[-100:]
            path = Path(directory, name.lstrip(".") or "input")
            self._persist(self._download, url, path)
            try:
                yield path
            except BadInputError as error:
                raise BadInputError(error.message.replace(str(path), url), error.remedy) from None

    def _persist(self, call: Callable[..., None], *arguments: object) -> None:
        """Makes a call, and repeats it through an outage for as long as `wait` allows."""
        since = time.monotonic()
        while True:
            try:
                return call(*arguments)
            except StoreOutageError as error:
                if not self._wait:
                    raise
                self._wait(error, time.monotonic() - since)

    def _download(self, url: str, path: Path) -> None:
        with self._server.get(*_split(url)) as found, path.open("wb") as file:
            if not found:
                raise BadInputError(f"there is no {url}")
            if found.bytes > MAX_INPUT_BYTES:
                raise BadInputError(f"{url} is larger than {format_size(MAX_INPUT_BYTES)}")
            found.copy_to(file)

    def _key(self, path: Path) -> str:
        return f"{self._prefix}{path.relative_to(self.root)}"

    def _list(self, directory: Path) -> list[Listed]:
        return self._server.list(self._bucket, f"{self._key(directory)}/")

    def _pull(self, path: Path) -> None:
        key = self._key(path)
        with suppress(FileNotFoundError):
            if path.stat().st_mtime_ns >= (self._server.written_ns(self._bucket, key) or 0):
                return
        with self._server.get(self._bucket, key) as found:
            if found:
                require_room(path.parent, found.bytes, f"a copy of {self.uri(path)}")
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_writer(path) as file:
                    found.copy_to(file)
                    file.flush()
                    os.utime(file.fileno(), ns=(found.written_ns, found.written_ns))

    def _push(self, path: Path) -> None:
        key = self._key(path)
        with suppress(FileNotFoundError), path.open("rb") as file:
            ours = os.fstat(file.fileno()).st_mtime_ns
            theirs = self._server.written_ns(self._bucket, key)
            if theirs is None or theirs < ours:
                self._server.put(self._bucket, key, file, ours)


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url.partition("://")[2].partition("/")
    return bucket, key


def _for_each(copy_one: Callable[[Path], None], paths: Sequence[Path]) -> None:
    if len(paths) == 1:
        copy_one(paths[0])
        return
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for _ in pool.map(copy_one, paths):
            pass
