"""The interface of cublas.h, on the cases of the routines that replaced it."""

import ctypes
import re
from ctypes import byref, c_void_p

import numpy as np
from cublas import level1, level2, level3  # noqa: F401 (they fill BUILDERS)
from cublas import library as lib
from cublas.cases import Array, Case
from cublas.library import INVALID_VALUE, SUCCESS

LETTERS = {"Operation": "NtC", "FillMode": "lU", "SideMode": "Lr", "DiagType": "nU"}


def pair_of(real):
    return type("Pair", (ctypes.Structure,), {"_fields_": (("x", real), ("y", real))})


VALUES = {"int": ctypes.c_int, "float": ctypes.c_float, "double": ctypes.c_double}
VALUES |= {"cuComplex": pair_of(ctypes.c_float), "cuDoubleComplex": pair_of(ctypes.c_double)}


def convert(argument, old, new):
    if old == "char":
        return ord(LETTERS[new.removeprefix("cublas").removesuffix("_t")][argument])
    if not isinstance(argument, Array):
        return argument
    if old in VALUES:
        argument.expected = None  # The complex rotg takes b by value.
        return VALUES[old].from_buffer_copy(argument.memory)
    return argument.pointer


def test_every_routine_matches_numpy(blas, rng, build_dir):
    header = (build_dir / "generated/api/cublas/declarations.h").read_text()
    prototypes = re.findall(r"^(\w+) cublas([SDCZI][a-z0-9]+)_v1\((.*)\);", header, re.M)
    assert len(prototypes) > 140
    assert blas.cublas.cublasInit() == SUCCESS
    for result, name, parameters in prototypes:
        case = Case(blas, rng, f"{name}_v2", size=5)
        while "trmm" in name and case.arguments[-2] is not case.arguments[-4]:  # Only in place.
            case = Case(blas, rng, f"{name}_v2", size=5)
        new = re.search(rf" cublas{name}_v2\(cublasHandle_t, (.*)\)", header)[1].split(", ")
        function = blas.cublas[f"cublas{name}"]
        function.restype = VALUES.get(result)
        returned = function(*map(convert, case.arguments, parameters.split(", "), new))
        if result != "void":
            case.arguments[-1].copy[0] = (
                complex(returned.x, returned.y) if "Complex" in result else returned
            )
        assert blas.cublas.cublasGetError() == SUCCESS, name
        case.check()
    assert blas.cublas.cublasShutdown() == SUCCESS


def test_an_error_is_reported_once(blas):
    blas.cublas.cublasStrsv(ord("?"), ord("N"), ord("N"), 0, None, 1, None, 1)
    assert [blas.cublas.cublasGetError() for _ in range(2)] == [INVALID_VALUE, SUCCESS]


def test_it_has_its_own_memory_calls_and_stream(blas):
    x, stream, ones = c_void_p(), blas.stream(), np.ones(4, lib.F32)
    assert blas.cublas.cublasAlloc(0, 4, byref(x)) == INVALID_VALUE
    assert blas.cublas.cublasAlloc(4, 4, byref(x)) == blas.cublas.cublasSetKernelStream(stream) == 0
    blas.cleanup.callback(blas.cublas.cublasShutdown)
    blas.write(x, ones)
    with blas.blocked(stream):
        blas.cublas.cublasSscal(4, ctypes.c_float(3), x, 1)
        assert (blas.download(x, ones) == 1).all()
    assert (blas.download(x, ones) == 3).all()
    assert blas.cublas.cublasFree(x) == SUCCESS
