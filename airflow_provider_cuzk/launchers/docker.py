"""The Docker launcher."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.models.containers import Container
from docker.types import DeviceRequest, LogConfig, Mount
from docker.utils import parse_repository_tag

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.errors import ConfigurationError, LaunchError, MismatchError
from airflow_provider_cuzk.launchers.base import (
    RUNNER_ENVIRONMENT,
    Exit,
    LaunchOptions,
    MemoryLimit,
    lines_of,
)
from airflow_provider_cuzk.launchers.contents import runner_digest
from airflow_provider_cuzk.launchers.mounts import PathMap
from airflow_provider_cuzk.resources import cgroups
from airflow_provider_cuzk.utils.units import MiB, format_size

HOME_LABEL = "airflow-cuzk.home"
ROLE_LABEL = "airflow-cuzk.role"
VERSION_LABEL = "airflow-cuzk.version"
CODE_LABEL = "airflow-cuzk.code"
READABLE_LOG = LogConfig(type="json-file", config={"max-size": "8m"})
"""A log driver whose log we can read back, whatever the Docker engine's default is."""
UNPRIVILEGED_ID = 65532
"""The uid and gid of containers that root starts. Other users' containers run as they do."""

_REMOVAL_SECONDS = 10
_DOCKER_REMEDY = "Start Docker and give this user access to its socket, or set launcher to process."
_IMAGE_REMEDY = "Run `airflow-cuzk image build`."
_PATH_REMEDY = "The Docker engine must run on this host, and see that directory at the same path."
_GPU_REMEDY = "A prover for a GPU needs the NVIDIA Container Toolkit on the host."


@contextmanager
def docker_errors(action: str, remedy: str = "") -> Iterator[None]:
    """Turns a failure of Docker in the block into a `LaunchError` with a remedy."""
    try:
        yield
    except (DockerException, OSError) as error:
        detail = getattr(error, "explanation", None) or error
        if isinstance(error, ImageNotFound):
            remedy = _IMAGE_REMEDY
        elif "bind source path does not exist" in str(detail):
            remedy = _PATH_REMEDY
        elif not isinstance(error, APIError):
            remedy = _DOCKER_REMEDY
        raise LaunchError(f"Docker could not {action}: {detail}", remedy) from None


def connect_docker() -> docker.DockerClient:
    with docker_errors("be reached", _DOCKER_REMEDY):
        client = docker.from_env()
        client.ping()
    return client


def _limit_bytes(memory: MemoryLimit) -> int:
    """The container's limit, rounded up to a MiB. The kernel would round down to whole pages."""
    return -(-(memory.private_bytes + memory.cache_bytes) // MiB) * MiB


class ContainerHandle:
    """A runner that is a Docker container."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self.name = str(container.name)
        self.description = f"container {self.name}"

    def is_running(self) -> bool:
        with docker_errors(f"inspect {self.description}"):
            try:
                self._container.reload()
            except NotFound:
                return False
        return self._container.status in ("running", "paused")

    def age(self) -> float:
        return time.time() - datetime.fromisoformat(self._container.attrs["Created"]).timestamp()

    def log(self) -> Iterator[str]:
        # A cut stream raises whatever the HTTP library likes, and no outcome depends on the log.
        with suppress(Exception):
            yield from lines_of(self._container.logs(stream=True, follow=True))

    def wait(self) -> Exit | None:
        with docker_errors(f"wait for {self.description}"), suppress(NotFound):
            status = self._container.wait()["StatusCode"]
            self._container.reload()
            return Exit(status, bool(self._container.attrs["State"]["OOMKilled"]))
        return None

    def memory_limit(self) -> int | None:
        return int(self._container.attrs["HostConfig"]["Memory"])

    def set_memory_limit(self, memory: MemoryLimit) -> None:
        memory_bytes = _limit_bytes(memory)
        if memory_bytes == self.memory_limit():
            return
        with docker_errors(f"limit {self.description} to {format_size(memory_bytes)}"):
            self._container.update(mem_limit=memory_bytes, memswap_limit=memory_bytes)
            self._container.reload()

    def kill(self) -> None:
        with suppress(DockerException, OSError):  # It has ended already.
            self._container.kill()

    def remove(self) -> None:
        with suppress(DockerException, OSError):
            try:
                self._container.remove(force=True)
            except APIError as error:
                if error.status_code == HTTPStatus.CONFLICT:  # Its name is taken until that ends.
                    self._container.wait(condition="removed", timeout=_REMOVAL_SECONDS)


def _missing_image(client: docker.DockerClient, image: str) -> ConfigurationError:
    """The error for an image that Docker lacks.

    The usual tag has the version, so after an upgrade it is absent and not out of date.
    """
    others = client.images.list(parse_repository_tag(image)[0])
    versions = {each.labels[VERSION_LABEL] for each in others if VERSION_LABEL in each.labels}
    if versions and __version__ not in versions:
        return MismatchError(
            f"Docker has no image {image}. The one that it has is of version "
            f"{' or '.join(sorted(versions))}, and the provider is of version {__version__}",
            _IMAGE_REMEDY,
        )
    return ConfigurationError(f"Docker has no image {image}", _IMAGE_REMEDY)


class DockerLauncher:
    """Starts runners as containers of the worker image, which must hold the installed code."""

    def __init__(self, image: str, home: Path) -> None:
        self._client = connect_docker()
        with docker_errors(f"look for the image {image}"):
            try:
                found = self._client.images.get(image)
            except ImageNotFound:
                raise _missing_image(self._client, image) from None
            self._paths = PathMap.of_this_process(self._client)
        if (version := found.labels.get(VERSION_LABEL)) != __version__:
            built = f"is of version {version}" if version else "is none of ours"
            raise MismatchError(
                f"the image {image} {built}, and the provider is of version {__version__}",
                _IMAGE_REMEDY,
            )
        if found.labels.get(CODE_LABEL) != runner_digest():
            raise MismatchError(
                f"the image {image} was built from other code than is installed", _IMAGE_REMEDY
            )
        self.identity, self.home = str(found.id), self._paths.on_docker_host(home)
        self._is_chown_refused = False

    @cached_property
    def _info(self) -> dict[str, Any]:
        with docker_errors("describe itself"):
            return dict(self._client.info())

    def limits(self) -> list[cgroups.Limit]:
        return [cgroups.Limit(self._info["MemTotal"], "the Docker engine")]

    def start(self, options: LaunchOptions) -> ContainerHandle:
        for directory in options.writable:
            self.grant_access(directory, with_contents=False)
        # A node that only the toolkit's hook has added is lost when the memory limit changes.
        nodes = [node for node in options.device_nodes if node.exists()]
        runner = self._start(options, nodes)
        if (more := [node for node in options.device_nodes if node.exists()]) == nodes:
            return runner
        runner.remove()  # That hook has only now made some of them.
        return self._start(options, more)

    def _has(self, feature: str) -> bool:
        return f"name={feature}" in (self._info.get("SecurityOptions") or ())

    def _security_options(self) -> list[str]:
        # SELinux would deny the mounts, and labelling them would change files that Lotus shares.
        return ["no-new-privileges", *(["label=disable"] if self._has("selinux") else [])]

    def _identity(self, options: LaunchOptions) -> dict[str, Any]:
        """Who the container runs as: one who can use our files, with the least else."""
        if self._has("rootless"):  # Its root is this user.
            return {"user": "0:0"}
        identity: dict[str, Any] = {"userns_mode": "host"} if self._has("userns") else {}
        if os.getuid():
            groups = list(map(str, os.getgroups()))
            return identity | {"user": f"{os.getuid()}:{os.getgid()}", "group_add": groups}
        if self._is_chown_refused or options.reads_private_files:
            return identity | {"user": "0:0", "cap_add": ["DAC_OVERRIDE"]}
        return identity | {"user": f"{UNPRIVILEGED_ID}:{UNPRIVILEGED_ID}"}

    def _start(self, options: LaunchOptions, nodes: list[Path]) -> ContainerHandle:
        # At our own paths, so that a path in a message is one that users know.
        mounts = [
            Mount(
                str(path),
                str(self._paths.on_docker_host(path)),
                "bind",
                path not in options.writable,
            )
            for path in (*options.writable, *options.read_only)
        ]
        quota, cores = cgroups.cpu_quota() or 0, options.cores or sorted(os.sched_getaffinity(0))
        gpu = DeviceRequest(device_ids=[options.gpu_uuid], capabilities=[["gpu"]])
        with docker_errors(f"create container {options.name}"):
            container = self._client.containers.create(
                self.identity,
                [options.spec],
                name=options.name,
                labels={HOME_LABEL: str(self.home), ROLE_LABEL: options.role},
                environment=RUNNER_ENVIRONMENT,
                mounts=mounts,
                mem_limit=_limit_bytes(options.memory),
                memswap_limit=_limit_bytes(options.memory),
                # A sibling container is outside our cgroup, so it is given our CPU limits.
                nano_cpus=int(1e9 * min(quota, cgroups.usable_threads())),
                cpuset_cpus=",".join(map(str, cores)) if len(cores) != os.cpu_count() else "",
                device_requests=[gpu] if options.gpu_uuid else [],
                devices=[f"{node}:{node}:rw" for node in nodes],
                # In a namespace of its own, cgroup v2 would hide the limits of its parents.
                cgroupns="host",
                network_mode="none",
                read_only=True,
                tmpfs={"/tmp": "size=16m,mode=1777"},
                cap_drop=["ALL"],
                security_opt=self._security_options(),
                init=True,
                log_config=READABLE_LOG,
                **self._identity(options),
            )
        runner = ContainerHandle(container)
        remedy = _GPU_REMEDY if options.gpu_uuid else ""
        try:
            with docker_errors(f"start container {options.name}", remedy):
                container.start()
        except BaseException:
            runner.remove()
            raise
        return runner

    def find(self, name: str) -> ContainerHandle | None:
        with docker_errors(f"look for container {name}"):
            try:
                return ContainerHandle(self._client.containers.get(name))
            except NotFound:
                return None

    def runners(self) -> list[ContainerHandle]:
        ours = {"label": f"{HOME_LABEL}={self.home}"}
        with docker_errors("list containers"):
            found = self._client.containers.list(all=True, filters=dict(ours), ignore_removed=True)
        return [ContainerHandle(container) for container in found]

    def grant_access(self, directory: Path, *, with_contents: bool = True) -> None:
        if os.getuid() != 0 or self._has("rootless"):
            return
        for path in (directory, *(directory.iterdir() if with_contents else ())):
            try:
                os.chown(path, UNPRIVILEGED_ID, UNPRIVILEGED_ID, follow_symlinks=False)
            except FileNotFoundError:  # Temporary files come and go.
                pass
            except OSError as error:  # As on NFS with root_squash.
                if error.errno not in (errno.EPERM, errno.EINVAL, errno.ENOTSUP):
                    raise
                self._is_chown_refused = True
