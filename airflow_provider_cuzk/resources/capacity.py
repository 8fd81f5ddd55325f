"""How much memory a host needs for so many pipelines, and how many fit in so much."""

from dataclasses import dataclass

from airflow_provider_cuzk.filecoin.dimensions import CircuitDimensions
from airflow_provider_cuzk.resources import estimates
from airflow_provider_cuzk.resources.budget import margin_for
from airflow_provider_cuzk.resources.cards import BackendName


@dataclass(frozen=True)
class Capacity:
    """The memory that a host needs for so many devices and pipelines.

    Every pipeline proves while one synthesis runs for it, with the parameters resident.
    """

    devices: int
    pipelines_per_device: int
    parameter_bytes: int
    circuit_bytes: int
    idle_provers_bytes: int
    post_reserve_bytes: int
    proving_bytes: int
    synthesis_bytes: int
    safety_margin: int | None

    @classmethod
    def of(
        cls,
        dimensions: CircuitDimensions,
        backend: BackendName,
        devices: int,
        pipelines_per_device: int,
        *,
        threads: int,
        post_reserve: int = 0,
        safety_margin: int | None = None,
    ) -> "Capacity":
        return cls(
            devices=devices,
            pipelines_per_device=pipelines_per_device,
            parameter_bytes=dimensions.key_bytes,
            circuit_bytes=dimensions.circuit_bytes,
            idle_provers_bytes=devices * estimates.idle_prover_bytes(backend),
            post_reserve_bytes=post_reserve,
            proving_bytes=estimates.pipeline_bytes(dimensions, backend, threads)
            + dimensions.witness_bytes,
            synthesis_bytes=estimates.synthesis_bytes(dimensions, dimensions.vanilla_bytes),
            safety_margin=safety_margin,
        )

    @property
    def static_bytes(self) -> int:
        files = self.parameter_bytes + self.circuit_bytes
        return files + self.idle_provers_bytes + self.post_reserve_bytes

    @property
    def per_pipeline_bytes(self) -> int:
        return self.proving_bytes + self.synthesis_bytes

    @property
    def budget_bytes(self) -> int:
        pipelines = self.devices * self.pipelines_per_device
        return self.static_bytes + pipelines * self.per_pipeline_bytes

    @property
    def ram_bytes(self) -> int:
        """The least limit that leaves the budget after its margin, which grows with the limit."""
        ram = self.budget_bytes
        while (short := self.budget_bytes - self.budget_in(ram)) > 0:
            ram += short
        return ram

    def budget_in(self, ram_bytes: int) -> int:
        return ram_bytes - margin_for(ram_bytes, self.safety_margin)

    def pipelines_in(self, ram_bytes: int, *, streaming_bytes: int | None = None) -> int:
        """How many pipelines fit in so much RAM.

        With `streaming_bytes`, each pipeline streams the parameters through that much cache.
        """
        room, each = self.budget_in(ram_bytes) - self.static_bytes, self.per_pipeline_bytes
        if streaming_bytes is not None:
            room, each = room + self.parameter_bytes, each + streaming_bytes
        return max(0, room // each)
