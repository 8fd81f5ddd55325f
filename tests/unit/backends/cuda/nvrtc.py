"""NVIDIA's compiler and disassembler, which need no GPU. Results are cached by source."""

import ctypes
import hashlib
import pickle
import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib import metadata

from airflow_provider_cuzk.backends.cuda.sources import OPTIONS
from airflow_provider_cuzk.utils.files import atomic_write
from tests.support.material import CACHE

_PACKAGES = {12: "nvidia-cuda-nvrtc-cu12", 13: "nvidia-cuda-nvrtc"}


@dataclass(frozen=True)
class Compiled:
    log: str
    ptx: str
    cubin: bytes

    @property
    def spilled_bytes(self):
        """By function."""
        found = re.findall(r"properties for (\w+)\n.*?(\d+) bytes spill stores", self.log)
        return {name: int(count) for name, count in found}

    @property
    def registers(self):
        """By kernel."""
        found = re.findall(r"entry function '(\w+)'.*?Used (\d+) registers", self.log, re.DOTALL)
        return {name: int(count) for name, count in found}

    def instructions(self):
        """The opcodes of each kernel, with those of the functions that it calls, once."""
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(self.cubin)
            file.flush()
            tool = _file("nvidia-cuda-nvdisasm", r"nvdisasm")
            text = subprocess.run(
                [tool, "-c", file.name], capture_output=True, text=True, check=True
            )
        _, *parts = re.split(r"^\s*\.section\s+\.text\.(\w+)", text.stdout, flags=re.MULTILINE)
        opcode = r"/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+\s+)?((?!NOP)[A-Z][\w.]*)"
        return {
            name: re.findall(opcode, code)
            for name, code in zip(parts[::2], parts[1::2], strict=True)
        }


def _file(package, pattern):
    return next(str(f.locate()) for f in metadata.files(package) if re.fullmatch(pattern, f.name))


@cache
def _library(major):
    ctypes.CDLL(_file(_PACKAGES[major], r"libnvrtc-builtins\.so\.[\d.]+"))
    return ctypes.CDLL(_file(_PACKAGES[major], r"libnvrtc\.so\.\d+"))


def compile_for(code, architecture, major=12):
    options = [*OPTIONS, f"-arch=sm_{architecture}", "--ptxas-options=-v"]
    identity = repr((code, options, metadata.version(_PACKAGES[major])))
    path = CACHE / "nvrtc" / hashlib.sha256(identity.encode()).hexdigest()[:20]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        atomic_write(path, pickle.dumps(_compile(_library(major), code, options)))
    return Compiled(*pickle.loads(path.read_bytes()))


def _compile(library, code, options):
    program = ctypes.c_void_p()
    assert not library.nvrtcCreateProgram(
        ctypes.byref(program), code.encode(), b"k.cu", 0, None, None
    )

    def output(name):
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(library, f"nvrtcGet{name}")(program, buffer)
        return buffer

    flags = (ctypes.c_char_p * len(options))(*(each.encode() for each in options))
    status = library.nvrtcCompileProgram(program, len(options), flags)
    log = output("ProgramLog").value.decode()
    assert status == 0, log
    results = log, output("PTX").value.decode(), output("CUBIN").raw
    library.nvrtcDestroyProgram(ctypes.byref(program))
    return results
