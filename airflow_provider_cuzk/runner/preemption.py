"""Within one prover, less urgent partitions pause while a more urgent one computes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from airflow_provider_cuzk.backends.base import Backend


@dataclass(eq=False)
class ActiveProof:
    backend: Backend[Any]
    priority: int
    most_others: int = 0


class Preemption:
    def __init__(self) -> None:
        self._proofs: list[ActiveProof] = []
        self._lock = threading.Lock()
        self._seen: list[tuple[ActiveProof, int]] = []

    @contextmanager
    def computing(self, backend: Backend[Any], priority: int) -> Iterator[ActiveProof]:
        proof = ActiveProof(backend, priority)
        with self._lock:
            self._proofs.append(proof)
            self._rearrange()
        try:
            yield proof
        finally:
            with self._lock:
                self._proofs.remove(proof)
                self._rearrange()

    def is_advancing(self) -> bool:
        """False if partitions compute, and none has got any further since the last call."""
        with self._lock:
            before = self._seen
            self._seen = [(proof, proof.backend.progress()) for proof in self._proofs]
            return not self._seen or self._seen != before

    def _rearrange(self) -> None:
        for proof in self._proofs:
            proof.most_others = max(proof.most_others, len(self._proofs) - 1)
            proof.backend.set_paused(any(other.priority > proof.priority for other in self._proofs))
