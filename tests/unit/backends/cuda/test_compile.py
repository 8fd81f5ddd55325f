"""What NVIDIA's own compiler makes of the kernels."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_provider_cuzk.backends.cuda import sources
from airflow_provider_cuzk.backends.curve import Fp2
from airflow_provider_cuzk.backends.moduli import P, R
from tests.support import vectors
from tests.unit.backends.cuda import nvrtc, probes, ptx

ARCHITECTURES = (75, 80, 86, 89, 90, 120)
TARGETS = [
    *((12, each) for each in ARCHITECTURES),
    (13, 90),
    *(pytest.param(13, each, marks=pytest.mark.slow) for each in ARCHITECTURES if each != 90),
]


@pytest.mark.parametrize(("major", "architecture"), TARGETS)
def test_every_kernel_compiles_without_spills(major, architecture):
    def compile_module(module):
        return nvrtc.compile_for(sources.source(module), architecture, major)

    with ThreadPoolExecutor(2) as pool:
        modules = dict(zip(sources.MODULES, pool.map(compile_module, sources.MODULES), strict=True))
    for name, compiled in modules.items():
        assert compiled.registers.keys() == sources.signatures(name).keys()
        assert compiled.spilled_bytes.keys() >= compiled.registers.keys()
        assert not {key: count for key, count in compiled.spilled_bytes.items() if count}, name
        assert "warning" not in compiled.log
        assert not re.search(
            r"\.param \.[ub](8|16|32) \w+_param_\d+,?\n",
            "".join(re.findall(r"\.entry \w+\([^)]*\)", compiled.ptx)),
        )


def test_a_spill_would_be_seen():
    squeezed = sources.source("g1").replace("KERNEL(128) accumulate", "KERNEL(1024) accumulate")
    assert nvrtc.compile_for(squeezed, 90).spilled_bytes["accumulate"] > 0


def execute(program, size, *operands):
    """Each operand is a list of integers of `size` bytes."""
    data = [b"".join(part.to_bytes(size, "little") for part in each) for each in operands]
    length = len(data[0])
    memory = bytearray(length) + b"".join(data)
    ptx.Thread(memory, [0, length, 2 * length]).run(program)
    return [int.from_bytes(memory[at : at + size], "little") for at in range(0, length, size)]


def program_of(kernel):
    return list(ptx.instructions(nvrtc.compile_for(probes.field_source(), 90).ptx, kernel))


def edges(modulus):
    ones = (1 << modulus.bit_length() - 1) - 1
    return [
        0,
        1,
        modulus - 1,
        modulus // 2 + 1,
        ones,
        ones ^ 0xFFFFFFFF << 32,
        *(pow(x, 5, modulus) for x in vectors.scalars(4)),
    ]


@pytest.mark.parametrize(("field", "modulus", "size"), [("Fr", R, 32), ("Fp", P, 48)])
@pytest.mark.parametrize("operation", probes.OPERATIONS)
def test_the_inline_ptx_matches_big_integers(field, modulus, size, operation):
    program, radix = program_of(f"{field}_{operation}"), 1 << 8 * size
    assert any("cc" in opcode for opcode, _ in program)
    for a, b in itertools.product(edges(modulus), repeat=2):
        product = a * b * pow(radix, -1, modulus)
        expected = {"add": a + b, "sub": a - b, "mul": product, "radix": a * radix}[operation]
        assert execute(program, size, [a], [b]) == [expected % modulus]


@pytest.mark.parametrize("operation", ["mul", "square"])
def test_the_ptx_of_the_extension_field(operation):
    program, values = program_of(f"Fp2_{operation}"), edges(P)
    for shift in range(len(values)):
        a0, a1, b0, b1 = (values[(shift * step + step) % len(values)] for step in (1, 3, 7, 9))
        a, b = Fp2(a1, a0), Fp2(b1, b0)
        expected = a * (a if operation == "square" else b) / Fp2(0, 1 << 384)
        assert execute(program, 48, [a0, a1], [b0, b1]) == [expected.real, expected.imaginary]


def test_the_interpreter_notices_a_broken_chain():
    program = program_of("Fr_mul")
    chain_starts = [opcode for opcode, _ in program if opcode[:3] == ["mad", "lo", "cc"]]
    chain_starts[-1].remove("cc")
    chain_starts[-2].remove("cc")
    with pytest.raises(AssertionError, match=r"before it is set|read as a borrow"):
        execute(program, 32, [R - 1], [R - 2])
