"""Vanilla proofs that come without their statement: an array of them, or one sector's alone."""

import struct
from collections.abc import Callable
from contextlib import suppress

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.jobs import values
from airflow_provider_cuzk.jobs.inputs.content import Content

_POSTS = (Kind.WINDOW_POST, Kind.WINNING_POST)
_CHALLENGE_COUNTS = (10, 66)
_APEX_COUNTS = (8, 128)


def array(items: list[str]) -> Content:
    decode, head = decoder(items), values.peek(items[0])
    if is_one_sector(head):
        return Content(_POSTS, {}, decode)
    # A SnapDeals proof starts with comm_c and the count of its apex leaves.
    if len(head) >= 40 and int.from_bytes(head[32:40], "little") in _APEX_COUNTS:
        return Content((Kind.SNAP_DEALS,), {}, decode)
    # The first proof is damaged, which the check will say in the terms of the kind given.
    return Content((*_POSTS, Kind.SNAP_DEALS), {}, decode)


def decoder(items: object) -> Callable[[ProofType], list[bytes]]:
    if not isinstance(items, list):
        raise BadInputError(f"the vanilla proofs must be an array, not {values.described(items)}")
    if not items:
        raise BadInputError("the input has no vanilla proofs")
    for index, item in enumerate(items):
        if not isinstance(item, str):
            raise BadInputError(
                f"vanilla proof {index} must be a base64 or hex string, "
                f"not {values.described(item)}"
            )
    return lambda proof_type: [
        values.parse_binary(_name(proof_type.kind, index, item), item)
        for index, item in enumerate(items)
    ]


def is_one_sector(data: bytes) -> bool:
    """After its number and comm_r, a PoSt proof counts one sector and its challenges."""
    if len(data) < 56:
        return False
    sectors, challenges = struct.unpack_from("<QQ", data, 40)
    return bool(sectors == 1 and challenges in _CHALLENGE_COUNTS)


def one_sector(data: bytes) -> Content:
    return Content(_POSTS, {}, lambda _: [data], shows_its_end=False)


def _name(kind: Kind, index: int, text: str) -> str:
    if not kind.is_post:
        return f"the vanilla proof of partition {index}"
    with suppress(struct.error):
        return f"the vanilla proof of sector {struct.unpack_from('<Q', values.peek(text))[0]}"
    return f"vanilla proof {index}"
