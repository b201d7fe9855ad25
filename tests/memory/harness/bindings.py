"""Turns NVIDIA's headers into cffi modules, so that layouts and numbers in tests are NVIDIA's."""

import compileall
import re
import subprocess
from pathlib import Path

from cffi import FFI

HEADERS = {
    "driver": "cuda13/include/cuda.h",
    "runtime13": "cuda13/include/cuda_runtime_api.h",
    "runtime12": "cuda12/include/cuda_runtime_api.h",
}


def preprocess(header, *flags):
    command = ["cc", "-E", "-xc", "-D__attribute__(x)=", "-D_Alignas(x)=", f"-I{header.parent}"]
    return subprocess.check_output([*command, *flags, header], text=True)


def declarations(header):
    pieces = re.split(r'(?m)^# \d+ "(.*)".*$', preprocess(header))
    files, texts = pieces[1::2], pieces[2::2]
    own = (t for f, t in zip(files, texts, strict=True) if Path(f).is_relative_to(header.parent))
    text = re.sub(r"(?m)^#.*$", "", "".join(own))
    # cffi computes no sizeof, which only structures that these tests never pass have.
    text = re.sub(r"\[.*sizeof.*\]", "[]", text)
    # Nor does it pass a union by value. A location's is no larger than its `id`.
    return re.sub(r"union\s*\{\s*int id;[^}]*\}\s*localized;\s*\};", "int id;", text)


def macros(header):
    """Each function's versioned name, and each flag's number."""
    pattern = r"(?m)^#define ((?:cu|CU)\w+) (?:__CUDA\w+\()?(cu\w+_v\d|0x[0-9a-fA-F]+)\)? *$"
    return dict(re.findall(pattern, preprocess(header, "-dM")))


def write_bindings(sdk, folder):
    for api, name in HEADERS.items():
        ffi = FFI()
        ffi.cdef(declarations(sdk / name))
        ffi.set_source(api, None)
        path = folder / f"{api}.py"
        ffi.emit_python_code(str(path))
        path.write_text(f"{path.read_text()}\nMACROS = {macros(sdk / name)!r}\n")
    compileall.compile_dir(folder, quiet=1)
