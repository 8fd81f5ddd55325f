"""A process that reserves and releases until it is killed, and says when it holds what."""

import os
import random
import sys
import time
from pathlib import Path

from airflow_provider_cuzk.resources.ledger import Ledger
from airflow_provider_cuzk.resources.ledger_state import Rules
from tests.support.entries import entry

CAPACITY = 100
DEVICES = {f"cpu{index}": 1 for index in range(8)}


def main(directory, seed, rounds):
    source, ledger = random.Random(seed), Ledger(directory / "ledger")
    with (directory / "journal").open("ab", buffering=0) as journal:
        for number in range(rounds):
            request = entry(
                source.choice([3, 3, 8, 20, 70]),
                step="prove",
                id=f"{os.getpid()}-{number}",
                since=time.time(),
                pipelines=DEVICES,
                rules=Rules(capacity=CAPACITY),
            )
            with ledger.reserve(request, lambda _: None) as held:
                journal.write(f"take {os.getpid()} {held.bytes} {held.device}\n".encode())
                time.sleep(source.uniform(0, 0.04))
                journal.write(f"give {os.getpid()}\n".encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
