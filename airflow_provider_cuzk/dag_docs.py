"""What the packaged DAGs that are built on `ProofTaskGroup` all say in their `doc_md`."""

STARTING = """\
Start it with `airflow-cuzk submit FILE --out proof.bin`, or trigger it with `input` set to the
file's path as the workers see it. The form explains the other Params.
"""

_TASKS = """\
| Task | What it does |
|---|---|
{rows}\
| `proof.plan` | Checks the input and the parameters, and cuts the job into partitions. |
| `proof.partition.synthesize` | Computes one partition's witness. |
| `proof.partition.prove` | Proves that partition on a GPU or the CPU. |
| `proof.assemble` | Joins the proofs, and has Filecoin's verifier check the whole. |

The run's *Proving* tab has the proof, or the cause of a failure. Any task is safe to clear,
because what is proved already is kept.
"""


def describe_tasks(**earlier: str) -> str:
    """The table of a DAG's tasks. `earlier` says what those before the task group do."""
    return _TASKS.format(rows="".join(f"| `{name}` | {what} |\n" for name, what in earlier.items()))
