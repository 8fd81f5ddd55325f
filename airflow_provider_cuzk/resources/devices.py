"""Chooses the devices that prove: the host's cards as the settings allow them, or the CPU."""

import os
import re

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.resources.cards import Device, Survey, survey_cards
from airflow_provider_cuzk.settings import Settings

CARD_REMEDY = (
    "Check `nvidia-smi`; a worker in a container needs `--gpus`. "
    "To prove without a card, set backend to cpu."
)


def find_devices(settings: Settings) -> Survey:
    """The devices that this host proves on, and the faults of its other cards.

    A host with a card never gets the CPU by default, even if none of its cards works.
    """
    listed = settings.gpus
    if listed and all(re.fullmatch(r"cpu\d*", name) for name in listed):
        if settings.backend == "cuda":
            raise ConfigurationError("backend is cuda, but gpus lists only CPU provers")
        return Survey([Device(name) for name in listed])
    if settings.backend == "cpu":
        return Survey([Device("cpu")])
    found, visible = survey_cards(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and (found.devices or found.faults):
        names = [name for name in visible.lower().replace(",", " ").split() if name != "-1"]
        found = _selected(found, names, "CUDA_VISIBLE_DEVICES")
    if listed:
        return _selected(found, list(listed), "gpus")
    if found.devices or found.faults:
        return found
    if settings.backend == "cuda":
        raise ConfigurationError("backend is cuda, but NVML finds no GPU", CARD_REMEDY)
    return Survey([Device("cpu")])


def _selected(found: Survey, names: list[str], source: str) -> Survey:
    """The cards with these indexes, names or UUIDs. A UUID may be cut short, as CUDA allows."""
    chosen = Survey()
    for name in names:
        own_name = f"gpu{name.removeprefix('gpu')}"
        matches = [
            device
            for device in found.devices
            if device.name == own_name
            or (name.startswith("gpu-") and device.uuid.lower().startswith(name))
        ]
        if len(matches) == 1:
            chosen.devices += [device for device in matches if device not in chosen.devices]
        elif name.startswith("mig-"):
            chosen.faults[name] = "it is a MIG instance, which is not supported"
        elif own_name in found.faults:
            chosen.faults[own_name] = found.faults[own_name]
        elif found.faults:  # A card that does not answer has no UUID or index to be known by.
            chosen.faults |= found.faults
        else:
            raise ConfigurationError(f"{source} lists {name}, but {_inventory(found)}", CARD_REMEDY)
    return chosen


def _inventory(found: Survey) -> str:
    names = ", ".join(device.name for device in found.devices)
    return f"this host has {names} to offer" if names else "NVML finds no GPU"
