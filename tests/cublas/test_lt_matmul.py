"""cublasLtMatmul, its descriptors and its heuristic query."""

import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from cublas import library as lib
from cublas.library import F32, INVALID_VALUE, NOT_SUPPORTED, SUCCESS, Matrices, reference

# From cublasLt.h.
LAYOUT_TYPE, ORDER, ROWS, COLUMNS, LEAD, BATCH_COUNT, BATCH_STRIDE, _, BATCH_MODE = range(9)
SCALE_TYPE, POINTER_MODE, TRANSA, TRANSB, TRANSC = range(1, 6)
EPILOGUE, BIAS_POINTER, BIAS_STRIDE, A_SCALE_POINTER = 7, 8, 10, 17
PLAIN, RELU, BIAS, GELU, BIAS_GRADIENT = 1, 2, 4, 32, 256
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

    def __init__(self, blas, rng, types=FLOATS, sizes=(5, 6, 7), count=1, in_place=False):
        self.blas, self.lt = blas, blas.lt
        compute, scale, factor, result = types
        m, n, k = sizes
        on_a, on_b = rng.integers(3, size=2).tolist()
        self.a = Matrices(blas, rng, factor, (m, k), on_a, count, rng.random() < 0.5)
        self.b = Matrices(blas, rng, factor, (k, n), on_b, count, rng.random() < 0.5)
        self.c = Matrices(blas, rng, result, (m, n), count=count, by_rows=rng.random() < 0.5)
        self.d = self.c
        if not in_place:
            self.d = Matrices(blas, rng, result, (m, n), count=count, by_rows=self.c.by_rows)
        self.alpha, self.beta = np.array(1, scale), np.array(2, scale)
        self.descriptor = self.create("MatmulDesc", compute, lib.TYPE_CODES[scale])
        self.set(TRANSA, on_a)
        self.set(TRANSB, on_b)
        self.layouts = {name: self.layout(getattr(self, name)) for name in "abcd"}
        self.pointers = {name: getattr(self, name).pointer for name in "abcd"}

    def create(self, kind, *arguments):
        functions = (getattr(self.lt, f"cublasLt{kind}{verb}") for verb in ("Create", "Destroy"))
        return self.blas.create(*functions, *arguments)

    def layout(self, m):
        layout = self.create("MatrixLayout", m.code, *map(c_int64, (m.rows, m.columns, m.lead)))
        settings = {ORDER: int(m.by_rows), BATCH_COUNT: m.count, BATCH_STRIDE: c_int64(m.stride)}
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


def random_matmul(blas, rng, types):
    sizes, count = lib.random_sizes(rng), int(rng.integers(1, 4))
    matmul = Matmul(blas, rng, types, sizes, count, in_place=rng.random() < 0.5)
    matmul.alpha, matmul.beta = (lib.random_scale(rng, types[1]) for _ in range(2))
    return matmul


@pytest.mark.parametrize("types", lib.COMBINATIONS, ids=lib.combination_name)
def test_the_algorithm_from_the_heuristic_matches_numpy(blas, rng, types):
    for _ in range(15):
        matmul = random_matmul(blas, rng, types)
        status, (best, *_) = matmul.query()
        assert (status, best.state, best.workspace) == (SUCCESS, SUCCESS, 0)
        assert matmul.run(best.algorithm) == SUCCESS
        matmul.check()


@pytest.mark.parametrize("epilogue", [BIAS, RELU, RELU | BIAS, GELU, GELU | BIAS])
@pytest.mark.parametrize("row", [3, 5, 7, 9], ids=["fp16", "bf16", "fp32", "fp64"])
def test_epilogues_match_numpy(blas, rng, row, epilogue):
    for _ in range(6):
        matmul = random_matmul(blas, rng, lib.COMBINATIONS[row])
        d = matmul.d
        bias = lib.random_values(rng, (d.count, max(d.rows, 1), 1), d.dtype)
        shared = rng.random() < 0.5
        matmul.set(EPILOGUE, epilogue)
        matmul.set(BIAS_POINTER, blas.upload(bias))
        matmul.set(BIAS_STRIDE, c_int64(0 if shared else bias.shape[1]))
        assert matmul.run() == SUCCESS
        added = lib.widened(bias[: 1 if shared else None, : d.rows]) if epilogue & BIAS else 0
        matmul.check(added, epilogue & ~BIAS)


def test_the_bias_follows_the_tiles_of_a_large_product(blas, rng):
    for _ in range(2):
        matmul = Matmul(blas, rng, lib.COMBINATIONS[4], (1100, 1050, 8))
        bias = lib.random_values(rng, (1100, 1), F32)
        matmul.set(EPILOGUE, BIAS)
        matmul.set(BIAS_POINTER, blas.upload(bias))
        assert matmul.run() == SUCCESS
        matmul.check(bias)


def test_int8_results_round_and_saturate(blas, rng):
    matmul = Matmul(blas, rng, (lib.COMPUTE_32I, F32, lib.I8, lib.I8), (16, 12, 20))
    matmul.alpha, matmul.beta = np.array(1 / 256, F32), np.array(0, F32)
    assert matmul.run() == SUCCESS
    matmul.d.assert_holds(np.clip(np.rint(matmul.a.values @ matmul.b.values / 256), -128, 127))


def test_batches_may_be_arrays_of_pointers(blas, rng):
    matmul = Matmul(blas, rng, count=3)
    for name in "abcd":
        matmul.set_layout(name, BATCH_MODE, 1)
        matmul.pointers[name] = getattr(matmul, name).listed()
    assert matmul.run() == SUCCESS
    matmul.check()


def test_a_cublas_handle_serves_as_well(blas, rng):
    matmul = Matmul(blas, rng)
    assert matmul.run(handle=blas.handle) == SUCCESS
    matmul.check()


def test_it_runs_in_stream_order_with_the_descriptors_of_the_call(blas, rng):
    matmul, stream = Matmul(blas, rng), blas.stream()
    matmul.set(POINTER_MODE, 1)
    alpha, beta = blas.upload(F32(0)), blas.upload(matmul.beta)
    with blas.held(stream):
        assert matmul.run(stream=stream, scales=(alpha, beta)) == SUCCESS
        matmul.d.assert_unchanged()
        matmul.set(EPILOGUE, RELU)
        matmul.set_layout("d", ROWS, c_int64(1))
        blas.write(alpha, matmul.alpha)
    matmul.check()


BAD_DESCRIPTIONS = {
    "shapes": (lambda m: m.set_layout("d", COLUMNS, c_int64(2)), INVALID_VALUE),
    "lead": (lambda m: m.set_layout("a", LEAD, c_int64(2)), INVALID_VALUE),
    "negative size": (lambda m: m.set_layout("b", ROWS, c_int64(-1)), INVALID_VALUE),
    "batch counts": (lambda m: m.set_layout("a", BATCH_COUNT, 2), INVALID_VALUE),
    "operation": (lambda m: m.set(TRANSA, 9), INVALID_VALUE),
    "null layout": (lambda m: m.layouts.update(a=None), INVALID_VALUE),
    "destroyed": (lambda m: m.lt.cublasLtMatmulDescDestroy(m.descriptor), INVALID_VALUE),
    "mixed factors": (lambda m: m.set_layout("a", LAYOUT_TYPE, 2), NOT_SUPPORTED),
    "fp8": (lambda m: m.set_layout("a", LAYOUT_TYPE, 28), NOT_SUPPORTED),
    "scale type": (lambda m: m.set(SCALE_TYPE, 1), NOT_SUPPORTED),
    "tiled order": (lambda m: m.set_layout("a", ORDER, 2), NOT_SUPPORTED),
    "transposed c": (lambda m: m.set(TRANSC, lib.OP_T), NOT_SUPPORTED),
    "alpha vector": (lambda m: m.set(POINTER_MODE, 2), NOT_SUPPORTED),
    "scale pointer": (lambda m: m.set(A_SCALE_POINTER, m.a.pointer), NOT_SUPPORTED),
    "gradient epilogue": (lambda m: m.set(EPILOGUE, BIAS_GRADIENT), NOT_SUPPORTED),
}


@pytest.mark.parametrize("mistake", BAD_DESCRIPTIONS)
def test_the_query_and_the_product_refuse_alike(blas, rng, mistake):
    spoil, status = BAD_DESCRIPTIONS[mistake]
    matmul = Matmul(blas, rng)
    spoil(matmul)
    assert matmul.query() == (status, [])
    assert matmul.run() == status
    matmul.d.assert_unchanged()


def test_a_missing_or_short_bias_is_refused(blas, rng):
    matmul = Matmul(blas, rng, sizes=(4000, 2, 2))
    matmul.set(EPILOGUE, BIAS)
    assert matmul.run() == INVALID_VALUE
    matmul.set(BIAS_POINTER, blas.upload(np.zeros(3999, F32)))
    assert matmul.run() == INVALID_VALUE
    matmul.d.assert_unchanged()


def test_the_query_needs_room_for_a_result(blas, rng):
    assert Matmul(blas, rng).query(wanted=0) == (INVALID_VALUE, [])


def test_attributes_read_back_and_check_their_size(blas):
    layout = (c_uint64 * 8)()  # In the program's memory, and of cuBLAS 12's size.
    sizes = map(c_int64, (3, 4, 5))
    assert blas.lt.cublasLtMatrixLayoutInit_internal(layout, c_size_t(64), 0, *sizes) == SUCCESS
    value, written = c_int64(), c_size_t()

    def get(attribute, size):
        getter = blas.lt.cublasLtMatrixLayoutGetAttribute
        return getter(layout, attribute, byref(value), c_size_t(size), byref(written))

    assert (get(LEAD, 8), value.value, written.value) == (SUCCESS, 5, 8)
    assert (get(BATCH_COUNT, 0), written.value) == (SUCCESS, 4)
    assert get(ROWS, 4) == get(999, 4) == INVALID_VALUE
    setter = blas.lt.cublasLtMatrixLayoutSetAttribute
    assert setter(layout, ROWS, byref(value), c_size_t(4)) == INVALID_VALUE
    assert setter(layout, ROWS, c_void_p(), c_size_t(8)) == INVALID_VALUE
    assert (get(ROWS, 8), value.value) == (SUCCESS, 3)
