"""Paths as the engine sees them. They differ for a worker that is in a container itself."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from docker import DockerClient
from docker.errors import NotFound

from airflow_provider_cuzk.errors import MismatchError

_ID = r"([0-9a-f]{64})"
_CLUES = (
    (Path("/proc/self/cgroup"), rf"docker[/-]{_ID}(?:\.scope)?$"),
    # With a cgroup namespace of its own, only the files that the engine mounts give it away.
    (Path("/proc/self/mountinfo"), rf"/{_ID}/hostname /etc/hostname "),
)


@dataclass(frozen=True)
class PathMap:
    container: str = ""
    """Empty if this process shares the engine's file system."""
    sources: tuple[tuple[Path, str], ...] = ()
    """Each mount's place in the container, and on the engine's host if it has one."""

    @classmethod
    def of_this_process(cls, client: DockerClient) -> "PathMap":
        for container_id in _own_container_ids():
            with suppress(NotFound):  # It is another engine's, so ours runs in here with us.
                container = client.containers.get(container_id)
                mounts = container.attrs["Mounts"]
                sources = ((Path(each["Destination"]), each.get("Source", "")) for each in mounts)
                return cls(str(container.name), tuple(sources))
        return cls()

    def on_docker_host(self, path: Path) -> Path:
        if not self.container:
            return path
        around = [each for each in self.sources if path.is_relative_to(each[0])]
        place, source = max(around, default=(path, ""))
        if not source:
            raise MismatchError(
                f"{path} exists only inside the container {self.container}, so the containers "
                "that this worker starts cannot mount it",
                "Mount a volume or a directory of the host there, or set launcher to process.",
            )
        return Path(source) / path.relative_to(place)


def _own_container_ids() -> list[str]:
    found = []
    for path, pattern in _CLUES:
        with suppress(OSError):
            found += re.findall(pattern, path.read_text(errors="replace"), re.MULTILINE)
    return list(dict.fromkeys(found))
