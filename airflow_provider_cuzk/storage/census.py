"""All the hosts that use a store, and the pools that they fill together."""

import time
from collections import Counter

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.pools import SYNTHESIS, Pool, pools_of
from airflow_provider_cuzk.resources.status import (
    HostStatus,
    read_statuses,
    status_directory,
    status_path,
)
from airflow_provider_cuzk.storage.directory import Store


def hosts(store: Store) -> list[HostStatus]:
    """Each `written_at` is on our clock, so that a host whose clock is slow does not seem gone."""
    with store.view() as view:
        view.pull_all(status_directory(view.root), ".json")
        statuses, ages = read_statuses(view.root), view.ages(status_directory(view.root))
    for status in statuses:
        if (age := ages.get(status_path(store.root, status.id).name)) is not None:
            status.written_at = time.time() - max(age, 0)
    return sorted(statuses, key=lambda status: (status.name, status.id))


def at_work(statuses: list[HostStatus]) -> list[HostStatus]:
    """Where `airflow-cuzk worker` is in use, a host without it has merely run some command."""
    regular = [status for status in statuses if status.is_regular]
    return [status for status in regular or statuses if not status.has_gone]


def stands_back(status: HostStatus, statuses: list[HostStatus]) -> bool:
    """With no device in use it leaves proving to the others. If none can, work waits as ever."""
    return not status.can_prove and any(each.can_prove for each in at_work(statuses))


def cluster_pools(statuses: list[HostStatus]) -> list[Pool]:
    slots: Counter[str] = Counter()
    for status in at_work(statuses):
        share = status.pool_slots
        slots.update({SYNTHESIS: share[SYNTHESIS]} if stands_back(status, statuses) else share)
    return pools_of(slots)


def forget(store: Store, name: str) -> HostStatus:
    """By its name or its id. It is back as soon as it does any work."""
    found = [status for status in hosts(store) if name in (status.name, status.id)]
    if len(found) != 1:
        raise BadInputError(
            f"{len(found) or 'no'} hosts are called {name}",
            "Give an id that `airflow-cuzk hosts` shows.",
        )
    store.remove(status_path(store.root, found[0].id))
    return found[0]
