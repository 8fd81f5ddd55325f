"""Each partition's share of the vanilla proofs, so that its synthesis reads no other's."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from airflow_provider_cuzk.errors import DamagedFileError
from airflow_provider_cuzk.groth16.arrayfile import ArrayFile, writing
from airflow_provider_cuzk.jobs.job import Job

_CONTENT, _VERSION = "vanilla proof", 1


def write_partition_input(path: Path, job: Job, partition: int) -> int:
    """Returns its size."""
    each = job.statement.proof_type.vanilla_per_partition
    own = range(len(job.vanilla))[partition * each :][:each]
    with writing(path, _CONTENT, _VERSION) as writer:
        writer.facts.update(first=own.start, end=own.stop, total=len(job.vanilla))
        for index in own:
            writer.add(str(index), job.vanilla[index])
    return sum(len(job.vanilla[index]) for index in own)


def read_partition_input(path: Path) -> list[bytes]:
    """As many items as the whole job has. Those of other partitions are empty."""
    file = ArrayFile(path, _CONTENT, _VERSION)
    first, end, total = (int(file.facts[name]) for name in ("first", "end", "total"))
    return [
        file.array(str(n), np.uint8).tobytes() if first <= n < end else b"" for n in range(total)
    ]


def has_partition_input(path: Path) -> bool:
    with suppress(DamagedFileError):
        ArrayFile(path, _CONTENT, _VERSION)
        return True
    return False
