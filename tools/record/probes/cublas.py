"""cuBLAS and cuBLASLt. A and B are contiguous along k, which every type supports."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator
from ctypes import byref, c_double, c_float, c_int, c_int64, c_size_t, c_uint16, c_void_p
from typing import Any, NamedTuple

import torch

from .driver import Library
from .probe import Probe, Values, scalar
from .tensors import DTYPES, TYPE_NAMES, filled, keep, library_path, pointer, probe, uniform

NOT_SUPPORTED, TRANSPOSED, DEFAULT_ALGORITHM, TF32_MATH = 15, 1, -1, 3
DATA_TYPES = {"f32": 0, "f64": 1, "f16": 2, "s8": 3, "s32": 10, "bf16": 14, "e4m3": 28, "e5m2": 29}
COMPUTE_TYPES = {"16F": 64, "32F": 68, "32F_PEDANTIC": 69, "64F": 70, "32I": 72}
COMPUTE_TYPES |= {"32F_FAST_16F": 74, "32F_FAST_16BF": 75, "32F_FAST_TF32": 77}
EPILOGUES = {"none": 1, "bias": 4, "ReLU and bias": 6, "GELU and bias": 36}
TRANSA, EPILOGUE, BIAS_POINTER, FAST_ACCUM = 3, 7, 8, 25  # cublasLtMatmulDescAttributes_t
WORKSPACE_LIMIT, WORKSPACE_BYTES = 1, 32 << 20
SIZE = 256  # Large enough that cuBLAS chooses tensor cores where it may.


class Types(NamedTuple):
    inputs: str
    result: str
    compute: str
    rule: str
    sm: int = 50

    def __str__(self) -> str:
        return f"{self.inputs} to {self.result} in {self.compute}"

    def scales(self) -> tuple[object, object]:
        """An alpha of 1 and a beta of 0."""
        if self.compute == "16F":
            return byref(c_uint16(0x3C00)), byref(c_uint16(0))
        kind: Any = {"64F": c_double, "32I": c_int}.get(self.compute, c_float)
        return byref(kind(1)), byref(kind(0))


@functools.cache
def open_library(name: str) -> tuple[Library, c_void_p]:
    library = Library(library_path(name, 14, 13, 12, 11), NOT_SUPPORTED)
    return library, library.create(
        c_void_p, "cublasCreate_v2" if name == "cublas" else f"{name}Create"
    )


def matrix(tensor: torch.Tensor) -> tuple[c_void_p, int, int]:
    return pointer(tensor), DATA_TYPES[TYPE_NAMES[tensor.dtype]], tensor.shape[1]


def gemm(types: Types, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    library, handle = open_library("cublas")
    c, (alpha, beta) = filled(types.result, 0, len(b), len(a)), types.scales()
    shape = TRANSPOSED, 0, len(a), len(b), a.shape[1]
    operands = alpha, *matrix(a), *matrix(b), beta, *matrix(c)
    compute = COMPUTE_TYPES[types.compute]
    library.call("cublasGemmEx", handle, *shape, *operands, compute, DEFAULT_ALGORITHM)
    return c


def random_inputs(t: str, rows: int, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    scale = 127 if t == "s8" else 1
    return uniform(t, rows, k, seed="a", scale=scale), uniform(t, rows, k, seed="b", scale=scale)


def gemm_ex(types: Types) -> Values:
    t = types.inputs
    values: Values = {}
    for rows, k in ((SIZE, SIZE), (16, 4096), (4, 8)):
        label = f"{rows} x {rows} x {k}"
        values |= keep(gemm(types, *random_inputs(t, rows, k)), types.rule, label=label)
    if t == "s8":
        return values
    # Multiplying by the identity shows how the inputs are rounded.
    identity = torch.eye(SIZE).to(DTYPES[t]).cuda()
    values |= keep(gemm(types, uniform(t, SIZE, SIZE), identity), "equal", label="identity")
    # The first half of each sum overflows in fp16, and the second half cancels it.
    there_and_back = torch.cat([torch.ones(SIZE, SIZE), -torch.ones(SIZE, SIZE)], 1)
    result = gemm(types, filled(t, 1024, SIZE, 2 * SIZE), there_and_back.to(DTYPES[t]).cuda())
    values |= keep(result[0, :4], "equal", label="overflow on the way")
    result = gemm(types, filled(t, 1, SIZE, 16384), filled(t, 0.1, SIZE, 16384))
    return values | keep(result[0, :4], "note", label="a long sum of one sign")


def sgemm(math_mode: int) -> Values:
    library, handle = open_library("cublas")
    (a, b), c = random_inputs("f32", SIZE, SIZE), filled("f32", 0, SIZE, SIZE)
    alpha, beta = byref(c_float(1)), byref(c_float(0))
    operands = alpha, pointer(a), SIZE, pointer(b), SIZE, beta, pointer(c), SIZE
    library.call("cublasSetMathMode", handle, math_mode)
    try:
        library.call("cublasSgemm_v2", handle, 0, 0, SIZE, SIZE, SIZE, *operands)
    finally:
        library.call("cublasSetMathMode", handle, 0)
    return keep(c, "tf32 sums" if math_mode else "f32 sums")


def statuses() -> Values:
    library, handle = open_library("cublas")
    held, one, version = filled("f32", 0, 64), byref(c_float(1)), c_int()
    library.call("cublasGetVersion_v2", handle, byref(version))

    def status(
        own: object = handle, op: int = 0, m: int = 4, ld: int = 4, types: str = "f32 f32 32F"
    ) -> int:
        factor, result, compute = types.split()
        a, c = ((pointer(held), DATA_TYPES[t], ld) for t in (factor, result))
        operands = one, *a, *a, one, *c, COMPUTE_TYPES[compute], DEFAULT_ALGORITHM
        return library.status("cublasGemmEx", own, op, 0, m, 4, 4, *operands)

    found = {
        "no handle": status(own=None),
        "an unknown operation": status(op=9),
        "a negative size": status(m=-1),
        "an empty size": status(m=0),
        "a short leading dimension": status(ld=3),
        "f32 factors in 16F": status(types="f32 f32 16F"),
        "f32 to f16": status(types="f32 f16 32F"),
        "int8 with an odd leading dimension": status(ld=5, types="s8 s32 32I"),
        "an unknown math mode": library.status("cublasSetMathMode", handle, 7),
    }
    return {"version": scalar(version.value, "note")} | {k: scalar(v) for k, v in found.items()}


def lt_matmul(types: Types, epilogue: int, fast: bool = False) -> Values:
    library, handle = open_library("cublasLt")
    (a, b), d = random_inputs(types.inputs, SIZE, 1024), filled(types.result, 0, SIZE, SIZE)
    bias, workspace = uniform(types.result, SIZE), filled("f32", 0, WORKSPACE_BYTES // 4)
    compute = COMPUTE_TYPES[types.compute]
    operation = library.create(c_void_p, "cublasLtMatmulDescCreate", compute, DATA_TYPES["f32"])
    settings = {TRANSA: bytes(c_int(TRANSPOSED)), EPILOGUE: bytes(c_int(epilogue))}
    settings |= {BIAS_POINTER: bytes(pointer(bias))} if epilogue & EPILOGUES["bias"] else {}
    settings |= {FAST_ACCUM: b"\1"} if fast else {}
    for name, value in settings.items():
        library.call("cublasLtMatmulDescSetAttribute", operation, name, value, c_size_t(len(value)))

    def layout(tensor: torch.Tensor) -> c_void_p:
        columns, rows = map(c_int64, tensor.shape)
        sizes = matrix(tensor)[1], rows, columns, rows
        return library.create(c_void_p, "cublasLtMatrixLayoutCreate", *sizes)

    layouts = [layout(each) for each in (a, b, d, d)]
    size, count = c_size_t(WORKSPACE_BYTES), c_int()
    preference = library.create(c_void_p, "cublasLtMatmulPreferenceCreate")
    limit = WORKSPACE_LIMIT, byref(size), c_size_t(ctypes.sizeof(size))
    library.call("cublasLtMatmulPreferenceSetAttribute", preference, *limit)
    algorithm = (c_int64 * 16)()  # A cublasLtMatmulHeuristicResult_t starts with the algorithm.
    query = handle, operation, *layouts, preference, 1, algorithm, byref(count)
    library.call("cublasLtMatmulAlgoGetHeuristic", *query)
    alpha, beta = types.scales()
    inputs = alpha, pointer(a), layouts[0], pointer(b), layouts[1], beta, pointer(d), layouts[2]
    rest = pointer(d), layouts[3], algorithm, pointer(workspace), size, None
    library.call("cublasLtMatmul", handle, operation, *inputs, *rest)
    return keep(d, types.rule)


def probes(sm: int) -> Iterator[Probe]:
    plain = Types("f32", "f32", "32F", "f32 sums")
    tf32 = Types("f32", "f32", "32F_FAST_TF32", "tf32 sums", 80)
    half = Types("f16", "f16", "32F", "f16 mma")
    bfloat = Types("bf16", "bf16", "32F", "16-bit steps", 80)
    for types in (
        *(plain, tf32, half, bfloat),
        Types("f32", "f32", "32F_PEDANTIC", "f32 sums"),
        Types("f32", "f32", "32F_FAST_16F", "tf32 sums", 70),
        Types("f32", "f32", "32F_FAST_16BF", "f16 sums", 80),
        Types("f16", "f16", "16F", "f16 sums", 53),
        Types("f16", "f32", "32F", "f32 sums"),
        Types("bf16", "f32", "32F", "f32 sums", 80),
        Types("f64", "f64", "64F", "f64 sums"),
        Types("s8", "s32", "32I", "bits", 61),
    ):
        if types.sm <= sm:
            yield probe(f"cublasGemmEx {types}", gemm_ex, types)
    yield probe("cublasSgemm", sgemm, 0)
    yield probe("cublasSgemm with TF32 math", sgemm, TF32_MATH)
    yield probe("cublas statuses", statuses)
    for types in (plain, tf32, half, bfloat):
        for name, epilogue in EPILOGUES.items() if types.sm <= sm else ():
            yield probe(f"cublasLtMatmul {types}, {name}", lt_matmul, types, epilogue)
    if sm >= 89:
        fp8 = Types("e4m3", "f32", "32F", "fp8 sums")
        yield probe(f"cublasLtMatmul {fp8}", lt_matmul, fp8, EPILOGUES["none"])
        fast = fp8._replace(rule="f16 sums")
        yield probe(f"cublasLtMatmul {fp8}, fast", lt_matmul, fast, EPILOGUES["none"], True)
