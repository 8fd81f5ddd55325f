"""However a job is spelt, it has the same identity."""

import base64
import gzip
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.jobs.inputs.parse import parse_job
from tests.support import material, shapes
from tests.support.shapes import CASES, SHAPES

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
EXTRAS = [None, 1.5, 'a "note" with [{, and \\', "Zoë \N{ROCKET}", [[{"miner": "f09"}]]]
FIELDS = {
    **dict.fromkeys(("Miner", "miner_id"), "miner"),
    **dict.fromkeys(("SectorNum", "sector_id", "Number"), "sector"),
    "ProofType": "registered_proof",
    "old_r": "comm_r_old",
    "new_r": "comm_r_new",
    "new_d": "comm_d_new",
}


class Speller:
    """Rewrites each part of an input in a way that Hypothesis picks."""

    def __init__(self, draw, job):
        self.draw, self.job = draw, job

    def pick(self, *choices):
        return choices[self.draw(st.integers(0, len(choices) - 1))]

    def cased(self, text):
        return self.pick(text, text.upper(), text.lower(), f" {text} ")

    def wrapped(self, text):
        width, end = self.pick(len(text), 76, 64, 61), self.pick("\n", "\r\n")
        return end.join(text[start : start + width] for start in range(0, len(text), width))

    def proof(self, data):
        return self.wrapped(self.pick(shapes.b64(data), data.hex(), "0x" + data.hex().upper()))

    def proofs(self):
        vanilla = list(self.job.vanilla)
        if self.job.statement.kind.is_post:
            repeats = self.draw(st.lists(st.sampled_from(range(len(vanilla))), max_size=2))
            order = self.draw(st.permutations([*range(len(vanilla)), *repeats]))
            vanilla = [vanilla[index] for index in order]
        return [self.proof(each) for each in vanilla]

    def field(self, name, *, is_flag=False):
        statement, proof_type = self.job.statement, self.job.statement.proof_type
        value = getattr(statement, name)
        if name == "kind":
            return self.cased(self.pick(value.value, value.name))
        if name == "miner":
            return self.pick(value, str(value), self.cased(f"f0{value}"), f"t0{value}")
        if name == "sector":
            return self.pick(value, str(value))
        if name == "registered_proof":
            go = proof_type.go_pattern.format(proof_type.size)
            enum = {Kind.POREP: "Seal", Kind.SNAP_DEALS: "Update"}.get(statement.kind, "PoSt")
            full = f"abi.Registered{enum}Proof_{go}", f"Registered{enum}Proof::{value}"
            number = proof_type.number
            return self.pick(self.cased(self.pick(value, go, *full)), number, str(number))
        if name == "randomness":
            value = value[:31] + bytes([value[31] | self.pick(0, 0x40, 0x80, 0xC0)])
        text, numbers = shapes.b64(value), list(value)
        forms = [self.cased(value.hex()), "0x" + value.hex(), text, text.rstrip("="), numbers]
        if name.startswith("comm_"):
            forms += [self.cased(shapes.cid(name, value)), {"/": shapes.cid(name, value)}]
        return self.pick(*forms, *([value, str(numbers)] if is_flag else []))

    def member(self, key, value):
        name = FIELDS.get(key, key)
        if name in type(self.job.statement).model_fields:
            return self.field(name)
        if key in ("vanilla", "Proofs"):
            return self.proofs()
        if key == "SectorSize":
            return self.pick(value, str(value), self.cased(self.job.statement.proof_type.size))
        if key == "Phase1Out":
            return self.wrapped(self.encoded_commit1(value))
        return self.object(value) if isinstance(value, dict) and key != "vanilla_proofs" else value

    def object(self, document):
        members = [(key, self.member(key, value)) for key, value in document.items()]
        members += self.pick([], [("remarks", self.pick(*EXTRAS))])
        return dict(self.draw(st.permutations(members)))

    def encoded_commit1(self, text):
        return shapes.b64(shapes.compact(self.object(json.loads(base64.b64decode(text)))))

    def json(self, data):
        document = json.loads(data)
        document = self.proofs() if isinstance(document, list) else self.object(document)
        text = json.dumps(document, ensure_ascii=self.pick(True, False))
        # Python indents slowly, so this breaks the lines before keys instead.
        text = re.sub(r', (?="\w+": )', self.pick(", ", ",\n  ", ",\r\n\t"), text)
        return self.pick(text, text.replace("\\n", "\n").replace("\\r", "\r"))

    def file(self, name):
        shape = SHAPES[name]
        data = shape.write(self.job)
        if shape.form != "binary":
            if shape.form == "json":
                text = self.json(data)
            elif shape.is_one_sector:
                text = self.proof(self.job.vanilla[0])
            else:
                text = self.wrapped(self.encoded_commit1(data))
            text = self.pick("", " \r\n") + text + self.pick("", "\n", "\r\n\r\n")
            data = text.encode(self.pick(*ENCODINGS))
        parts = self.pick([], [data], [data[:101], data[101:]])
        return b"".join(gzip.compress(part, 1) for part in parts) or data

    def flags(self, name):
        """Those that the shape needs, and some that only repeat it."""
        needed = SHAPES[name].flags(self.job).keys() - {"kind"}
        known = SHAPES["hex array"].flags(self.job)
        chosen = [each for each in known if each in needed or self.pick(False, True)]
        return {each: self.field(each, is_flag=True) for each in chosen}


@pytest.mark.parametrize(("name", "kind"), CASES)
@settings(max_examples=20)
@given(data=st.data())
def test_each_spelling_is_the_same_job(name, kind, data):
    has_many = kind == "window-post" and not SHAPES[name].is_one_sector
    job = material.job(kind, sectors=5) if has_many else material.job(kind)
    speller = Speller(data.draw, job)
    assert parse_job(speller.file(name), speller.flags(name)).digest == job.digest


def test_keys_match_in_any_letter_case_as_they_do_in_go():
    job = material.job("porep")
    document = {key.lower(): value for key, value in json.loads(shapes.lotus_c1(job)).items()}
    assert parse_job(shapes.compact(document), {}).digest == job.digest
