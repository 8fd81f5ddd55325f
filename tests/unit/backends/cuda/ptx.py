"""Executes straight-line PTX for one thread. Anything it does not know is an error."""

import operator
import re

_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_SHIFTS = {"shl": operator.lshift, "shr": operator.rshift}
_COMPARISONS = {"eq": operator.eq, "ne": operator.ne}


def instructions(ptx, kernel):
    body = ptx[ptx.index(f".entry {kernel}(") :]
    body = re.sub(r"//.*", "", body[body.index("{") + 1 : body.index("\n}")])
    for statement in map(str.strip, body.split(";")):
        if statement and not statement.startswith("."):
            opcode, *rest = statement.split(None, 1)
            yield opcode.split("."), re.findall(r"\{[^}]*\}|[^,\s]+", "".join(rest))


class Thread:
    """`memory` is a bytearray, and `parameters` are addresses in it."""

    def __init__(self, memory, parameters):
        self.memory, self.parameters, self.registers = memory, parameters, {}
        self.flag = None
        """Which kind of chain set it, and to what."""

    def run(self, program):
        for (name, *modifiers), operands in program:
            if name == "ret":
                return
            bits = 1 if modifiers[-1] == "pred" else int(modifiers[-1][1:])
            if name in ("ld", "st"):
                self._transfer(name, modifiers, bits // 8, operands)
            else:
                values = [self._value(each) % (1 << bits) for each in operands[1:]]
                self.registers[operands[0]] = self._compute(name, modifiers, bits, values)

    def _value(self, operand):
        return self.registers[operand] if operand.startswith("%") else int(operand.rstrip("U"), 0)

    def _compute(self, name, modifiers, bits, values):
        mask = (1 << bits) - 1
        if name in ("mov", "cvta"):
            return values[0]
        if name == "selp":
            return values[0] if values[2] else values[1]
        if name == "setp":
            return int(_COMPARISONS[modifiers[0]](*values))
        if name == "neg":
            return -values[0] & mask
        if name in _LOGIC or (name in _SHIFTS and modifiers[-1][0] != "s"):
            return (_LOGIC | _SHIFTS)[name](*values) & mask
        if name in ("mul", "mad", "madc"):
            assert modifiers[0] == "lo" or (modifiers[0], modifiers[-1][0]) == ("hi", "u")
            product = values[0] * values[1] >> (bits if modifiers[0] == "hi" else 0) & mask
            values, chain = [product, *values[2:]], "add"
        else:
            assert name in ("add", "addc", "sub", "subc"), name
            chain = name[:3]
        incoming = 0
        if name.endswith("c"):
            assert self.flag is not None, "the flag is read before it is set"
            assert self.flag[0] == chain, "a carry is read as a borrow, or the reverse"
            incoming, self.flag = self.flag[1], None
        wide = sum(values) + incoming if chain == "add" else values[0] - values[1] - incoming
        if "cc" in modifiers:
            self.flag = chain, wide >> bits & 1
        return wide & mask

    def _transfer(self, name, modifiers, size, operands):
        data, place = operands if name == "ld" else operands[::-1]
        base, _, offset = place.strip("[]").partition("+")
        if "param" in modifiers:
            self.registers[data] = self.parameters[int(base.rpartition("_")[2])]
            return
        address = self.registers[base] + int(offset or 0)
        for register in re.findall(r"[^{},\s]+", data):
            span = slice(address, address + size)
            if name == "ld":
                self.registers[register] = int.from_bytes(self.memory[span], "little")
            else:
                self.memory[span] = self._value(register).to_bytes(size, "little")
            address += size
