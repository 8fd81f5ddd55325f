"""GPU discovery and requests, with NVML's answers as fixtures."""

import os
from types import SimpleNamespace

import pynvml
import pytest

from airflow_provider_cuzk.errors import ConfigurationError, LaunchError, TooLargeError
from airflow_provider_cuzk.filecoin.proof_types import default_type
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.launch import sizing
from airflow_provider_cuzk.launch.base import Allowance, WorkerSpec
from airflow_provider_cuzk.launch.containers import ContainerWorker, DockerLauncher
from airflow_provider_cuzk.launch.host import Host
from airflow_provider_cuzk.resources import devices
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.units import GiB
from tests.support.containers import containers_of


@pytest.fixture
def cards(monkeypatch, tmp_path):
    """The VRAM of each card, in GiB. Card 1 is on a NUMA node that has cores 2, 3 and 9."""
    sizes = [80, 16, 8]
    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: len(sizes),
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetName": lambda index: f"Card {index}",
        "nvmlDeviceGetUUID": lambda index: f"GPU-{index}abc",
        "nvmlDeviceGetMemoryInfo": lambda index: SimpleNamespace(total=sizes[index] * GiB),
        "nvmlDeviceGetPciInfo": lambda index: SimpleNamespace(busId=f"00000000:{index}B:00.0"),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    card = tmp_path / "bus/pci/devices/0000:1b:00.0"
    card.mkdir(parents=True)
    (card / "local_cpulist").write_text("2-3,9\n")
    monkeypatch.setattr(devices, "_SYSFS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    return sizes


def fail_with(monkeypatch, code):
    def fail():
        raise pynvml.NVMLError(code)

    monkeypatch.setattr(pynvml, "nvmlInit", fail)


def host(**options):
    return Host(Settings.of(**options), print)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["gpu0", "gpu1", "gpu2"]),
        ({"gpus": "2, GPU-0abc, 0"}, ["gpu2", "gpu0"]),
        ({"backend": "cpu"}, ["cpu"]),
        ({"gpus": "cpu0,cpu1"}, ["cpu0", "cpu1"]),
    ],
)
def test_which_devices_are_used(cards, options, names):
    assert list(host(**options).devices) == names


def test_a_card_has_the_usable_cores_of_its_node(cards):
    assert [each.cores for each in host().devices.values()] == [(), (2, 3), ()]


def test_a_listed_gpu_that_is_absent_is_an_error(cards):
    with pytest.raises(ConfigurationError, match="gpus lists 5, but this host has gpu0"):
        _ = host(gpus="5").devices


def test_without_a_driver_only_auto_falls_back_to_the_cpu(monkeypatch):
    fail_with(monkeypatch, pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)
    assert list(host().devices) == ["cpu"]
    with pytest.raises(ConfigurationError, match="NVML finds no GPU"):
        _ = host(gpus="0").devices


def test_a_broken_driver_is_no_reason_to_use_the_cpu(monkeypatch):
    fail_with(monkeypatch, pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)
    with pytest.raises(ConfigurationError, match="does not work"):
        _ = host().devices


def test_pipelines_are_as_vram_permits(cards):
    window = default_type(Kind.WINDOW_POST, "32GiB")
    assert sizing.for_preload(host(), window).pipelines == {"gpu0": 2, "gpu1": 1}
    slots = {pool.name: pool.slots for pool in host(gpus="0,1", pipelines_per_gpu=3).pools}
    assert slots["cuzk_gpu"] == 6
    with pytest.raises(TooLargeError, match=r"needs 1\d\.?\d?GiB of VRAM, and gpu2 has 8GiB"):
        sizing.for_preload(host(gpus="2"), window)


def test_a_container_asks_for_its_own_gpu_and_cores(docker, image, tmp_path, monkeypatch):
    """No host has this GPU, so the request is read off the container that failed to start."""
    launcher = DockerLauncher(image, tmp_path)
    spec = WorkerSpec(tmp_path.name, "prover", "", Allowance(GiB), (), cores=(0,), gpu_uuid="GPU-x")
    monkeypatch.setattr(ContainerWorker, "remove", lambda self: None)
    with pytest.raises(LaunchError, match="NVIDIA Container Toolkit"):
        launcher.start(spec)
    monkeypatch.undo()
    (container,) = containers_of(docker, tmp_path)
    container.remove()
    config = container.attrs["HostConfig"]
    assert [request["DeviceIDs"] for request in config["DeviceRequests"]] == [["GPU-x"]]
    assert config["CpusetCpus"] == "0"
