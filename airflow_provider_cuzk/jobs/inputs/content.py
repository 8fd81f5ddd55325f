"""What a file says by itself, and what flags may add."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import ProofType

Flags = Mapping[str, object]
"""What a user gives beside a file, under `kind` and the names in `FLAG_HELP`.

None, False and empty text or bytes mean not given.
"""


@dataclass(frozen=True)
class Content:
    """What an input file holds, before flags are applied."""

    kinds: tuple[Kind, ...]
    """The kinds of proof that its format allows."""
    fields: Mapping[str, object]
    """Its values, under the statement's names but still spelt as in the file."""
    vanilla: Callable[[ProofType], list[bytes]]
    """Decodes the vanilla proofs. That needs the proof type, which may come from a flag."""
    sector_size: int | None = None
    usual_miner: int | None = None
    shows_its_end: bool = True
    """Whether parsing notices a half-written file. If not, only the vanilla check can."""
