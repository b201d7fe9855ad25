"""cuBLASLt through ctypes."""

import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64
from enum import IntEnum

import numpy as np
from cublas import library as lib
from cublas.library import F32, SUCCESS, Matrices, reference


# From cublasLt.h.
class Layout(IntEnum):
    TYPE, ORDER, ROWS, COLUMNS, LEAD, BATCH_COUNT, BATCH_STRIDE, PLANE, BATCH_MODE = range(9)


class Desc(IntEnum):
    SCALE_TYPE, POINTER_MODE, TRANSA, TRANSB, TRANSC, FILL, EPILOGUE, BIAS = range(1, 9)
    BIAS_STRIDE, AUX, AUX_LEAD, AUX_STRIDE, ALPHA_STRIDE = range(10, 15)
    A_SCALE, B_SCALE, C_SCALE, D_SCALE, D_AMAX, AUX_TYPE, AUX_SCALE, AUX_AMAX = range(17, 25)
    A_MODE, B_MODE, C_MODE, D_MODE, AUX_MODE, D_OUT_SCALE, D_OUT_MODE = range(31, 38)


RELU, BIAS, DRELU, BGRAD, GELU, DGELU, AUX, BGRADA, BGRADB = (2 << bit for bit in range(9))
MAX_WORKSPACE = 1

FLOATS = (lib.COMPUTE_32F, F32, F32, F32)
ACTIVATIONS = {
    0: lambda x: x,
    RELU: lambda x: np.maximum(x, 0),
    GELU: lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
}


class HeuristicResult(ctypes.Structure):
    _fields_ = (
        ("algorithm", c_uint64 * 8),
        ("workspace", c_size_t),
        ("state", c_int),
        ("waves", ctypes.c_float),
        ("reserved", c_int * 4),
    )


def set_attribute(function, descriptor, attribute, value):
    value = c_int(value) if isinstance(value, int) else value
    assert function(descriptor, attribute, byref(value), c_size_t(ctypes.sizeof(value))) == SUCCESS


class Matmul:
    """A random problem with its descriptors."""

    def __init__(
        self, blas, rng, types=FLOATS, sizes=(5, 6, 7), count=1, in_place=False, by_rows=False
    ):
        self.blas, self.lt = blas, blas.lt
        compute, scale, factor, result = types
        m, n, k = sizes
        op_a, op_b = rng.integers(3, size=2).tolist()
        self.a = Matrices(blas, rng, factor, (m, k), op_a, count, rng.random() < 0.5)
        self.b = Matrices(blas, rng, factor, (k, n), op_b, count, rng.random() < 0.5)
        self.c = Matrices(blas, rng, result, (m, n), count=count, by_rows=by_rows)
        self.d = self.c
        if not in_place:
            self.d = Matrices(blas, rng, result, (m, n), count=count, by_rows=self.c.by_rows)
        self.alpha, self.beta = np.array(1, scale), np.array(2, scale)
        self.describe(compute, scale)

    def describe(self, compute, scale):
        self.descriptor = self.create("MatmulDesc", compute, lib.TYPE_CODES[scale])
        self.set(Desc.TRANSA, self.a.operation)
        self.set(Desc.TRANSB, self.b.operation)
        self.layouts = {name: self.layout(getattr(self, name)) for name in "abcd"}
        self.pointers = {name: getattr(self, name).pointer for name in "abcd"}

    def create(self, kind, *arguments):
        functions = (getattr(self.lt, f"cublasLt{kind}{verb}") for verb in ("Create", "Destroy"))
        return self.blas.create(*functions, *arguments)

    def layout(self, m):
        layout = self.create("MatrixLayout", m.code, *map(c_int64, (m.rows, m.columns, m.ld)))
        settings = {
            Layout.ORDER: int(m.by_rows),
            Layout.BATCH_COUNT: m.count,
            Layout.BATCH_STRIDE: c_int64(m.stride),
        }
        for attribute, value in settings.items():
            set_attribute(self.lt.cublasLtMatrixLayoutSetAttribute, layout, attribute, value)
        return layout

    def set(self, attribute, value):
        set_attribute(self.lt.cublasLtMatmulDescSetAttribute, self.descriptor, attribute, value)

    def set_layout(self, name, attribute, value):
        setter = self.lt.cublasLtMatrixLayoutSetAttribute
        set_attribute(setter, self.layouts[name], attribute, value)

    def query(self, wanted=3):
        """The status, and the algorithms found."""
        preference = self.create("MatmulPreference")
        setter = self.lt.cublasLtMatmulPreferenceSetAttribute
        set_attribute(setter, preference, MAX_WORKSPACE, c_uint64(0))
        results, found = (HeuristicResult * 3)(), c_int(-1)
        status = self.lt.cublasLtMatmulAlgoGetHeuristic(
            *(self.blas.lt_handle, self.descriptor, *self.layouts.values()),
            *(preference, wanted, results, byref(found)),
        )
        return status, results[: max(found.value, 0)]

    def run(self, algorithm=None, stream=None, scales=None, handle=None):
        a, b, c, d = ((self.pointers[name], self.layouts[name]) for name in "abcd")
        alpha, beta = scales or map(lib.address_of, (self.alpha, self.beta))
        return self.lt.cublasLtMatmul(
            *(handle or self.blas.lt_handle, self.descriptor, alpha, *a, *b, beta, *c, *d),
            *(algorithm, None, c_size_t(0), stream),
        )

    def check(self, bias=0, activation=0):
        expected, error = reference(self.alpha, self.a, self.b, self.beta, self.c, bias)
        # GELU's slope stays below 1.13.
        self.d.assert_holds(ACTIVATIONS[activation](expected), 2 * error)
        if self.c is not self.d:
            self.c.assert_unchanged()


def random_matmul(blas, rng, types, by_rows=False):
    sizes, count = lib.random_sizes(rng), int(rng.integers(1, 4))
    matmul = Matmul(blas, rng, types, sizes, count, rng.random() < 0.5, by_rows)
    matmul.alpha, matmul.beta = (lib.random_scale(rng, types[1]) for _ in range(2))
    return matmul
