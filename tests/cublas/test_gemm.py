"""The types, shapes and precisions of gemm, against NumPy."""

import itertools
from ctypes import byref, c_int, c_int64, c_void_p
from pathlib import Path

import inside
import numpy as np
import pytest
from cublas import library as lib
from cublas.library import F32, SUCCESS, Matrices, reference, scalar

BATCHINGS = ["", "Batched", "StridedBatched"]
WIDTHS = {"": c_int, "_64": c_int64}


class Gemm:
    """A random problem, and the argument list of any entry point for it."""

    def __init__(self, blas, rng, types, sizes=None, count=1, operations=None):
        self.blas, self.count = blas, count
        self.compute, scale, factor, result = types
        self.sizes = m, n, k = sizes or lib.random_sizes(rng)
        self.operations = op_a, op_b = operations or rng.integers(3, size=2).tolist()
        self.a = Matrices(blas, rng, factor, (m, k), op_a, count)
        self.b = Matrices(blas, rng, factor, (k, n), op_b, count)
        self.c = Matrices(blas, rng, result, (m, n), count=count)
        self.alpha, self.beta = (lib.random_scale(rng, scale) for _ in range(2))

    def run(self, name, scales=None):
        integer = c_int64 if name.endswith("_64") else c_int
        strided = "Strided" in name

        def matrix(m):
            pointer = m.listed() if "Batched" in name and not strided else m.pointer
            code = [m.code] if "Ex" in name else []
            return [pointer, *code, integer(m.ld), *([c_int64(m.stride)] if strided else [])]

        alpha, beta = scales or map(lib.address_of, (self.alpha, self.beta))
        arguments = [*self.operations, *map(integer, self.sizes), alpha, *matrix(self.a)]
        arguments += [*matrix(self.b), beta, *matrix(self.c)]
        if "Batched" in name:
            arguments.append(integer(self.count))
        if name.startswith("Gemm"):
            arguments += [self.compute, lib.DEFAULT_ALGORITHM]
        assert self.blas.call(name, *arguments) == SUCCESS

    def check(self):
        self.c.assert_holds(*reference(self.alpha, self.a, self.b, self.beta, self.c))


def single(blas, rng, sizes, alpha=0.5, beta=2, compute=lib.COMPUTE_32F, **options):
    gemm = Gemm(blas, rng, (compute, F32, F32, F32), sizes, **options)
    gemm.alpha, gemm.beta = np.array(alpha, F32), np.array(beta, F32)
    return gemm


def check_random_problems(blas, rng, name, types):
    for _ in range(8):
        gemm = Gemm(blas, rng, types, count=int(rng.integers(5)) if "Batched" in name else 1)
        gemm.run(name)
        gemm.check()


@pytest.mark.parametrize("types", lib.COMBINATIONS, ids=lib.combination_name)
def test_ex_forms_match_numpy(blas, rng, types):
    names = [f"Gemm{batching}Ex" for batching in BATCHINGS]
    names += {F32: ["SgemmEx"], lib.C32: ["CgemmEx", "Cgemm3mEx"]}.get(types[1], [])
    for name in names:
        for width in WIDTHS:
            check_random_problems(blas, rng, name + width, types)


@pytest.mark.parametrize("name", ["CgemmEx", "CherkEx"])
def test_complex_bytes_are_multiplied_exactly(blas, rng, name):
    parts = rng.integers(-128, 128, (5, 5, 2), np.int8)
    a = (parts @ [1, 1j]).T
    factor, c = (blas.upload(parts), 7, 5), blas.upload(np.zeros((5, 5), lib.C32))
    one, zero = scalar(1, lib.C32), scalar(0, lib.C32)
    if name == "CgemmEx":
        assert blas.call(name, 0, lib.OP_C, 5, 5, 5, one, *factor, *factor, zero, c, 4, 5) == 0
    else:
        assert blas.call(name, 0, 0, 5, 5, one, *factor, zero, c, 4, 5) == 0
    found, expected = blas.download(c, np.zeros((5, 5), lib.C32)).T, a @ a.conj().T
    np.testing.assert_array_equal(found, expected if name == "CgemmEx" else np.tril(expected))


def multiply_skinny_matrices(folder):
    blas, rng = lib.Blas(folder, 13), np.random.default_rng(1)
    for row, width, turn in itertools.product((3, 6, 7), (1, 2, 3, 7, 16), (1, -1)):
        long, k = rng.permutation([rng.integers(130, 200), rng.choice([128, 135, 4200])]).tolist()
        gemm = Gemm(blas, rng, lib.COMBINATIONS[row], (*(long, width)[::turn], k))
        gemm.alpha = np.array(0.75, F32)
        gemm.run("GemmEx")
        gemm.check()


@pytest.mark.parametrize("level", ["", "avx2", "portable"])
def test_skinny_gemms_match_numpy_with_each_instruction_set(run, build_dir, level):
    if level == "avx2" and " avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX2")
    run(*inside.command(multiply_skinny_matrices, build_dir / "lib"), env={"SOFTWARP_SIMD": level})


@pytest.mark.parametrize("sizes", [(1100, 70, 600), (40, 1100, 530), (1, 3, 600_000)], ids=str)
@pytest.mark.parametrize("row", [1, 3, 6, 7, 10], ids=["int8", "fp16", "bf16", "fp32", "complex"])
def test_gemms_of_several_tiles_are_exact_on_small_integers(blas, rng, sizes, row):
    compute, scale, factor, result = lib.COMBINATIONS[row]
    result = F32 if result == lib.F16 else result
    gemm = Gemm(blas, rng, (compute, scale, factor, result), sizes)
    for matrices in (gemm.a, gemm.b, gemm.c):
        matrices.fill(rng.integers(-2, 3, (matrices.rows, matrices.columns)))
    gemm.alpha, gemm.beta = np.array(2, scale), np.array(-3, scale)
    gemm.run("GemmEx")
    gemm.c.assert_holds(2 * gemm.a.values @ gemm.b.values - 3 * gemm.c.values)


@pytest.mark.parametrize(("left", "right"), [(2.0**-130, 2.0**100), (2.0**-70, 2.0**-70)])
def test_bf16_gemms_keep_subnormal_factors_and_sums(blas, rng, left, right):
    gemm = Gemm(blas, rng, lib.COMBINATIONS[6], (64, 32, 8))
    gemm.a.fill(left)
    gemm.b.fill(right)
    gemm.alpha, gemm.beta = np.array(1, F32), np.array(0, F32)
    gemm.run("GemmEx")
    gemm.c.assert_holds(8 * left * right)


def test_bf16_gemms_match_numpy_at_every_edge_of_a_block(blas, rng):
    for operations, _ in itertools.product(itertools.product(range(2), repeat=2), range(8)):
        sizes = [
            int(rng.integers(1, end))
            for end in (rng.choice([130, 700]), 70, rng.choice([70, 1100]))
        ]
        gemm = Gemm(blas, rng, lib.COMBINATIONS[6], sizes, operations=operations)
        gemm.run("GemmEx")
        gemm.check()


@pytest.mark.parametrize("letter", "SC")
def test_every_operation_on_packed_rows_and_columns(blas, rng, letter):
    """With a size and a leading dimension of 1, a matrix is also its own transpose."""
    for *sizes, op_a, op_b in itertools.product(*[(1, 3)] * 3, range(3), range(3)):
        gemm = Gemm(blas, rng, (None, *[lib.LETTERS[letter]] * 3), sizes, operations=(op_a, op_b))
        for matrices in (gemm.a, gemm.b, gemm.c):
            matrices.ld = matrices.rows
        gemm.run(f"{letter}gemm_v2")
        gemm.check()


def test_a_batch_large_enough_for_several_threads(blas, rng):
    gemm = single(blas, rng, (48, 40, 56), count=101)
    gemm.run("SgemmStridedBatched")
    gemm.check()


def test_a_stride_of_zero_shares_one_matrix(blas, rng):
    gemm = single(blas, rng, (5, 6, 7), count=4)
    gemm.a.stride = 0
    gemm.run("SgemmStridedBatched")
    gemm.check()


@pytest.mark.parametrize("sizes", [(9, 8, 7), (9, 1, 7), (1, 8, 7), (9, 8, 0)], ids=str)
def test_a_zero_beta_ignores_nan_in_c(blas, rng, sizes):
    gemm = single(blas, rng, sizes, beta=0)
    expected = reference(gemm.alpha, gemm.a, gemm.b, 0, gemm.c)
    gemm.c.fill(np.nan)
    gemm.run("Sgemm_v2")
    gemm.c.assert_holds(*expected)


def test_a_zero_alpha_needs_no_a_or_b(blas, rng):
    gemm = single(blas, rng, (4, 5, 6), alpha=0)
    gemm.a.pointer = gemm.b.pointer = None
    gemm.run("Sgemm_v2")
    gemm.c.assert_holds(2 * gemm.c.values)


@pytest.mark.parametrize("sizes", [(3, 3, 3), (3, 1, 3), (1, 3, 3)], ids=str)
def test_zero_times_infinity_is_nan(blas, rng, sizes):
    for infinite, zero in ("ab", "ba"):
        gemm = single(blas, rng, sizes, operations=(lib.OP_N, lib.OP_N))
        getattr(gemm, infinite).fill(np.inf)
        getattr(gemm, zero).fill(0)
        gemm.run("Sgemm_v2")
        assert np.isnan(gemm.c.view(blas.download(gemm.c.pointer, gemm.c.memory))).all()


@pytest.mark.parametrize(
    ("compute", "math_mode", "fraction_bits"),
    [
        (lib.COMPUTE_32F, 0, 23),
        (lib.COMPUTE_32F, 3, 10),  # CUBLAS_TF32_TENSOR_OP_MATH
        (lib.COMPUTE_FAST_TF32, 0, 10),
        (lib.COMPUTE_FAST_16F, 0, 10),
        (lib.COMPUTE_FAST_16BF, 0, 7),
    ],
)
def test_fast_modes_round_the_factors(blas, rng, compute, math_mode, fraction_bits):
    gemm = single(blas, rng, (8, 8, 8), alpha=1, beta=0, compute=compute)
    gemm.a.fill(rng.uniform(1, 2, (8, 8)))
    gemm.b.fill(np.eye(8))
    assert blas.call("SetMathMode", math_mode) == SUCCESS
    gemm.run("GemmEx")
    gemm.c.assert_holds(np.round(gemm.a.values * 2**fraction_bits) / 2**fraction_bits)


def multiply_by_identity_in_tf32(folder):
    blas, rng = lib.Blas(folder, 13), np.random.default_rng(0)
    gemm = single(blas, rng, (8, 8, 8), alpha=1, beta=0, compute=lib.COMPUTE_FAST_TF32)
    gemm.b.fill(np.eye(8))
    gemm.run("GemmEx")
    gemm.c.assert_holds(gemm.a.values)


def test_the_tf32_override_keeps_every_bit(run, build_dir):
    command = inside.command(multiply_by_identity_in_tf32, build_dir / "lib")
    for override, status in (("0", 0), ("", 1)):
        result = run(*command, env={"NVIDIA_TF32_OVERRIDE": override}, check=False)
        assert (result.returncode, result.stderr.count("AssertionError: off by")) == (
            status,
            status,
        )


def test_a_gemm_runs_in_stream_order(blas, rng):
    gemm = single(blas, rng, (6, 5, 4))
    stream = blas.stream()
    assert blas.call("SetStream_v2", stream) == SUCCESS
    alpha = gemm.alpha.copy()
    with blas.blocked(stream):
        gemm.run("Sgemm_v2", scales=(lib.address_of(alpha), scalar(2)))
        gemm.c.assert_unchanged()
        alpha[...] = 99  # Scales on the host are read by the call,
        gemm.a.fill(3)  # and matrices when the GEMM runs.
    gemm.check()


def test_scales_on_the_device_are_read_when_the_gemm_runs(blas, rng):
    gemm = single(blas, rng, (6, 5, 4))
    stream = blas.stream()
    assert blas.call("SetStream_v2", stream) == blas.call("SetPointerMode_v2", 1) == SUCCESS
    alpha, beta = blas.upload(F32(0)), blas.upload(gemm.beta)
    with blas.blocked(stream):
        gemm.run("Sgemm_v2", scales=(alpha, beta))
        blas.write(alpha, gemm.alpha)
    gemm.check()


def test_a_captured_gemm_runs_at_each_launch(blas, rng):
    gemm = single(blas, rng, (6, 5, 4), alpha=1, beta=1)
    runtime, stream, graph = blas.runtime, blas.stream(), c_void_p()
    assert blas.call("SetStream_v2", stream) == SUCCESS
    assert runtime.cudaStreamBeginCapture(stream, 0) == 0
    gemm.run("Sgemm_v2")
    assert runtime.cudaStreamEndCapture(stream, byref(graph)) == 0
    blas.cleanup.callback(runtime.cudaGraphDestroy, graph)
    gemm.c.assert_unchanged()
    make, destroy = runtime.cudaGraphInstantiateWithFlags, runtime.cudaGraphExecDestroy
    executable = blas.create(make, destroy, graph, c_int64(0))
    for _ in range(2):
        assert runtime.cudaGraphLaunch(executable, stream) == 0
    assert runtime.cudaStreamSynchronize(stream) == 0
    gemm.c.assert_holds(*reference(2, gemm.a, gemm.b, 1, gemm.c))


def test_gemms_on_many_streams_at_once(blas, rng):
    problems = [single(blas, rng, (200, 180, 160)) for _ in range(6)]
    for gemm in problems:
        assert blas.call("SetStream_v2", blas.stream()) == SUCCESS
        gemm.run("Sgemm_v2")
    assert blas.runtime.cudaDeviceSynchronize() == 0
    for gemm in problems:
        gemm.check()
