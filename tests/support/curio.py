"""A client that calls as Curio does. It knows the field numbers, and nothing of our `.proto`."""

import signal
from contextlib import contextmanager

import grpc

from airflow_provider_cuzk.filecoin import stock
from tests.support import material, shapes

KIND_NUMBERS = {"porep": 1, "snap-deals": 2, "window-post": 3, "winning-post": 4}
COMPLETED, FAILED, CANCELLED, TIMEOUT = 1, 2, 3, 4
MAX_MESSAGE = 256 << 20

# A field is its number and its type: int, str, bytes, a message, or a list of one of those.
SUBMIT = {
    "request_id": (1, str),
    "proof_kind": (2, int),
    "sector_size": (3, int),
    "registered_proof": (4, int),
    "priority": (5, int),
    "vanilla_proof": (10, bytes),
    "vanilla_proofs": (11, [bytes]),
    "sector_number": (20, int),
    "miner_id": (21, int),
    "randomness": (22, bytes),
    "partition_index": (23, int),
    "comm_r_old": (30, bytes),
    "comm_r_new": (31, bytes),
    "comm_d_new": (32, bytes),
}
OUTCOME = {
    "job_id": (1, str),
    "status": (2, int),
    "proof": (3, bytes),
    "error_message": (4, str),
    "queue_wait_ms": (10, int),
    "srs_load_ms": (11, int),
    "synthesis_ms": (12, int),
    "gpu_compute_ms": (13, int),
    "total_ms": (14, int),
}
GPU = {
    "ordinal": (1, int),
    "name": (2, str),
    "vram_total_bytes": (3, int),
    "vram_free_bytes": (4, int),
    "current_job_id": (5, str),
    "current_proof_kind": (6, str),
}
SRS = {"circuit_id": (1, str), "tier": (2, int), "size_bytes": (3, int), "ref_count": (4, int)}
QUEUE = {"proof_kind": (1, str), "pending": (2, int), "in_progress": (3, int)}
STATUS = {
    "gpus": (1, [GPU]),
    "loaded_srs": (2, [SRS]),
    "queues": (3, [QUEUE]),
    "total_proofs_completed": (4, int),
    "total_proofs_failed": (5, int),
    "uptime_seconds": (6, int),
    "pinned_memory_bytes": (7, int),
    "pinned_memory_limit_bytes": (8, int),
}
CIRCUIT = {"circuit_id": (1, str)}
METHODS = {
    "SubmitProof": (
        SUBMIT,
        {"job_id": (1, str), "queue_position": (2, int), "assigned_gpu": (3, str)},
    ),
    "AwaitProof": ({"job_id": (1, str), "timeout_ms": (2, int)}, OUTCOME),
    "Prove": ({"submit": (1, SUBMIT)}, {"result": (1, OUTCOME)}),
    "CancelProof": ({"job_id": (1, str)}, {"was_running": (1, int)}),
    "GetStatus": ({}, STATUS),
    "GetMetrics": ({}, {"prometheus_text": (1, str)}),
    "PreloadSRS": (CIRCUIT, {"already_loaded": (1, int), "load_time_ms": (2, int)}),
    "EvictSRS": (CIRCUIT, {"was_loaded": (1, int), "freed_bytes": (2, int)}),
}


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _read_varint(data, at):
    end = next(index for index in range(at, len(data)) if data[index] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(data[at:end])), end


def encode(message, values):
    parts = []
    for name, value in values.items():
        number, kind = message[name]
        kind, items = (kind[0], value) if isinstance(kind, list) else (kind, [value])
        for item in items:
            if kind is int:
                parts += [_varint(number << 3), _varint(item)]
            else:
                body = (
                    item.encode() if kind is str else item if kind is bytes else encode(kind, item)
                )
                parts += [_varint(number << 3 | 2), _varint(len(body)), body]
    return b"".join(parts)


def decode(message, data):
    """Stricter than protobuf: an unknown field, or one of another wire type, is an error."""
    fields = {number: (name, kind) for name, (number, kind) in message.items()}
    values = {
        name: kind() if isinstance(kind, type) else type(kind)() for name, kind in fields.values()
    }
    at = 0
    while at < len(data):
        tag, at = _read_varint(data, at)
        name, kind = fields[tag >> 3]
        assert tag & 7 == (0 if kind is int else 2)
        value, at = _read_varint(data, at)
        if kind is not int:
            value, at = data[at : at + value], at + value
        if isinstance(kind, list):
            values[name].append(decode(kind[0], value))
        elif isinstance(kind, dict):
            values[name] = decode(kind, value)
        else:
            values[name] = value.decode() if kind is str else value
    return values


def request_for(job, **changes):
    """With the ids and the fields that Curio's own callers fill in."""
    statement = job.statement
    miner, randomness = statement.miner, statement.randomness
    fields = {
        "proof_kind": KIND_NUMBERS[statement.kind],
        "registered_proof": statement.proof_type.number,
        "sector_size": statement.proof_type.sector_size,
        "miner_id": miner,
    }
    if statement.kind == "porep":
        fields |= {"request_id": f"porep-{miner}-{statement.sector}", "priority": 2}
        fields |= {"vanilla_proof": shapes.lotus_c1(job), "sector_number": statement.sector}
    elif statement.kind == "snap-deals":
        fields |= {"request_id": f"ps-snap-{miner}-{statement.sector}-7", "priority": 2}
        fields |= {"sector_size": 0, "sector_number": statement.sector}
        fields |= {n: getattr(statement, n) for n in ("comm_r_old", "comm_r_new", "comm_d_new")}
    elif statement.kind == "window-post":
        name = f"wdpost-{miner}-0-[{' '.join(map(str, randomness[:8]))}]"
        fields |= {"request_id": name, "priority": 3, "randomness": randomness}
    else:
        name = f"winpost-{miner}-{randomness[:8].hex()}"
        fields |= {"request_id": name, "priority": 4, "randomness": randomness}
    if statement.kind != "porep":
        fields["vanilla_proofs"] = job.vanilla
    return fields | changes


def proves(outcome, job):
    assert outcome["status"] == COMPLETED, outcome
    return stock.verify(job.statement, outcome["proof"], material.PARAMETERS)


class Client:
    def __init__(self, address, credentials=None):
        options = [("grpc.max_send_message_length", -1), ("grpc.enable_http_proxy", 0)]
        if credentials:
            self.channel = grpc.secure_channel(address, credentials, options)
        else:
            self.channel = grpc.insecure_channel(address, options)

    def begin(self, method, timeout=1800, **fields):
        request, response = METHODS[method]
        call = self.channel.unary_unary(
            f"/cuzk.v1.ProvingEngine/{method}",
            lambda values: encode(request, values),
            lambda data: decode(response, data),
        )
        return call.future(fields, timeout=timeout)

    def __call__(self, method, **fields):
        return self.begin(method, **fields).result()

    def prove(self, job, **changes):
        return self("Prove", submit=request_for(job, **changes))["result"]

    def refusal(self, method, **fields):
        """The status code's name, and the details."""
        error = self.begin(method, **fields).exception()
        assert error, "the call was accepted"
        return error.code().name, error.details()


class Gateway:
    """The command, as a user starts it."""

    def __init__(self, cuzk, *flags):
        self.process = cuzk.start("gateway", *(flags or ("--listen", "127.0.0.1:0")))
        line = self.process.stdout.readline()
        assert line.startswith("Listening on "), self.process.communicate()[1]
        self.address = line.removeprefix("Listening on ").strip()
        self.client = Client(self.address)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Returns its log."""
        self.client.channel.close()
        self.process.terminate()
        return self.process.communicate(timeout=60)[1]


@contextmanager
def serving(cuzk, *flags):
    gateway = Gateway(cuzk, *flags)
    try:
        yield gateway
    finally:
        log = gateway.stop()
        print(log)
    assert "Traceback" not in log
    assert "unexpected" not in log
    assert gateway.process.returncode in (0, -signal.SIGKILL)
