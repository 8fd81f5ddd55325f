"""Every NVIDIA card that the host has: those that work, and what is wrong with the others."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

BackendName = Literal["cpu", "cuda", "simulated"]
"""No setting gives a simulated device: only `bench` makes one."""

_SYSFS = Path("/sys")
_NVIDIA = "0x10de"
_DISPLAY_CLASSES = "0x0300", "0x0302"
_FOR_VIRTUAL_MACHINES = "vfio-pci", "pci-stub"


@dataclass(frozen=True)
class Device:
    name: str
    backend: BackendName = "cpu"
    model: str = "CPU"
    uuid: str = ""
    vram_bytes: int = 0
    cores: tuple[int, ...] = ()
    """Those of its NUMA node that we may use. Empty means any."""
    minor: int | None = None
    """The number in the name of its node in /dev, which need not be its index."""
    partition_seconds: float = 0
    """What a simulated one takes."""

    @property
    def nodes(self) -> tuple[Path, ...]:
        """The files through which CUDA reaches it. The last two appear on first use."""
        names = f"nvidia{self.minor}", "nvidiactl", "nvidia-uvm", "nvidia-uvm-tools"
        return () if self.minor is None else tuple(Path("/dev", name) for name in names)

    @property
    def nodes_for_nvml(self) -> tuple[Path, ...]:
        return self.nodes[:2]


@dataclass
class Survey:
    devices: list[Device] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    """By the card's name or, if NVML has given it none, by its place on the PCI bus."""


def survey_cards() -> Survey:
    import pynvml  # The worker image does without it.

    on_the_bus, found = _pci_cards(), Survey()
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        absent = pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED
        names = list(on_the_bus) or ([] if error.value in absent else ["gpu"])
        return Survey(faults=dict.fromkeys(names, f"the NVIDIA driver does not work: {error}"))
    try:
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                if _optional(pynvml.nvmlDeviceGetMigMode, handle, (0,))[0]:
                    found.faults[f"gpu{index}"] = "it is in MIG mode, which is not supported"
                else:
                    found.devices.append(_describe(index, handle))
            except pynvml.NVMLError as error:  # One card off the bus must not stop the others.
                found.faults[f"gpu{index}"] = f"it does not answer NVML: {error}"
    finally:
        pynvml.nvmlShutdown()
    for place, driver in on_the_bus.items():
        if driver != "nvidia":
            found.faults[place] = f"its driver is {driver or 'not loaded'}"
        elif not (
            found.devices or found.faults
        ):  # With some, a container lacks the rest by design.
            found.faults[place] = "NVML does not list it"
    return found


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


def _describe(index: int, handle: Any) -> Device:
    import pynvml

    return Device(
        name=f"gpu{index}",
        backend="cuda",
        model=pynvml.nvmlDeviceGetName(handle),
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        vram_bytes=pynvml.nvmlDeviceGetMemoryInfo(handle).total,
        cores=_local_cores(pynvml.nvmlDeviceGetPciInfo(handle).busId),
        minor=_optional(pynvml.nvmlDeviceGetMinorNumber, handle, None),
    )


def _optional(query: Any, handle: Any, otherwise: Any) -> Any:
    """For what only some cards and drivers can answer."""
    import pynvml

    with suppress(pynvml.NVMLError):
        return query(handle)
    return otherwise


def _pci_cards() -> dict[str, str]:
    """The driver of each card, by its place. The bus lists a card even if no driver has it."""
    drivers = {}
    for path in sorted((_SYSFS / "bus/pci/devices").glob("*")):
        with suppress(OSError):
            vendor, kind = ((path / name).read_text().strip() for name in ("vendor", "class"))
            if vendor == _NVIDIA and kind.startswith(_DISPLAY_CLASSES):
                link = path / "driver"
                drivers[f"pci {path.name}"] = link.readlink().name if link.is_symlink() else ""
    return {place: name for place, name in drivers.items() if name not in _FOR_VIRTUAL_MACHINES}


def _local_cores(bus_id: str) -> tuple[int, ...]:
    # NVML pads the PCI domain to eight digits, and sysfs to four.
    path = _SYSFS / "bus/pci/devices" / bus_id.lower()[-12:] / "local_cpulist"
    local: set[int] = set()
    with suppress(OSError, ValueError):
        for span in path.read_text().split(","):
            first, _, last = span.strip().partition("-")
            local.update(range(int(first), int(last or first) + 1))
    return tuple(sorted(local & os.sched_getaffinity(0)))
