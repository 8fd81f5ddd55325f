"""The store as a directory. It needs no copying, so it is also the interface of any store."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from airflow_provider_cuzk.jobs.files import JobFiles

ID_GLOB = "[0-9a-f]" * 32


@dataclass(frozen=True)
class Stored:
    """A stored file's size, and when it was written."""

    bytes: int
    written_ns: int


class Store:
    """The files of all jobs, which hosts share.

    Steps work on the files under `root`. They pull what they read, and push what they make.
    """

    is_working_copy = False

    def __init__(self, root: Path) -> None:
        self.root = root

    def job(self, reference: str) -> JobFiles:
        return JobFiles.in_store(self.root, reference)

    def planned(self, reference: str) -> JobFiles:
        """The job, with its plan at hand."""
        return self.job(reference)

    def finished(self, reference: str) -> JobFiles:
        """The job, with its plan, proof and result at hand if it has them."""
        files = self.job(reference)
        self.pull(files.plan, files.proof, files.result)
        return files

    def uri(self, path: Path) -> str:
        return path.as_uri()

    def location(self, path: Path) -> str:
        """A file's path or URL, for people and for a run's `input`."""
        return str(path)

    def describe(self, path: Path) -> Stored | None:
        """A file's size and time as all hosts see it, or None if there is no such file."""
        try:
            facts = path.stat()
        except FileNotFoundError:
            return None
        return Stored(facts.st_size, facts.st_mtime_ns)

    def clock(self, path: Path) -> float:
        """When the store itself says that a file was written, in seconds since the epoch."""
        return path.stat().st_mtime

    def ages(self, directory: Path) -> dict[str, float]:
        """Seconds since each file in it was written, by the store's clock and no host's."""
        now, ages = time.time(), {}
        with suppress(OSError):  # It is absent, or only ours to read.
            os.utime(directory)  # A file server stamps it with its own time.
            now = directory.stat().st_mtime
        for path in directory.glob("*"):
            with suppress(FileNotFoundError):
                ages[path.name] = now - path.stat().st_mtime
        return ages

    def holders(self, directory: Path, *names: str, like: str = ID_GLOB) -> dict[str, float]:
        """The directories in it that have one of these files, and when that was stored.

        `like` is a glob for their names. Of several files, the one that is named first counts.
        """
        times = {}
        for each in directory.glob(like):
            for name in reversed(names):
                with suppress(OSError):
                    times[each.name] = (each / name).stat().st_mtime
        return times

    def pull(self, *paths: Path) -> None:
        """Copies each file to this host, unless there is none or ours is as new."""

    def pull_all(self, directory: Path, *endings: str) -> None:
        """Pulls every file below `directory` whose name has one of the endings."""

    def push(self, *paths: Path) -> None:
        """Lets other hosts have each file, unless there is none or theirs is as new."""

    def hand_over(self, path: Path) -> None:
        """Pushes a file that this host has no further use for."""

    def try_push(self, path: Path) -> None:
        """Pushes a note for the Proving page, or its absence. It is quick, and never fails."""

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def note_activity(self, job: JobFiles) -> None:
        """Marks the job as in use, which keeps its intermediates from expiring."""
        job.activity.touch()

    def expire(self, seconds: float) -> list[int]:
        """Removes what is rebuildable, older than that and not under `root`. Returns the sizes."""
        return []

    @contextmanager
    def view(self) -> Iterator["Store"]:
        """The store as other hosts see it, without anything that this host has kept."""
        yield self

    @contextmanager
    def input(self, location: str | Path) -> Iterator[str | Path]:
        """A user's input, where this process can read it."""
        yield location
