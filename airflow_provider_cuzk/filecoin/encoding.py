"""How Filecoin turns a miner, and any 32 bytes, into a circuit's input."""


def prover_id(miner: int) -> bytes:
    """The actor's number in LEB128, padded to 32 bytes."""
    encoded = bytearray()
    while miner >= 0x80:
        encoded.append(miner & 0x7F | 0x80)
        miner >>= 7
    return bytes([*encoded, miner]).ljust(32, b"\0")


def to_field(value: bytes) -> bytes:
    """Clears the top two bits, as Filecoin does to make 32 bytes a scalar."""
    return value[:31] + bytes([value[31] & 0x3F])
