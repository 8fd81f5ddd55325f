"""The devices that prove: GPUs found through NVML, or the CPU."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.settings import Settings

BackendName = Literal["cpu", "cuda"]

_SYSFS = Path("/sys")


@dataclass(frozen=True)
class Device:
    name: str
    backend: BackendName = "cpu"
    model: str = "CPU"
    uuid: str = ""
    vram_bytes: int = 0
    cores: tuple[int, ...] = ()
    """Those of its NUMA node that we may use. Empty means any."""


def find_devices(settings: Settings) -> list[Device]:
    """A GPU that was asked for and is absent is an error, never a silent run on the CPU."""
    listed = settings.gpus
    if listed and all(re.fullmatch(r"cpu\d*", name) for name in listed):
        if settings.backend == "cuda":
            raise ConfigurationError("backend is cuda, but gpus lists only CPU provers")
        return [Device(name) for name in listed]
    if settings.backend == "cpu":
        return [Device("cpu")]
    present, why_none = _gpus()
    if listed:
        return list(dict.fromkeys(_pick(name, present, why_none) for name in listed))
    if not present and settings.backend == "cuda":
        raise ConfigurationError(f"backend is cuda, but {why_none}", _NO_GPU_REMEDY)
    return present or [Device("cpu")]


def free_vram(device: Device) -> int:
    """Zero for the CPU, and for a card that does not answer."""
    import pynvml

    if device.uuid:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            try:
                handle = pynvml.nvmlDeviceGetHandleByIndex(int(device.name.removeprefix("gpu")))
                return int(pynvml.nvmlDeviceGetMemoryInfo(handle).free)
            finally:
                pynvml.nvmlShutdown()
    return 0


_NO_GPU_REMEDY = "Check `nvidia-smi`; a worker in a container needs `--gpus`."


def _pick(name: str, present: list[Device], why_none: str) -> Device:
    for device in present:
        if name in (device.name, device.name.removeprefix("gpu"), device.uuid.lower()):
            return device
    known = f"this host has {', '.join(each.name for each in present)}" if present else why_none
    raise ConfigurationError(f"gpus lists {name}, but {known}", _NO_GPU_REMEDY)


def _gpus() -> tuple[list[Device], str]:
    """The GPUs, and what to say if there is none."""
    import pynvml  # The worker image does without it.

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        absent = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)
        if error.value in absent:
            return [], f"NVML finds no GPU ({error})"
        raise ConfigurationError(
            f"the NVIDIA driver is installed but does not work: {error}",
            "Mend it, or set backend to cpu.",
        ) from None
    found = []
    try:
        for index in range(pynvml.nvmlDeviceGetCount()):
            with suppress(pynvml.NVMLError):  # One card off the bus must not stop the others.
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                found.append(
                    Device(
                        name=f"gpu{index}",
                        backend="cuda",
                        model=pynvml.nvmlDeviceGetName(handle),
                        uuid=pynvml.nvmlDeviceGetUUID(handle),
                        vram_bytes=pynvml.nvmlDeviceGetMemoryInfo(handle).total,
                        cores=_local_cores(pynvml.nvmlDeviceGetPciInfo(handle).busId),
                    )
                )
    finally:
        pynvml.nvmlShutdown()
    return found, "NVML finds no GPU that answers"


def _local_cores(bus_id: str) -> tuple[int, ...]:
    # NVML pads the PCI domain to eight digits, and sysfs to four.
    path = _SYSFS / "bus/pci/devices" / bus_id.lower()[-12:] / "local_cpulist"
    local: set[int] = set()
    with suppress(OSError, ValueError):
        for span in path.read_text().split(","):
            first, _, last = span.strip().partition("-")
            local.update(range(int(first), int(last or first) + 1))
    return tuple(sorted(local & os.sched_getaffinity(0)))
