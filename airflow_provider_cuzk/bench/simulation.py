"""An engine whose devices wait in place of proving, for the benchmarks that have no GPU."""

from dataclasses import replace

from airflow_provider_cuzk.engine.engine import Engine


def simulate(engine: Engine, partition_seconds: float) -> None:
    """Makes each of its devices a simulated one. Its prove step then stores no proof."""
    engine.host.devices = {
        name: replace(device, backend="simulated", partition_seconds=partition_seconds)
        for name, device in engine.host.devices.items()
    }
