"""The entry point of worker containers and processes: `python -m` this package with an order."""

import json
import os
import sys
import traceback
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from airflow_provider_cuzk.errors import CuzkError, explain
from airflow_provider_cuzk.resources.ledger import holding
from airflow_provider_cuzk.runner import protocol
from airflow_provider_cuzk.runner.limits import Confinement
from airflow_provider_cuzk.runner.probe import probe
from airflow_provider_cuzk.runner.protocol import Message, ProbeOrder, ProverOrder, SynthesisOrder
from airflow_provider_cuzk.runner.server import Server
from airflow_provider_cuzk.runner.synthesize import synthesize
from airflow_provider_cuzk.utils.files import publish

Order = SynthesisOrder | ProverOrder | ProbeOrder


def run_synthesis(order: SynthesisOrder, confinement: Confinement) -> int:
    try:
        with holding(order.grant.hold):
            confinement.require_room(order.grant.estimate_bytes)
            limit, log = confinement.limit().bytes, partial(print, flush=True)
            report = synthesize(order, confinement.gauge, limit, log)
        outcome = Message(done=True, report=report)
    except Exception as error:
        if not isinstance(error, CuzkError | OSError):
            traceback.print_exc()
        outcome = Message(failure=explain(error).to_data())
    try:
        publish(order.outcome, protocol.encode(outcome))
    except OSError as error:
        print(explain(error))
        return 1
    return 1 if outcome.failure else 0


def main(argument: str) -> int:
    orders: TypeAdapter[Order] = TypeAdapter(Order)
    order = orders.validate_json(argument)
    if isinstance(order, ProbeOrder):
        return probe(order)
    confinement = Confinement(order.pulse)
    confinement.adopt(order.threads, order.cores)
    if isinstance(order, SynthesisOrder):
        return run_synthesis(order, confinement)
    Server(order, confinement).serve()
    return 0


def await_order() -> str:
    """For a process that was started ahead. It also learns of its log and environment late."""
    if not (message := sys.stdin.buffer.read()):
        sys.exit()
    order, log, environment = json.loads(message)
    os.environ.update(environment)
    with Path(log).open("ab") as file:
        for stream in sys.stdout, sys.stderr:
            os.dup2(file.fileno(), stream.fileno())
    return str(order)


if __name__ == "__main__":
    sys.exit(main(await_order() if sys.argv[1] == "-" else sys.argv[1]))
