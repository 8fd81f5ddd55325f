"""What a file says by itself, and what flags may add."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import ProofType

Flags = Mapping[str, object]
"""`kind` and the names in `FLAG_HELP`. None, False and empty text or bytes mean not given."""


@dataclass(frozen=True)
class Content:
    kinds: tuple[Kind, ...]
    """Those that its shape allows."""
    fields: Mapping[str, object]
    """Under the statement's names, still spelt as in the file."""
    vanilla: Callable[[ProofType], list[bytes]]
    """Decoding needs the type, which may come from a flag."""
    sector_size: int | None = None
    usual_miner: int | None = None
    shows_its_end: bool = True
    """False if only the vanilla check can tell a whole file from a half-written one."""
