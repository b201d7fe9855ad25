"""Derive C++ for OpenCL from a file of kernels/, so that both runtimes get the same kernels."""

import re
from pathlib import Path

SOURCES = Path(__file__).resolve().with_name("kernels")

BUILT_INS = {
    "threadIdx": "get_local_id",
    "blockIdx": "get_group_id",
    "blockDim": "get_local_size",
    "gridDim": "get_num_groups",
}
GLOBAL_INDEX = r"(?:static_cast<\w+>\()?blockIdx\.([xyz])\)? \* blockDim\.\1 \+ threadIdx\.\1"


def translate(cuda: str) -> str:
    """Rewrites what the macros of kernels/prelude.cl cannot."""
    text, has_warps = re.subn(r"__device__ float warp_sum\(.*?\n}\n", "", cuda, flags=re.S)
    # Without warps, the compiler chooses its own vector width.
    warps = "__attribute__((intel_reqd_sub_group_size(32))) " if has_warps else ""

    def kernel(match: re.Match[str]) -> str:
        parameters = (f"global {p.strip()}" if "*" in p else p.strip() for p in match[2].split(","))
        return f"{warps}kernel void {match[1]}({', '.join(parameters)})"

    text = re.sub(r"#include <.*>\n", "", text)
    text = re.sub(r'extern "C" __global__ void (\w+)\(([^)]*)\)', kernel, text)
    # This is what an OpenCL programmer writes, and what its compilers expect.
    text = re.sub(GLOBAL_INDEX, lambda m: f"get_global_id({'xyz'.index(m[1])})", text)
    built_in = rf"\b({'|'.join(BUILT_INS)})\.([xyz])\b"
    return re.sub(built_in, lambda m: f"{BUILT_INS[m[1]]}({'xyz'.index(m[2])})", text)


def source(file: str) -> str:
    return (SOURCES / "prelude.cl").read_text() + translate((SOURCES / f"{file}.cu").read_text())
