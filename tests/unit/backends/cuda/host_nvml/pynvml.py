"""NVML on a host with one 16 GB card."""

from types import SimpleNamespace


class NVMLError(Exception):
    pass


_ANSWERS = {
    "nvmlDeviceGetCount": 1,
    "nvmlDeviceGetMigMode": (0, 0),
    "nvmlDeviceGetName": "Host build",
    "nvmlDeviceGetUUID": "GPU-host",
    "nvmlDeviceGetMemoryInfo": SimpleNamespace(total=16 * 10**9),
    "nvmlDeviceGetPciInfo": SimpleNamespace(busId="none"),
}


def __getattr__(name):
    if not name.startswith("nvml"):
        raise AttributeError(name)
    return lambda *_: _ANSWERS.get(name)
