"""Kernels that hold one operation each.

`python -m tests.unit.backends.cuda.probes` prints what they cost.
"""

from airflow_provider_cuzk.backends.cuda import sources
from tests.unit.backends.cuda import nvrtc

OPERATIONS = {"add": "*a + *b", "sub": "*a - *b", "mul": "*a * *b", "radix": "a->times_radix()"}
FIELDS = ("Fr", "Fp", "Fp2")


def field_source():
    kernels = [
        f"KERNEL(32) {field}_{name}({field}* out, const {field}* a, const {field}* b)"
        f" {{ *out = {text}; }}"
        for field in FIELDS
        for name, text in (OPERATIONS | {"square": "a->square()"}).items()
        if (field, name) != ("Fp2", "radix")
    ]
    # The interpreter follows no calls.
    return sources.expand('#include "field.cuh"').replace(
        "static OUTLINE", "static INLINE"
    ) + "\n".join(kernels)


def main():
    for architecture in 80, 90:
        compiled = [nvrtc.compile_for(field_source(), architecture)]
        compiled += [
            nvrtc.compile_for(sources.source(name), architecture) for name in sources.MODULES
        ]
        for module, each in zip(("field", *sources.MODULES), compiled, strict=True):
            for kernel, opcodes in each.instructions().items():
                wide = sum(opcode.startswith("IMAD.WIDE") for opcode in opcodes)
                counts = each.registers[kernel], len(opcodes), wide
                print(
                    "sm_{} {}.{}: {} registers, {} instructions, {} wide".format(
                        architecture, module, kernel, *counts
                    )
                )


if __name__ == "__main__":
    main()
