"""cuFFT's transforms and statuses."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t

from .driver import Library
from .probe import Probe, Values, scalar
from .tensors import filled, keep, library_path, pointer, probe, uniform

NOT_SUPPORTED, FORWARD = 16, -1
TYPES = {"C2C": 0x29, "R2C": 0x2A, "C2R": 0x2C, "Z2Z": 0x69, "D2Z": 0x6A}  # cufftType


@functools.cache
def open_library() -> Library:
    return Library(library_path("cufft", 13, 12, 11, 10), NOT_SUPPORTED)


def transform(kind: str, sizes: tuple[int, ...]) -> Values:
    t, count = "f64" if "Z" in kind else "f32", 2 * sizes[0] * sizes[-1] ** (len(sizes) - 1)
    x, y, work = uniform(t, count), filled(t, 0, count), c_size_t()
    if kind == "C2R":  # The first and the middle element of a real signal's spectrum are real.
        x[1] = x[sizes[0] + 1] = 0
    batch = (1,) * (len(sizes) == 1)
    plan = open_library().create(c_int, f"cufftPlan{len(sizes)}d", *sizes, TYPES[kind], *batch)
    open_library().call("cufftGetSize", plan, byref(work))
    open_library().call(
        f"cufftExec{kind}", plan, pointer(x), pointer(y), *[FORWARD] * (kind[0] == kind[2])
    )
    values = keep(y, f"{t} sums") | {"work area": scalar(work.value, "note")}
    open_library().call("cufftDestroy", plan)
    return values


def statuses() -> Values:
    plan, data = c_int(), filled("f32", 0, 64)
    status, both = open_library().status, (pointer(data), pointer(data))
    found = {
        "a size of 0": status("cufftPlan1d", byref(plan), 0, TYPES["C2C"], 1),
        "an unknown type": status("cufftPlan1d", byref(plan), 8, 1, 1),
        "a batch of 0": status("cufftPlan1d", byref(plan), 8, TYPES["C2C"], 0),
        "a plan": status("cufftPlan1d", byref(plan), 8, TYPES["C2C"], 1),
        "an unknown direction": status("cufftExecC2C", plan, *both, 2),
        "no data": status("cufftExecC2C", plan, None, None, FORWARD),
        "an unknown plan": status("cufftExecC2C", 12345, *both, FORWARD),
    }
    version = scalar(open_library().create(c_int, "cufftGetVersion").value, "note")
    return {"version": version} | {label: scalar(code) for label, code in found.items()}


def probes(sm: int) -> Iterator[Probe]:
    for kind in TYPES:
        for size in (256, 1000, 65536):
            yield probe(f"cufft {kind} {size}", transform, kind, (size,))
    for sizes in ((1009,), (48, 64), (8, 12, 12)):
        yield probe(f"cufft C2C {' x '.join(map(str, sizes))}", transform, "C2C", sizes)
    yield probe("cufft statuses", statuses)
