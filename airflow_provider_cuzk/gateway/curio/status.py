"""The answers to `GetStatus` and `GetMetrics`: the gateway's orders, and this host's ledger."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from airflow_provider_cuzk.engine.host import Host
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.parameters.files import parameter_sets
from airflow_provider_cuzk.gateway.curio.circuits import circuit_id
from airflow_provider_cuzk.gateway.dispatcher import Dispatcher
from airflow_provider_cuzk.gateway.states import Outcome
from airflow_provider_cuzk.resources.cards import free_vram
from airflow_provider_cuzk.resources.ledger_state import State

_KIND_NAMES = {
    Kind.POREP: "porep-c2",
    Kind.SNAP_DEALS: "snap-update",
    Kind.WINDOW_POST: "window-post",
    Kind.WINNING_POST: "winning-post",
}


class Status:
    def __init__(self, dispatcher: Dispatcher, host: Host) -> None:
        self._dispatcher, self._host, self._started = dispatcher, host, time.monotonic()
        self._circuits = {
            str(each.params_path): circuit_id(each.proof_type)
            for each in parameter_sets(host.settings.parameter_cache)
        }

    def fields(self) -> dict[str, Any]:
        state = self._host.ledger.review()
        return {
            "gpus": self._devices(state),
            "loaded_srs": [
                {
                    "circuit_id": self._circuits[path],
                    "tier": "HOT",
                    "size_bytes": file.bytes,
                    "ref_count": state.users_of(path),
                }
                for path, file in state.cached.items()
                if path in self._circuits
            ],
            "queues": [self._queue(kind) for kind in Kind],
            "total_proofs_completed": self._count("completed"),
            "total_proofs_failed": self._count("failed"),
            "uptime_seconds": int(time.monotonic() - self._started),
            "pinned_memory_bytes": state.used_bytes,
            "pinned_memory_limit_bytes": self._host.known_budget.budget_bytes,
        }

    def prometheus_text(self) -> str:
        return generate_latest(self).decode()

    def collect(self) -> Iterator[Metric]:
        """Yields the metrics, as a collector of prometheus_client's."""
        fields, by_kind = self.fields(), ["proof_kind"]
        for outcome in get_args(Outcome):
            ended = CounterMetricFamily(f"cuzk_proofs_{outcome}", f"Jobs {outcome}", labels=by_kind)
            for kind, name in _KIND_NAMES.items():
                ended.add_metric([name], self._dispatcher.outcomes[kind, outcome])
            yield ended
        for key, text in ("pending", "Jobs not yet planned"), ("in_progress", "Jobs under way"):
            jobs = GaugeMetricFamily(f"cuzk_proofs_{key}", text, labels=by_kind)
            for queue in fields["queues"]:
                jobs.add_metric([queue["proof_kind"]], queue[key])
            yield jobs
        for name, text, value in (
            ("uptime_seconds", "The gateway's age", fields["uptime_seconds"]),
            ("memory_bytes", "Reserved and cached", fields["pinned_memory_bytes"]),
            ("memory_limit_bytes", "The host's budget", fields["pinned_memory_limit_bytes"]),
            ("airflow_up", "Whether Airflow takes runs", int(not self._dispatcher.outage)),
        ):
            yield GaugeMetricFamily(f"cuzk_{name}", text, value)

    def _count(self, outcome: Outcome) -> int:
        return sum(self._dispatcher.outcomes[kind, outcome] for kind in Kind)

    def _queue(self, kind: Kind) -> dict[str, object]:
        """A job is in progress from its plan on, whichever host made that."""
        records = [o.record for o in self._dispatcher.orders if o.is_open and o.record.kind is kind]
        begun = sum(self._dispatcher.files(record.job_id).plan.exists() for record in records)
        name = _KIND_NAMES[kind]
        return {"proof_kind": name, "pending": len(records) - begun, "in_progress": begun}

    def _devices(self, state: State) -> list[dict[str, object]]:
        kinds = {
            order.record.job_id: _KIND_NAMES[order.record.kind] for order in self._dispatcher.orders
        }
        found: list[dict[str, object]] = []
        for ordinal, device in enumerate(self._host.devices.values()):
            work = [each for each in state.granted if each.device == device.name and each.partition]
            first = max(work, key=lambda entry: entry.priority, default=None)
            job = Path(str(first.partition)).parent.name if first else ""
            found.append(
                {
                    "ordinal": ordinal,
                    "name": device.model,
                    "vram_total_bytes": device.vram_bytes,
                    "vram_free_bytes": free_vram(device),
                    "current_job_id": job,
                    "current_proof_kind": kinds.get(job, ""),
                }
            )
        return found
