"""How soon the gateway answers a WinningPoSt, alone and with PoRep in every pipeline."""

import logging
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import grpc

from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow
from airflow_provider_cuzk.errors import CuzkError, InvalidProofError
from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import ProofType, default_type
from airflow_provider_cuzk.gateway.curio import messages
from airflow_provider_cuzk.jobs.job import Job, sample_job

log = logging.getLogger(__name__)

_KIND_NUMBERS = {kind: number for number, kind in messages.KINDS.items()}
_PAUSE_SECONDS = 10
"""Between two calls, so that one does not compete with the recording of the last."""


@dataclass(frozen=True)
class Answers:
    alone: list[float]
    behind: list[float]


def measure(
    airflow: StandaloneAirflow,
    winning: ProofType,
    queued: int,
    rounds: int,
) -> Answers:
    with _gateway(airflow, queued) as call:

        def winning_post(label: str) -> float:
            job, started = sample_job(winning, sparse=True), time.perf_counter()
            outcome = call("Prove", submit=_request(job)).result
            seconds = time.perf_counter() - started
            if not stock.verify(job.statement, outcome.proof, airflow.settings.parameter_cache):
                raise InvalidProofError(f"the gateway gave no valid proof: {outcome.error_message}")
            log.info(
                f"WinningPoSt {label}: {seconds:.2f} s, {outcome.gpu_compute_ms} ms of it proving"
            )
            time.sleep(_PAUSE_SECONDS)
            return seconds

        def is_saturated() -> bool:
            airflow.require_alive()
            left = sum(each.pending + each.in_progress for each in call("GetStatus").queues)
            if left < airflow.host.slots:
                raise CuzkError("the PoRep queue ran dry before the measurement", "Raise --queued.")
            granted = airflow.host.ledger.review().granted
            return sum(e.step == "prove" and not e.priority for e in granted) >= airflow.host.slots

        winning_post("to warm up")
        alone, behind = [winning_post("alone") for _ in range(rounds)], []
        for _ in range(queued):
            porep = sample_job(default_type(Kind.POREP, "2KiB"), sparse=True)
            call("SubmitProof", **_request(porep))
        for _ in range(rounds):
            while not is_saturated():
                time.sleep(0.5)
            behind.append(winning_post(f"behind {queued} PoRep runs"))
    return Answers(alone, behind)


def _request(job: Job) -> dict[str, object]:
    statement = job.statement
    fields: dict[str, object] = {
        "proof_kind": _KIND_NUMBERS[statement.kind],
        "registered_proof": statement.proof_type.number,
        "miner_id": statement.miner,
    }
    if statement.kind is Kind.POREP:
        return fields | {"vanilla_proof": job.encode().encode()}
    return fields | {"vanilla_proofs": job.vanilla, "randomness": statement.randomness}


@contextmanager
def _gateway(airflow: StandaloneAirflow, queue_limit: int) -> Iterator[Callable[..., Any]]:
    command = [sys.executable, "-P", "-m", "airflow_provider_cuzk", "gateway"]
    command += ["--listen", "127.0.0.1:0", "--queue-limit", str(queue_limit)]
    with (
        (airflow.directory / "gateway.log").open("w+") as output,
        subprocess.Popen(
            command, env=airflow.environment, stdout=subprocess.PIPE, stderr=output, text=True
        ) as process,
    ):
        try:
            assert process.stdout
            if not (words := process.stdout.readline().split()):
                output.seek(0)
                raise CuzkError(f"the gateway did not start: {output.read()[-1000:]}")
            with grpc.insecure_channel(words[-1], [("grpc.enable_http_proxy", 0)]) as channel:
                yield lambda method, **fields: _call(channel, method, fields)
        finally:
            process.terminate()


def _call(channel: grpc.Channel, method: str, fields: dict[str, object]) -> Any:
    call = messages.CALLS[method]
    send = channel.unary_unary(
        f"/{messages.SERVICE}/{method}", call.request.SerializeToString, call.response.FromString
    )
    try:
        return send(call.request(**fields))
    except grpc.RpcError as error:
        raise CuzkError(f"the gateway refused {method}: {error.details()}") from None
