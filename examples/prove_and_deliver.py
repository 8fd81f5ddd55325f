"""A DAG of your own: finds a deadline's vanilla proofs, proves them and delivers the proof.

It wires the four step operators by hand, to put a task of its own between them. Without that
need, `ProofTaskGroup(kind="window-post", input=..., ...)` does the same in one line.
"""

from pathlib import Path

from airflow.sdk import DAG, Param, task, task_group

from airflow_provider_cuzk import (
    AssembleProofOperator,
    CuzkHook,
    PlanProofOperator,
    ProveOperator,
    SynthesizeOperator,
)

POOL = "cuzk_window_post"

with DAG(
    "prove_and_deliver",
    params={"directory": Param(type="string"), "randomness": Param(type="string")},
    is_paused_upon_creation=False,
):
    plan = PlanProofOperator(
        task_id="plan",
        input="{{ params.directory }}/vanilla.json",
        registered_proof="StackedDrgWindow2KiBV1_1",
        miner="f01000",
        randomness="{{ params.randomness }}",
    )

    @task
    def note_timing(proved: dict) -> dict:
        print(f"Partition {proved['partition']} took {proved['report']['seconds']} s")
        return proved

    @task_group
    def partition(entry: dict):
        witness = SynthesizeOperator(task_id="synthesize", partition=entry, pool=POOL)
        return note_timing(
            ProveOperator(task_id="prove", partition=witness.output, pool=POOL).output
        )

    @task
    def deliver(result: dict, directory: str) -> None:
        Path(directory, "proof.bin").write_bytes(CuzkHook().read_proof(result["job_id"]))

    proofs = partition.expand(entry=plan.output)
    assemble = AssembleProofOperator(task_id="assemble", partitions=proofs)
    deliver(assemble.output, "{{ params.directory }}")
