"""The prover's device, which gives each pipeline a back end."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from airflow_provider_cuzk.backends import checks
from airflow_provider_cuzk.backends.base import Backend
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.backends.cuda.backend import CudaBackend
from airflow_provider_cuzk.backends.cuda.gpu import Gpu
from airflow_provider_cuzk.backends.cuda.layout import Layout
from airflow_provider_cuzk.runner.protocol import ProverSpec

_START_SECONDS = 600
"""For a card's context, the compiling of its kernels and their test."""


class ProvingDevice:
    def __init__(self, spec: ProverSpec) -> None:
        self.label = spec.device.name
        """For reports. A GPU's gains the model, as CUDA names it."""
        self._spec, self._is_tested = spec, False
        self._gpu: Gpu | None = None
        self._starting = threading.Lock()
        self._began_starting = 0.0

    @contextmanager
    def backend(self, log: Callable[[str], None]) -> Iterator[Backend[Any]]:
        if self._spec.device.backend != "cuda":
            yield CpuBackend(self._spec.cpu_kernels)
        else:
            with closing(CudaBackend(self._tested_gpu(log))) as backend:
                yield backend

    def is_stuck_starting(self) -> bool:
        return self._starting.locked() and time.monotonic() - self._began_starting > _START_SECONDS

    def give_back_if_idle(self) -> None:
        if self._gpu:
            self._gpu.give_back_if_idle()

    def _tested_gpu(self, log: Callable[[str], None]) -> Gpu:
        """On first use, so that a failure reaches a task as data."""
        with self._starting:
            self._began_starting = time.monotonic()
            if self._gpu is None:
                os.environ["CUPY_CACHE_DIR"] = str(self._spec.kernels)  # Read on import.
                self._gpu = Gpu(layout=Layout(foreign_bytes=self._spec.vram_reserve))
                self.label = f"{self._spec.device.name} ({self._gpu.driver.name})"
            if not self._is_tested:
                log(f"Loading the kernels for {self.label}, or compiling them")
                self._gpu.compile()
                with closing(CudaBackend(self._gpu)) as backend:
                    checks.require_known_answers(backend, self.label)
                log("The known-answer test passed")
                self._is_tested = True
            return self._gpu
