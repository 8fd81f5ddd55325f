"""Recognises a user's input by its content, and turns it and the flags into a job."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.proof_types import ProofType, find_type
from airflow_provider_cuzk.jobs.job import FORMAT, PARSERS, VERSION, Job, option_name
from airflow_provider_cuzk.jobs.values import parse_base64, parse_number, quoted
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.settings import local_path
from airflow_provider_cuzk.units import GiB, format_size

MAX_INPUT_BYTES = 2 * GiB
_LOTUS_BENCH_MINER = 1000
_SHAPES = (
    "Inputs are our job files, lotus-bench's c1.json, or JSON arrays of base64 vanilla proofs."
)

Flags = Mapping[str, object]
"""`kind` and the names in `FLAG_HELP`. None and the empty string mean not given."""


@dataclass(frozen=True)
class _Content:
    """What a file says by itself."""

    kinds: tuple[Kind, ...]
    fields: dict[str, object]
    vanilla: list[bytes]
    default_miner: int | None = None


def input_path(location: str | Path) -> Path:
    try:
        return local_path(str(location))
    except ValueError as error:
        raise BadInputError(f"the input cannot be read: {error}") from None


def guess_kind(path: Path, flags: Flags) -> Kind | None:
    """From the flags and the file's first bytes, to rank the work before it may be read."""
    if flags.get("kind"):
        return Kind.parse(str(flags["kind"]))
    if flags.get("randomness"):
        with suppress(BadInputError):
            posts = (Kind.WINDOW_POST, Kind.WINNING_POST)
            return find_type(flags.get("registered_proof"), posts).kind
    if os.path.isfile(path):  # noqa: PTH113 - it never raises. A pipe can be read only once.
        with suppress(OSError, BadInputError), path.open("rb") as file:
            if named := re.search(rb'"kind": *"([a-z-]+)"', file.read(512)):
                return Kind.parse(named[1].decode())
    return None


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            # Not `read(limit)`, which would allocate that much first.
            data = bytearray()
            while len(data) <= limit and (piece := file.read(1 << 24)):
                data += piece
    except OSError as error:
        raise BadInputError(f"{path} cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise BadInputError(f"{path} is larger than {format_size(limit)}")
    return bytes(data)


def read_job(location: str | Path, flags: Flags | None = None) -> Job:
    """Normalises, but leaves the vanilla proofs to `Job.check`."""
    path = input_path(location)
    data = read_bytes(path, MAX_INPUT_BYTES)
    try:
        return parse_job(data, flags or {})
    except BadInputError as error:
        raise BadInputError(f"{path}: {error.message}", error.remedy) from None


def parse_job(data: bytes, flags: Flags) -> Job:
    content = _recognise(_parse_json(data))
    given = {
        name: value
        for name, value in flags.items()
        if value is not None and value is not False and value != ""
    }
    proof_type = _proof_type(content, given.pop("kind", None), given.pop("registered_proof", None))
    fields = dict(content.fields)
    for name, value in given.items():
        if name not in proof_type.kind.flags:
            raise BadInputError(f"{option_name(name)} does not apply to {proof_type.kind}")
        if name in PARSERS and fields.get(name) is not None:
            _require_agreement(name, fields[name], value)
        fields[name] = value
    if fields.get("miner") is None:
        fields["miner"] = content.default_miner
    return Job.build(proof_type, fields, content.vanilla)


def _require_agreement(name: str, in_file: object, in_flag: object) -> None:
    if PARSERS[name](name, in_file) != PARSERS[name](name, in_flag):
        raise BadInputError(
            f"the file's {name} is {quoted(in_file)}, but {option_name(name)} is {quoted(in_flag)}"
        )


def _proof_type(content: _Content, kind: object, spelling: object) -> ProofType:
    kinds = content.kinds
    if kind is not None:
        wanted = Kind.parse(str(kind))
        if wanted not in kinds:
            raise BadInputError(f"this is an input for {' or '.join(kinds)}, not for {wanted}")
        kinds = (wanted,)
    found = [
        find_type(each, kinds)
        for each in (content.fields.get("registered_proof"), spelling)
        if each is not None
    ]
    if not found:
        raise BadInputError("the input does not name its proof type", "Give --registered-proof.")
    if found[0] != found[-1]:
        raise BadInputError(
            f"the file's proof type is {found[0].name}, but --registered-proof is {found[-1].name}"
        )
    return found[0]


def _parse_json(data: bytes) -> Any:
    if not data.strip():
        raise BadInputError("the file is empty")
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        problem = "the JSON is truncated" if cut else "this is not valid JSON"
        place = f"line {error.lineno}, column {error.colno}"
        raise BadInputError(
            f"{problem}: {error.msg.removesuffix(' at')} at {place}",
            "Copy the whole file again." if cut else _SHAPES,
        ) from None
    except RecursionError:
        raise BadInputError("the JSON is nested too deeply", _SHAPES) from None
    except ValueError as error:
        raise BadInputError(f"this is not JSON text: {error}", _SHAPES) from None


def _recognise(document: Any) -> _Content:
    if isinstance(document, list):
        kinds = (Kind.WINDOW_POST, Kind.WINNING_POST, Kind.SNAP_DEALS)
        return _Content(kinds, {}, _vanilla_list(document))
    if isinstance(document, dict) and document.get("format") == FORMAT:
        return _own_job(document)
    if isinstance(document, dict) and "Phase1Out" in document:
        return _lotus_bench(document)
    raise BadInputError("this JSON is no input that we know", _SHAPES)


def _vanilla_list(items: object) -> list[bytes]:
    if not isinstance(items, list):
        raise BadInputError(f"the vanilla proofs must be an array, not {quoted(items)}")
    return [parse_base64(f"vanilla proof {index}", item) for index, item in enumerate(items)]


def _own_job(document: dict[str, Any]) -> _Content:
    if document.get("version") not in (VERSION, str(VERSION)):
        raise BadInputError(
            f"this job has format version {quoted(document.get('version'))}, and we read {VERSION}",
            "Upgrade airflow-provider-cuzk.",
        )
    kind = Kind.parse(document.get("kind", ""))
    return _Content((kind,), document, _vanilla_list(document.get("vanilla")))


def _lotus_bench(document: dict[str, Any]) -> _Content:
    commit1 = parse_base64("Phase1Out", document["Phase1Out"])
    try:
        fields = _native.commit1_header(commit1)
        proof_type = find_type(fields["registered_proof"], (Kind.POREP,))
        vanilla = proof_type.scheme.commit1_vanilla(commit1)
    except _native.NativeError as error:
        raise BadInputError(f"Phase1Out is not a whole commit-1 output: {error}") from None
    size = parse_number("SectorSize", document.get("SectorSize") or proof_type.sector_size)
    if size != proof_type.sector_size:
        raise BadInputError(f"SectorSize is {size}, but the proof type is {proof_type.name}")
    fields |= {"sector": document.get("SectorNum"), "miner": document.get("Miner")}
    return _Content((Kind.POREP,), fields, vanilla, _LOTUS_BENCH_MINER)
