"""Handles, their settings, and the statuses that the cuBLAS manual gives for bad arguments."""

import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p

import inside
import numpy as np
import pytest
from cublas import library as lib
from cublas.library import F32, INVALID_VALUE, NOT_INITIALIZED, NOT_SUPPORTED, SUCCESS, scalar

ONES = np.ones(64, F32)


def good_gemm(blas):
    """The arguments of cublasGemmStridedBatchedEx_64, in order."""
    arguments = {"handle": blas.handle, "op_a": 0, "op_b": 0, "m": 8, "n": 8, "k": 8}
    for scale, names in (("alpha", "ab"), ("beta", "c")):
        arguments[scale] = scalar(1)
        for name in names:
            arguments |= {name: blas.upload(ONES), f"{name}_type": 0}
            arguments |= {f"ld{name}": 8, f"stride_{name}": 0}
    return arguments | {"count": 1, "compute": lib.COMPUTE_32F, "algorithm": -1}


def gemm(blas, arguments):
    values = (c_int64(each) if isinstance(each, int) else each for each in arguments.values())
    return blas.cublas.cublasGemmStridedBatchedEx_64(*values)


def freed(blas):
    pointer = c_void_p()
    assert blas.runtime.cudaMalloc(byref(pointer), c_size_t(256)) == 0
    assert blas.runtime.cudaFree(pointer) == 0
    return pointer


def destroyed(blas):
    handle = c_void_p()
    assert blas.cublas.cublasCreate_v2(byref(handle)) == blas.cublas.cublasDestroy_v2(handle) == 0
    return handle


INT8 = {"a_type": 3, "b_type": 3, "c_type": 10, "compute": lib.COMPUTE_32I}
MISTAKES = {
    "null handle": ({"handle": None}, NOT_INITIALIZED),
    "destroyed handle": ({"handle": destroyed}, NOT_INITIALIZED),
    **{f"negative {name}": ({name: -1}, INVALID_VALUE) for name in ("m", "n", "k", "count")},
    **{f"short {name}": ({name: 7}, INVALID_VALUE) for name in ("lda", "ldb", "ldc")},
    **{f"null {name}": ({name: None}, INVALID_VALUE) for name in ("alpha", "beta", "a", "b", "c")},
    "short lda of a transpose": ({"op_a": 1, "m": 2, "lda": 2}, INVALID_VALUE),
    "operation": ({"op_b": 5}, INVALID_VALUE),
    "algorithm": ({"algorithm": 77}, INVALID_VALUE),
    "host matrix": ({"a": lib.address_of(ONES)}, INVALID_VALUE),
    "freed matrix": ({"b": freed}, INVALID_VALUE),
    "misaligned": ({"a": lambda blas: blas.upload(ONES).value + 2, "k": 2}, INVALID_VALUE),
    "device alpha": ({"alpha": lambda blas: blas.upload(ONES)}, INVALID_VALUE),
    "overrun": ({"ldc": 9}, INVALID_VALUE),
    "overrun by the batch": ({"count": 2, "stride_c": 1}, INVALID_VALUE),
    "overflowing ld": ({"lda": 1 << 62}, INVALID_VALUE),
    "overflowing stride": ({"count": 1 << 40, "stride_b": -(1 << 63)}, INVALID_VALUE),
    "mixed factors": ({"a_type": 2}, NOT_SUPPORTED),
    "compute type": ({"compute": lib.COMPUTE_64F}, NOT_SUPPORTED),
    "fp8": ({"a_type": 28, "b_type": 28}, NOT_SUPPORTED),
    "int8 with an odd ld": (INT8 | {"lda": 9}, NOT_SUPPORTED),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_bad_argument_gives_its_status_and_changes_nothing(blas, mistake):
    changes, status = MISTAKES[mistake]
    good = good_gemm(blas)
    changes = {name: each(blas) if callable(each) else each for name, each in changes.items()}
    assert gemm(blas, good | changes) == status
    np.testing.assert_array_equal(blas.download(good["c"], ONES), ONES)
    assert gemm(blas, good) == SUCCESS
    np.testing.assert_array_equal(blas.download(good["c"], ONES), 9 * ONES)


def test_the_message_names_the_call_and_the_argument(blas, capfd):
    gemm(blas, good_gemm(blas) | {"ldb": blas.major - 10})
    assert capfd.readouterr().err == (
        "softwarp: cublasGemmStridedBatchedEx_64: the leading dimension of B is "
        f"{blas.major - 10}, but must be at least 8\n"
    )


def multiply_with_a_bad_item(folder):
    blas, one = lib.Blas(folder, 13), scalar(1)
    good, bad = (blas.upload(np.int64(at)) for at in (blas.upload(F32(1)).value, 4096))
    assert blas.call("SgemmBatched", 0, 0, 1, 1, 1, one, good, 1, bad, 1, one, good, 1, 1) == 0
    assert [blas.runtime.cudaDeviceSynchronize() for _ in range(2)] == [700, 700]


def test_a_bad_pointer_in_a_batch_is_a_sticky_error(run, build_dir):
    result = run(*inside.command(multiply_with_a_bad_item, build_dir / "lib"))
    assert "an item of B (0x1000) is not in device memory" in result.stderr


@pytest.mark.parametrize(
    ("setting", "good", "bad"),
    [("PointerMode_v2", 1, 2), ("MathMode", 3, 7), ("AtomicsMode", 1, 2), ("SmCountTarget", 9, -1)],
)
def test_settings_read_back_and_survive_a_bad_value(blas, setting, good, bad):
    value = c_int(-1)
    assert (blas.call(f"Get{setting}", byref(value)), value.value) == (SUCCESS, 0)
    assert blas.call(f"Set{setting}", good) == SUCCESS
    assert blas.call(f"Set{setting}", bad) == INVALID_VALUE
    assert (blas.call(f"Get{setting}", byref(value)), value.value) == (SUCCESS, good)


def test_the_stream_reads_back(blas):
    stream, found = blas.stream(), c_void_p()
    assert blas.call("SetStream_v2", stream) == blas.call("GetStream_v2", byref(found)) == SUCCESS
    assert found.value == stream.value


def test_the_workspace_must_be_aligned(blas):
    workspace = blas.upload(np.zeros(1024, np.uint8)).value
    assert blas.call("SetWorkspace_v2", c_void_p(workspace), c_size_t(512)) == SUCCESS
    assert blas.call("SetWorkspace_v2", c_void_p(workspace + 16), c_size_t(512)) == INVALID_VALUE


def test_each_library_reports_its_own_major_version(blas):
    version, major = c_int(), c_int()
    assert blas.call("GetVersion_v2", byref(version)) == SUCCESS
    assert blas.cublas.cublasGetProperty(0, byref(major)) == SUCCESS
    assert version.value // 10000 == blas.lt.cublasLtGetVersion() // 10000 == blas.major
    assert major.value == blas.major


def test_statuses_have_names(blas):
    name = blas.cublas.cublasGetStatusName
    name.restype = ctypes.c_char_p
    assert name(NOT_SUPPORTED) == b"CUBLAS_STATUS_NOT_SUPPORTED"
