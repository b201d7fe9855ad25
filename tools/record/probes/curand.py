"""The sequences of cuRAND's generators on a card."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from ctypes import c_double, c_float, c_int, c_size_t, c_uint64, c_void_p

from .driver import Library
from .probe import Probe, Values, scalar
from .tensors import filled, keep, library_path, pointer, probe

TYPE_ERROR, FIRST_QUASI = 103, 200
GENERATORS = {"XORWOW": 101, "MRG32k3a": 121, "MTGP32": 141, "MT19937": 142, "Philox": 161}
GENERATORS |= {"Sobol32": 201, "scrambled Sobol32": 202}
CALLS = {
    "curandGenerate": ("s32", "bits", ()),
    "curandGenerateUniform": ("f32", "bits", ()),
    "curandGenerateUniformDouble": ("f64", "bits", ()),
    "curandGenerateNormal": ("f32", "f32 sums", (c_float(0), c_float(1))),
    "curandGenerateNormalDouble": ("f64", "f64 sums", (c_double(0), c_double(1))),
    "curandGenerateLogNormal": ("f32", "f32 sums", (c_float(0), c_float(0.5))),
    # Its algorithm is not published, so nothing can match more than its distribution.
    "curandGeneratePoisson": ("s32", "note", (c_double(10),)),
}


@functools.cache
def open_library() -> Library:
    return Library(library_path("curand", 11, 10), TYPE_ERROR)


def sequence(kind: int) -> Values:
    library = open_library()
    values: Values = {}
    generator = library.create(c_void_p, "curandCreateGenerator", kind)
    if kind < FIRST_QUASI:
        library.call("curandSetPseudoRandomGeneratorSeed", generator, c_uint64(2**40 + 7))
    for function, (t, rule, parameters) in CALLS.items():
        out = filled(t, 0, 300_002)
        library.call(function, generator, pointer(out), c_size_t(len(out)), *parameters)
        values |= keep(out, rule, label=function)
    odd = pointer(out), c_size_t(3), c_float(0), c_float(1)
    values["an odd count of normals"] = scalar(
        library.status("curandGenerateNormal", generator, *odd)
    )
    values["version"] = scalar(library.create(c_int, "curandGetVersion").value, "note")
    library.call("curandDestroyGenerator", generator)
    return values


def probes(sm: int) -> Iterator[Probe]:
    return (probe(f"curand {name}", sequence, kind) for name, kind in GENERATORS.items())
