"""The real CuPy, as far as it goes without a card."""

import inspect
import re

import pytest

from airflow_provider_cuzk.backends.cuda import driver
from airflow_provider_cuzk.cli.image import ensure_image
from tests.support.material import ROOT
from tests.unit.backends.cuda.host.cupy.card import Card

IN_IMAGE = """
import cupy
from cuda.pathfinder import find_nvidia_header_directory
from cupy_backends.cuda.libs import nvrtc
from airflow_provider_cuzk.backends.cuda import sources
program = nvrtc.createProgram(sources.source("rows"), "rows.cu", [], [])
nvrtc.compileProgram(program, [*sources.OPTIONS, "-arch=sm_90"])
assert find_nvidia_header_directory("cudart")
assert all(hasattr(cupy.cuda.runtime, name) for name in {calls})
print(nvrtc.getVersion()[0], len(nvrtc.getCUBIN(program)) > 0)
"""


def runtime_calls():
    return sorted(set(re.findall(r"_runtime\.(\w+)\(", inspect.getsource(driver))))


@pytest.fixture
def cupy(monkeypatch, tmp_path):
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    import cupy

    assert not cupy.__file__.startswith(str(ROOT / "tests"))
    return cupy


def test_the_stand_in_takes_the_arguments_that_cupy_takes(cupy):
    assert len(runtime_calls()) > 5
    for name in runtime_calls():
        documented = re.match(rf"{name}\((.*?)\)", getattr(cupy.cuda.runtime, name).__doc__)[1]
        own = inspect.signature(getattr(Card(), name)).parameters
        assert len(own) == len(re.findall(r"[^,]+", documented)), name
    assert "priority" in cupy.cuda.Stream.__doc__
    runtime = cupy.cuda.runtime
    assert (runtime.memcpyHostToDevice, runtime.memcpyDeviceToHost) == (1, 2)
    assert issubclass(runtime.CUDARuntimeError, RuntimeError)
    assert issubclass(cupy.cuda.driver.CUDADriverError, RuntimeError)
    out_of_memory = runtime.CUDARuntimeError(2)
    assert out_of_memory.status == 2
    assert "cudaErrorMemoryAllocation" in str(out_of_memory)


@pytest.mark.slow
@pytest.mark.parametrize("major", [12, 13])
def test_the_cuda_image_compiles_kernels(docker, major):
    tag = f"airflow-cuzk-worker:test-cuda{major}"
    ensure_image(tag, cuda=major)
    ensure_image(tag, keep_cuda=True)  # As `compose up` and `demo` do.
    output = docker.containers.run(
        tag,
        ["-c", IN_IMAGE.format(calls=runtime_calls())],
        entrypoint="python3",
        environment={"CUPY_CACHE_DIR": "/tmp"},
        read_only=True,
        tmpfs={"/tmp": "size=16m,mode=1777"},
        network_mode="none",
        remove=True,
    )
    assert output.split() == [str(major).encode(), b"True"]
