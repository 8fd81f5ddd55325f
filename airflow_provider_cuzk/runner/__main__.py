"""The entry point of runner containers and processes: `python -m` this package with a spec."""

import json
import logging
import os
import sys
import traceback
from pathlib import Path

from airflow_provider_cuzk.errors import CuzkError, ProtocolError, explain
from airflow_provider_cuzk.resources.ledger import holding
from airflow_provider_cuzk.runner import protocol
from airflow_provider_cuzk.runner.limits import Limits
from airflow_provider_cuzk.runner.probe import probe
from airflow_provider_cuzk.runner.protocol import Message, ProbeSpec, SynthesisSpec
from airflow_provider_cuzk.runner.server import Server
from airflow_provider_cuzk.runner.synthesize import synthesize
from airflow_provider_cuzk.utils.files import atomic_write


def run_synthesis(spec: SynthesisSpec, limits: Limits) -> int:
    try:
        with holding(spec.grant.hold):
            limits.require_room(spec.grant.estimate_bytes)
            report = synthesize(spec, limits.gauge, limits.limit().bytes)
        outcome = Message(done=True, report=report)
    except Exception as error:
        if not isinstance(error, CuzkError | OSError):
            traceback.print_exc()
        outcome = Message(failure=explain(error).to_data())
    try:
        atomic_write(spec.outcome, protocol.encode(outcome))
    except OSError as error:
        print(explain(error))
        return 1
    return 1 if outcome.failure else 0


def main(argument: str) -> int:
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
    try:
        spec = protocol.decode(protocol.SPECS, argument)
    except ProtocolError as error:
        print(error)
        return 1
    if isinstance(spec, ProbeSpec):
        return probe(spec)
    limits = Limits(spec.heartbeat)
    limits.adopt(spec.threads, spec.cores)
    if isinstance(spec, SynthesisSpec):
        return run_synthesis(spec, limits)
    Server(spec, limits).serve()
    return 0


def await_spec() -> str:
    """For a process that was started ahead. It also learns of its log and environment late."""
    if not (message := sys.stdin.buffer.read()):
        sys.exit()
    spec, log, environment = json.loads(message)
    os.environ.update(environment)
    with Path(log).open("ab") as file:
        for stream in sys.stdout, sys.stderr:
            os.dup2(file.fileno(), stream.fileno())
    return str(spec)


if __name__ == "__main__":
    sys.exit(main(await_spec() if sys.argv[1] == "-" else sys.argv[1]))
