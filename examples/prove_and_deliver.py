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
    task_defaults,
)


def step(name: str) -> dict:
    return {"task_id": name, **task_defaults("window-post", name)}


with DAG(
    "prove_and_deliver",
    params={"directory": Param(type="string"), "randomness": Param(type="string")},
    is_paused_upon_creation=False,
):
    plan = PlanProofOperator(
        input="{{ params.directory }}/vanilla.json",
        registered_proof="StackedDrgWindow2KiBV1_1",
        miner="f01000",
        randomness="{{ params.randomness }}",
        kind="window-post",
        **step("plan"),
    )

    @task
    def note_timing(proved: dict) -> dict:
        print(f"Partition {proved['partition']} took {proved['report']['seconds']} s")
        return proved

    @task_group
    def partition(entry: dict):
        witness = SynthesizeOperator(partition=entry, **step("synthesize"))
        return note_timing(ProveOperator(partition=witness.output, **step("prove")).output)

    @task
    def deliver(result: dict, directory: str) -> None:
        Path(directory, "proof.bin").write_bytes(CuzkHook().read_proof(result["job_id"]))

    proofs = partition.expand(entry=plan.output)
    assemble = AssembleProofOperator(partitions=proofs, **step("assemble"))
    deliver(assemble.output, "{{ params.directory }}")
