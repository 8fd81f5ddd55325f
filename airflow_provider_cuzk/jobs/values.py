"""Miners, sector numbers and 32-byte values, as people write them."""

import base64
import binascii
import re

from airflow_provider_cuzk.backends.base import R
from airflow_provider_cuzk.errors import BadInputError

_SEALED, _UNSEALED = (0xF102, 0xB401), (0xF101, 0x1012)


def quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def parse_number(name: str, value: object) -> int:
    text = str(value).strip()
    if not re.fullmatch(r"[0-9]{1,20}", text) or int(text) >= 1 << 64:
        raise BadInputError(f"{name} must be a whole number below 2^64, not {quoted(value)}")
    return int(text)


def parse_miner(value: object) -> int:
    match = re.fullmatch(r"(?:[ft]0)?([0-9]{1,19})", str(value).strip().lower())
    if not match:
        raise BadInputError(
            f"{quoted(value)} is not a miner", "Write it as f01000, t01000 or 1000."
        )
    return int(match[1])


def parse_base64(name: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise BadInputError(f"{name} must be a base64 string, not {quoted(value)}")
    try:
        return base64.b64decode("".join(value.split()), validate=True)
    except ValueError as error:
        raise BadInputError(f"{name} is not base64: {error}") from None


def parse_bytes32(name: str, value: object) -> bytes:
    """From bytes, hex or base64."""
    if isinstance(value, bytes) and len(value) == 32:
        return value
    text = value.strip() if isinstance(value, str) else ""
    if re.fullmatch(r"(0x)?[0-9a-f]{64}", text, re.IGNORECASE):
        return bytes.fromhex(text[-64:])
    if re.fullmatch(r"[A-Za-z0-9+/]{43}=?", text):
        return binascii.a2b_base64(text[:43] + "=")
    raise BadInputError(f"{name} must be 32 bytes in hex or base64, not {quoted(value)}")


def parse_commitment(name: str, value: object) -> bytes:
    """As `parse_bytes32`, or from a CID of the right codec."""
    if isinstance(value, str) and re.fullmatch(r"bag[a-z2-7]{55,70}", value.strip().lower()):
        commitment = _cid_digest(name, value.strip().lower())
    else:
        commitment = parse_bytes32(name, value)
    if not 0 < int.from_bytes(commitment, "little") < R:
        raise BadInputError(f"{name} is not a commitment: it is zero, or too large for the field")
    return commitment


def _cid_digest(name: str, text: str) -> bytes:
    from multiformats import multibase, varint  # Slow to import, and rarely needed.

    try:
        rest = memoryview(multibase.decode(text))
        fields = []
        for _ in range(4):
            number, _, rest = varint.decode_raw(rest)
            fields.append(number)
    except (ValueError, KeyError) as error:
        raise BadInputError(f"{name} is not a CID: {error}") from None
    version, codec, hash_code, length = fields
    sealed = name.startswith("comm_r")
    if (codec, hash_code) != (_SEALED if sealed else _UNSEALED):
        wanted = (
            "a sealed CID (bagboea4b5abc...)" if sealed else "an unsealed CID (baga6ea4seaq...)"
        )
        raise BadInputError(f"{name} must be {wanted}, not {text}")
    if (version, length, len(rest)) != (1, 32, 32):
        raise BadInputError(f"{name} is not a whole CID: {text}")
    return bytes(rest)
