"""The four kinds of proof."""

from enum import StrEnum

from airflow_provider_cuzk.errors import BadInputError


class Kind(StrEnum):
    POREP = "porep"
    WINDOW_POST = "window-post"
    WINNING_POST = "winning-post"
    SNAP_DEALS = "snap-deals"

    @classmethod
    def parse(cls, text: str) -> "Kind":
        try:
            return cls(str(text).strip().lower().replace("_", "-"))
        except ValueError:
            raise BadInputError(
                f"{str(text)[:80]!r} is not a kind of proof", f"Use one of: {', '.join(cls)}."
            ) from None

    @property
    def is_post(self) -> bool:
        return self in (Kind.WINDOW_POST, Kind.WINNING_POST)

    @property
    def priority(self) -> int:
        """Higher goes first: WinningPoSt has seconds, WindowPoSt minutes, sealing days."""
        return {Kind.WINNING_POST: 2, Kind.WINDOW_POST: 1}.get(self, 0)

    @property
    def dag_id(self) -> str:
        return f"cuzk_{self.name.lower()}"

    @property
    def flags(self) -> tuple[str, ...]:
        """What an input of this kind may leave to flags."""
        if self is Kind.POREP:
            return ("miner", "sector", "registered_proof", "circuit_proofs")
        if self is Kind.SNAP_DEALS:
            return ("miner", "sector", "registered_proof", "comm_r_old", "comm_r_new", "comm_d_new")
        return ("miner", "registered_proof", "randomness")


FLAG_HELP = {
    "miner": "The miner, as f01000, t01000 or 1000.",
    "sector": "The sector's number.",
    "registered_proof": "The proof type, by number or by name.",
    "randomness": "The PoSt randomness: 32 bytes in hex or base64.",
    "comm_r_old": "The sector key's commitment, as a CID, in hex or in base64.",
    "comm_r_new": "The new sealed commitment, as a CID, in hex or in base64.",
    "comm_d_new": "The new unsealed commitment, as a CID, in hex or in base64.",
    "circuit_proofs": "For non-interactive PoRep: the circuit proofs, not their aggregate.",
}


JOB_OPTIONS = ("force", "deadline", "job_name", *FLAG_HELP)
"""What goes with an `input`: as operator arguments, as Params, and in the inbox."""


def option_name(field: str) -> str:
    return "--" + field.replace("_", "-")
