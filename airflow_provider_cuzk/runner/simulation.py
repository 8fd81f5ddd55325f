"""The prover of a simulated device, with which `bench` measures all that surrounds a GPU."""

import threading
import time

from airflow_provider_cuzk.jobs.files import JobFiles
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.runner.pipeline import Pipeline
from airflow_provider_cuzk.runner.protocol import ProveRequest
from airflow_provider_cuzk.runner.prove import Prover, checked_witness
from airflow_provider_cuzk.runner.reports import Measurement

_turn = threading.Lock()
"""Partitions take turns, as on a card."""


class SimulatedProver(Prover):
    """Reads a witness and uses it up as a prover does, but waits in place of making a proof."""

    def prove(self, request: ProveRequest, pipeline: Pipeline) -> StepReport:
        files = JobFiles(request.job).partition(request.partition)
        checked_witness(files)
        with (
            _turn,
            Measurement(request.grant, self._limits.gauge, pipeline.log) as measured,
            measured.timings.stage("simulated"),
        ):
            until = time.monotonic() + self._spec.device.partition_seconds
            while (left := until - time.monotonic()) > 0:
                pipeline.check()
                time.sleep(min(left, 0.1))
        files.witness.unlink(missing_ok=True)
        device = f"{self.device.label} (simulation)"
        return measured.report("prove", files.index, host=self._spec.host, device=device)
