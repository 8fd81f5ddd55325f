"""Measures the gateway's memory under a backlog: `python -m tests.system.gateway.backlog`.

It sends 64 PoRep calls of 50 MB and 64 repeats, all at once, with Airflow down and the device
drained, so that all of them wait. Each is a 2KiB job, padded to the size of a 32GiB one.
"""

import tempfile
import threading
import time
from pathlib import Path

import psutil

from airflow_provider_cuzk.deploy.standalone import free_port
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import default_type
from airflow_provider_cuzk.jobs.job import sample_job
from airflow_provider_cuzk.launchers.base import remove_all
from airflow_provider_cuzk.launchers.process import ProcessLauncher
from airflow_provider_cuzk.utils.units import format_size
from tests.support import curio, material
from tests.support.command import Command
from tests.support.waiting import until

CALLS, BYTES = 64, 50_000_000


def padded(number):
    job = sample_job(default_type(Kind.POREP, "2KiB"), first_sector=number, sparse=True)
    request = curio.request_for(job)
    return request | {"vanilla_proof": request["vanilla_proof"].ljust(BYTES)}


def main(home):
    for kind in "porep", "winning-post":
        material.parameters(kind)
    options = {"home": home, "parameter_cache": material.PARAMETERS, "allow_dev_parameters": True}
    options |= {"launcher": "process", "api_url": f"http://127.0.0.1:{free_port()}"}
    cuzk, winning = Command(options, home), material.job("winning-post")
    cuzk("devices", "drain", "cpu")
    gateway = curio.Gateway(cuzk)
    threading.Thread(target=gateway.process.stderr.read, daemon=True).start()
    process, client = psutil.Process(gateway.process.pid), gateway.client
    calls = []
    for request in map(padded, range(1, CALLS + 1)):
        calls.append(curio.encode(curio.METHODS["Prove"][0], {"submit": request}))
    send = client.channel.unary_unary("/cuzk.v1.ProvingEngine/Prove")
    futures = [send.future(call) for call in calls * 2]
    started = time.monotonic()
    client("SubmitProof", **curio.request_for(winning))
    print(f"A WinningPoSt sent after them was accepted in {time.monotonic() - started:.1f} s")

    def is_through():
        spools = [file for file in Path(f"/proc/{process.pid}/fd").iterdir() if _is_spool(file)]
        queue = client("GetStatus")["queues"][0]
        return queue["pending"] + queue["in_progress"] == CALLS and not spools

    until(is_through, 900, 1)
    assert not any(future.done() for future in futures)
    status = Path(f"/proc/{process.pid}/status").read_text()
    peak = 1024 * int(status.partition("VmHWM:")[2].split()[0])
    print(f"All were taken in {time.monotonic() - started:.0f} s")
    print(f"Peak {format_size(peak)}, and {format_size(process.memory_info().rss)} while they wait")
    gateway.kill()
    remove_all(ProcessLauncher(home))


def _is_spool(descriptor):
    try:
        return (
            str(descriptor.readlink()).endswith("(deleted)") and descriptor.stat().st_size > BYTES
        )
    except OSError:
        return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
