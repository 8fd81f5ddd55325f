"""Typed DAG Params, which give the UI its trigger form."""

from typing import Any

from airflow.sdk import DAG, Param

from airflow_provider_cuzk.deadlines import DEADLINE_HELP
from airflow_provider_cuzk.kinds import FLAG_HELP, JOB_OPTIONS, Kind

_FLAG_TYPES = {
    "miner": ["null", "string", "integer"],
    "sector": ["null", "integer"],
    "registered_proof": ["null", "string", "integer"],
}


def proof_params(kind: str) -> dict[str, Param]:
    """`input`, `force`, `deadline`, `job_name`, and the flags that this kind of input may need."""
    params = {
        "input": Param(
            type="string",
            minLength=1,
            title="Input",
            description="The path or file: URI of the input, as the workers see it.",
        ),
        "force": Param(
            False,
            type="boolean",
            title="Force",
            description="Prove again, even if the store has this proof.",
        ),
        "deadline": Param(
            None, type=["null", "string"], title="Deadline", description=DEADLINE_HELP
        ),
        "job_name": Param(
            None,
            type=["null", "string"],
            title="Name",
            description="What the Proving page calls the job. Default: the name of its file.",
        ),
    }
    for name in Kind.parse(kind).flags:
        switch = name == "circuit_proofs"
        params[name] = Param(
            False if switch else None,
            type="boolean" if switch else _FLAG_TYPES.get(name, ["null", "string"]),
            description=FLAG_HELP[name],
            section="What the file does not carry",
        )
    return params


def arguments_from_params(dag: DAG) -> dict[str, Any]:
    """Operator arguments that take their values from the DAG's `proof_params`, at run time."""
    return {name: dag.param(name) for name in ("input", *JOB_OPTIONS) if name in dag.params}
