"""cublasLtMatmul, its descriptors and its heuristic query."""

from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from cublas import library as lib
from cublas.library import F32, INVALID_VALUE, NOT_SUPPORTED, SUCCESS, Matrices
from cublas.lt import (
    BIAS,
    GELU,
    RELU,
    Desc,
    HeuristicResult,
    Layout,
    Matmul,
    random_matmul,
    set_attribute,
)


@pytest.mark.parametrize("types", lib.COMBINATIONS, ids=lib.combination_name)
def test_the_algorithm_from_the_heuristic_matches_numpy(blas, rng, types):
    for _ in range(15):
        matmul = random_matmul(blas, rng, types, by_rows=rng.random() < 0.5)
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
        matmul.set(Desc.EPILOGUE, epilogue)
        matmul.set(Desc.BIAS, blas.upload(bias))
        matmul.set(Desc.BIAS_STRIDE, c_int64(0 if shared else bias.shape[1]))
        assert matmul.run() == SUCCESS
        added = lib.widened(bias[: 1 if shared else None, : d.rows]) if epilogue & BIAS else 0
        matmul.check(added, epilogue & ~BIAS)


def test_the_bias_follows_the_tiles_of_a_large_gemm(blas, rng):
    for _ in range(2):
        matmul = Matmul(blas, rng, lib.COMBINATIONS[4], (1100, 1050, 8))
        bias = lib.random_values(rng, (1100, 1), F32)
        matmul.set(Desc.EPILOGUE, BIAS)
        matmul.set(Desc.BIAS, blas.upload(bias))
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
        matmul.set_layout(name, Layout.BATCH_MODE, 1)
        matmul.pointers[name] = getattr(matmul, name).listed()
    assert matmul.run() == SUCCESS
    matmul.check()


def test_a_cublas_handle_serves_as_well(blas, rng):
    matmul = Matmul(blas, rng)
    assert matmul.run(handle=blas.handle) == SUCCESS
    matmul.check()


def test_it_runs_in_stream_order_with_the_descriptors_of_the_call(blas, rng):
    matmul, stream = Matmul(blas, rng), blas.stream()
    matmul.set(Desc.POINTER_MODE, 1)
    alpha, beta = blas.upload(F32(0)), blas.upload(matmul.beta)
    with blas.blocked(stream):
        assert matmul.run(stream=stream, scales=(alpha, beta)) == SUCCESS
        matmul.d.assert_unchanged()
        matmul.set(Desc.EPILOGUE, RELU)
        matmul.set_layout("d", Layout.ROWS, c_int64(1))
        blas.write(alpha, matmul.alpha)
    matmul.check()


BAD_DESCRIPTIONS = {
    "shapes": (lambda m: m.set_layout("d", Layout.COLUMNS, c_int64(2)), INVALID_VALUE),
    "ld": (lambda m: m.set_layout("a", Layout.LEAD, c_int64(2)), INVALID_VALUE),
    "negative size": (lambda m: m.set_layout("b", Layout.ROWS, c_int64(-1)), INVALID_VALUE),
    "batch counts": (lambda m: m.set_layout("a", Layout.BATCH_COUNT, 2), INVALID_VALUE),
    "operation": (lambda m: m.set(Desc.TRANSA, 9), INVALID_VALUE),
    "null layout": (lambda m: m.layouts.update(a=None), INVALID_VALUE),
    "destroyed": (lambda m: m.lt.cublasLtMatmulDescDestroy(m.descriptor), INVALID_VALUE),
    "mixed factors": (lambda m: m.set_layout("a", Layout.TYPE, 2), NOT_SUPPORTED),
    "fp8": (lambda m: m.set_layout("a", Layout.TYPE, 28), NOT_SUPPORTED),
    "scale type": (lambda m: m.set(Desc.SCALE_TYPE, 1), NOT_SUPPORTED),
    "tiled order": (lambda m: m.set_layout("a", Layout.ORDER, 2), NOT_SUPPORTED),
    "transposed c": (lambda m: m.set(Desc.TRANSC, lib.OP_T), NOT_SUPPORTED),
    "pointer mode": (lambda m: m.set(Desc.POINTER_MODE, 5), INVALID_VALUE),
    "scale of fp32": (lambda m: m.set(Desc.A_SCALE, m.a.pointer), INVALID_VALUE),
    "epilogue": (lambda m: m.set(Desc.EPILOGUE, RELU | GELU), INVALID_VALUE),
    "no auxiliary ld": (lambda m: m.set(Desc.EPILOGUE, RELU | 128), INVALID_VALUE),
}


@pytest.mark.parametrize("mistake", BAD_DESCRIPTIONS)
def test_the_query_and_the_gemm_refuse_alike(blas, rng, mistake):
    corrupt, status = BAD_DESCRIPTIONS[mistake]
    matmul = Matmul(blas, rng)
    corrupt(matmul)
    assert matmul.query() == (status, [])
    assert matmul.run() == status
    matmul.d.assert_unchanged()


def test_a_missing_or_short_bias_is_refused(blas, rng):
    matmul = Matmul(blas, rng, sizes=(4000, 2, 2))
    matmul.set(Desc.EPILOGUE, BIAS)
    assert matmul.run() == INVALID_VALUE
    matmul.set(Desc.BIAS, blas.upload(np.zeros(3999, F32)))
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

    assert (get(Layout.LEAD, 8), value.value, written.value) == (SUCCESS, 5, 8)
    assert (get(Layout.BATCH_COUNT, 0), written.value) == (SUCCESS, 4)
    assert get(Layout.ROWS, 4) == get(999, 4) == INVALID_VALUE
    setter = blas.lt.cublasLtMatrixLayoutSetAttribute
    assert setter(layout, Layout.ROWS, byref(value), c_size_t(4)) == INVALID_VALUE
    assert setter(layout, Layout.ROWS, c_void_p(), c_size_t(8)) == INVALID_VALUE
    assert (get(Layout.ROWS, 8), value.value) == (SUCCESS, 3)


def test_an_epilogue_needs_d_by_columns(blas, rng):
    matmul = Matmul(blas, rng, by_rows=True)
    matmul.set(Desc.EPILOGUE, RELU)
    assert matmul.run() == NOT_SUPPORTED


def test_an_algorithm_can_be_found_configured_and_checked(blas, rng):
    matmul, lt, types = Matmul(blas, rng), blas.lt, (lib.COMPUTE_32F, 0, 0, 0, 0, 0)
    ids, found, algorithm = (c_int * 4)(), c_int(), (c_uint64 * 8)()
    assert matmul.run(algorithm) == INVALID_VALUE
    for first, count in ((lib.COMPUTE_64F, 0), (lib.COMPUTE_32F, 1)):
        status = lt.cublasLtMatmulAlgoGetIds(
            blas.lt_handle, first, *types[1:], 4, ids, byref(found)
        )
        assert (status, found.value) == (SUCCESS, count)
    assert lt.cublasLtMatmulAlgoInit(blas.lt_handle, *types, ids[0], algorithm) == SUCCESS

    def get(kind, attribute, size=4):
        value, written = c_int64(), c_size_t(99)
        getter = getattr(lt, f"cublasLtMatmulAlgo{kind}GetAttribute")
        status = getter(algorithm, attribute, byref(value), c_size_t(size), byref(written))
        return status, value.value, written.value

    tile, splits, batches, tiles, pointer_modes, flags = 1, 2, 3, 6, 11, 15
    set_attribute(lt.cublasLtMatmulAlgoConfigSetAttribute, algorithm, tile, 20)
    assert [get("Config", tile), get("Config", splits)] == [(SUCCESS, 20, 4), (SUCCESS, 1, 4)]
    assert [get("Cap", batches), get("Cap", pointer_modes)] == [(SUCCESS, 1, 4), (SUCCESS, 31, 4)]
    assert [get("Cap", tiles, 0), get("Cap", flags, 8)] == [(SUCCESS, 0, 0), (SUCCESS, 0x80201, 8)]
    assert get("Cap", flags)[0] == get("Config", 99)[0] == INVALID_VALUE

    result = HeuristicResult(workspace=5)
    question = (
        blas.lt_handle,
        matmul.descriptor,
        *matmul.layouts.values(),
        algorithm,
        byref(result),
    )
    assert (lt.cublasLtMatmulAlgoCheck(*question), result.workspace) == (SUCCESS, 0)
    assert matmul.run(algorithm) == SUCCESS
    matmul.check()
    matmul.set(Desc.TRANSC, lib.OP_T)
    assert lt.cublasLtMatmulAlgoCheck(*question) == NOT_SUPPORTED


@pytest.mark.parametrize(
    ("scale", "source", "target"),
    [(F32, lib.F16, F32), (F32, lib.I8, lib.BF16), (lib.F64,) * 3, (lib.C32,) * 3],
)
def test_a_transform_adds_matrices_of_any_order(blas, rng, scale, source, target):
    for _ in range(8):
        helper, shape, count = Matmul(blas, rng), lib.random_sizes(rng)[:2], int(rng.integers(1, 4))
        a, b, c = (
            Matrices(blas, rng, dtype, shape, int(rng.integers(turns)), count, rng.random() < 0.5)
            for dtype, turns in ((source, 3), (source, 3), (target, 1))
        )
        descriptor = helper.create("MatrixTransformDesc", lib.TYPE_CODES[scale])
        for attribute, each in ((2, a), (3, b)):
            setter = blas.lt.cublasLtMatrixTransformDescSetAttribute
            set_attribute(setter, descriptor, attribute, each.operation)
        beta = rng.choice([0, -2])
        first, second, result = ((each.pointer, helper.layout(each)) for each in (a, b, c))
        terms = (lib.scalar(0.5, scale), *first, lib.scalar(beta, scale))
        terms += second if beta else (None, None)
        assert (
            blas.lt.cublasLtMatrixTransform(blas.lt_handle, descriptor, *terms, *result, None) == 0
        )
        c.assert_holds(a.values / 2 + beta * b.values, 1e-7)
