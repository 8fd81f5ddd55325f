"""Does in small what a proof does to the store and in a runner, so that `doctor` fails first."""

import secrets
import time

from airflow_provider_cuzk.engine.host import Host
from airflow_provider_cuzk.errors import ConfigurationError, explain
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet
from airflow_provider_cuzk.launchers.base import LaunchOptions, MemoryLimit
from airflow_provider_cuzk.launchers.parameter_access import ParameterAccess
from airflow_provider_cuzk.resources.estimates import RUNNER_BYTES
from airflow_provider_cuzk.runner.protocol import ProbeSpec
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.utils.files import atomic_write


def probe_store(store: Store) -> float:
    """Looks for a missing file, writes it and removes it. Returns how far the clock is ahead."""
    path = store.root / f".probe.{secrets.token_hex(6)}.tmp"
    store.pull(path)
    try:
        store.root.mkdir(parents=True, exist_ok=True)
        atomic_write(path, b"probe")
    except OSError as cause:
        error = explain(cause)
        remedy = error.remedy or "Give this user access, or move `store`."
        raise ConfigurationError(error.message, remedy) from None
    try:
        store.push(path)
        skew = store.clock(path) - time.time()
        store.remove(path)
    finally:
        path.unlink(missing_ok=True)
    return skew


def probe_runner(host: Host, present: list[ParameterSet]) -> None:
    """Starts a runner with a prover's mounts and user, which reads and writes as a prover would."""
    settings, access = host.settings, ParameterAccess.of(host.settings.parameter_cache)
    directories = [settings.store / "jobs", settings.circuits, settings.run]
    for directory in directories:
        directory.mkdir(parents=True, exist_ok=True)
    files = [path for each in present for path in (each.params_path, each.vk_path) if path.exists()]
    runner = host.launcher.start(
        LaunchOptions(
            name=f"cuzk-probe-{secrets.token_hex(6)}",
            role="probe",
            spec=ProbeSpec(files=files, directories=directories).model_dump_json(),
            memory=MemoryLimit(2 * RUNNER_BYTES),
            writable=tuple(directories),
            read_only=(settings.parameter_cache, *access.linked) if files else (),
            reads_private_files=access.is_private,
        )
    )
    try:
        lines, ended = list(runner.log()), runner.wait()
    finally:
        runner.remove()
    if not ended or ended.status:
        raise ConfigurationError(
            f"a runner cannot use its files: {lines[-1] if lines else 'it said nothing'}",
            "Check the owners and modes of the store, `home` and the parameters.",
        )
