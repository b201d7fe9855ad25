"""Types that only some cards have: fp8 and fp4 with their scales, and the older ones' limits.

Each card needs a process. The formulas are those of "Narrow Precision Data Types Usage" in the
cuBLAS manual, and ml_dtypes does the rounding.
"""

import itertools
from ctypes import c_int64

import inside
import ml_dtypes
import numpy as np
import pytest
from cublas import library as lib
from cublas import lt
from cublas.library import BF16, E2M1, E4M3, E5M2, F16, F32, F64, NOT_SUPPORTED, SUCCESS
from cublas.lt import Desc, Layout

SCALAR, NVFP4, MX, OUTER, RUNS, SQUARES = range(6)
ARCH_MISMATCH = 8


def saturated(values, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    return np.clip(values, -largest, largest).astype(dtype).astype(F64)


class Dense:
    """A batch of small whole numbers, so that sums are exact. It is stored by columns."""

    def __init__(self, blas, rng, dtype, shape, count, operation=lib.OP_N):
        self.blas, self.dtype, self.count, self.operation = blas, dtype, count, operation
        self.rows, self.columns = shape if operation == lib.OP_N else shape[::-1]
        self.by_rows, self.code = False, lib.TYPE_CODES[dtype]
        self.ld, self.stride = self.rows + 32, (self.rows + 32) * self.columns
        stored = rng.integers(-4, 5, (count, self.columns, self.ld)).astype(dtype)
        self.values = stored[..., : self.rows].astype(F64)
        self.values = self.values.mT if operation == lib.OP_N else self.values
        self.memory = stored
        if dtype == E2M1:
            self.memory = stored.view(np.uint8)[..., ::2] | stored.view(np.uint8)[..., 1::2] << 4
        self.pointer = blas.upload(self.memory)

    def current(self):
        memory = self.blas.download(self.pointer, self.memory)
        if self.dtype == E2M1:
            memory = np.stack([memory & 15, memory >> 4], -1).reshape(*memory.shape[:2], -1)
        return memory.view(self.dtype)[..., : self.rows].astype(F64).mT


def tile_places(lines, runs):
    """Where each scale lies among tiles of 128 lines by 4 runs, and the size of them all."""
    padded = -(-lines // 128), -(-runs // 4)
    places = np.arange(padded[0] * padded[1] * 512).reshape(*padded, 32, 4, 4)
    return places.transpose(0, 3, 2, 1, 4).reshape(padded[0] * 128, -1)[:lines, :runs], places.size


class Narrow(lt.Matmul):
    def __init__(self, blas, rng, types, sizes=(32, 12, 64), count=1, op_a=lib.OP_T):
        self.blas, self.lt, self.rng, self.count = blas, blas.lt, rng, count
        m, n, k = sizes
        self.a = Dense(blas, rng, types[0], (m, k), count, op_a)
        self.b = Dense(blas, rng, types[1], (k, n), count)
        self.c, self.d = (Dense(blas, rng, each, (m, n), count) for each in types[2:])
        self.alpha, self.beta = np.array(0.5, F32), np.array(2, F32)
        self.describe(lib.COMPUTE_32F, F32)

    def cell(self, attribute, value):
        pointer = self.blas.upload(F32(value))
        self.set(attribute, pointer)
        return lambda: self.blas.download(pointer, F32(0))

    def scaled(self, which, mode):
        """Gives a factor random scales. Returns it dequantized, with its rows along k."""
        values = (self.a.values, self.b.values.mT)[which]
        count, lines, k = values.shape
        run = {NVFP4: 16, MX: 32, OUTER: k}.get(mode, 128)
        runs, group = -(-k // run), 128 if mode == SQUARES else 1
        scales = 2.0 ** self.rng.integers(-1, 2, (count, -(-lines // group), runs))
        if mode in (NVFP4, MX):
            scales *= self.rng.choice([1, 1.5], scales.shape) if mode == NVFP4 else 1
            places, size = tile_places(lines, runs)
            memory = np.zeros((count, size), E4M3 if mode == NVFP4 else ml_dtypes.float8_e8m0fnu)
            memory[:, places] = scales
        elif mode == SQUARES:
            memory = np.pad(scales, ((0, 0), (0, 0), (0, -runs % 4))).astype(F32)
        else:
            memory = scales.mT.astype(F32)
        self.set(Desc.A_MODE + which, mode)
        self.set(Desc.A_SCALE + which, self.blas.upload(memory.ravel()[:-1]))
        assert self.run() in (lib.INVALID_VALUE, NOT_SUPPORTED)
        self.set(Desc.A_SCALE + which, self.blas.upload(memory))
        return values * scales.repeat(group, 1).repeat(run, 2)[:, :lines, :k]

    def with_block_scales(self, modes):
        """Returns alpha A B + beta C."""
        a, b = (self.scaled(which, mode) for which, mode in enumerate(modes))
        return a @ b.mT / 2 + 2 * self.c.values

    def assert_gives(self, expected):
        assert self.query()[0] == self.run() == SUCCESS
        np.testing.assert_array_equal(self.d.current(), saturated(expected, self.d.dtype))


def check_tensor_scales(blas, rng):
    for a, b in ((E4M3, E4M3), (E4M3, E5M2), (E5M2, E4M3)):
        for c, d in ((F32, F32), (F16, F16), (BF16, BF16), (F16, a), (BF16, b)):
            matmul = Narrow(blas, rng, (a, b, c, d), count=2)
            bias = rng.integers(-9, 9, (32, 1)).astype(BF16 if c == F32 else c)
            matmul.set(Desc.EPILOGUE, lt.RELU | lt.BIAS)
            matmul.set(Desc.BIAS, blas.upload(bias))
            for attribute, value in ((Desc.A_SCALE, -3), (Desc.B_SCALE, 0.25), (Desc.C_SCALE, 5)):
                matmul.cell(attribute, value)
            amax, d_scale = matmul.cell(Desc.D_AMAX, 1e9), 1
            if c != d:
                matmul.cell(Desc.D_SCALE, d_scale := 8 if d == E4M3 else 1024)  # Some saturate.
            inputs = -0.375 * matmul.a.values @ matmul.b.values + 10 * matmul.c.values
            outputs = np.maximum(inputs + bias.astype(F64), 0)
            matmul.assert_gives(outputs * d_scale)
            assert amax() == outputs.max()


def check_scaled_auxiliary_matrix(blas, rng):
    matmul = Narrow(blas, rng, (E4M3, E4M3, F16, E4M3))
    aux = Dense(blas, rng, E4M3, (32, 12), 1)
    matmul.set(Desc.EPILOGUE, lt.GELU | lt.AUX)
    matmul.set(Desc.AUX, aux.pointer)
    matmul.set(Desc.AUX_LEAD, c_int64(aux.ld))
    matmul.cell(Desc.AUX_SCALE, 0.25)
    amax = matmul.cell(Desc.AUX_AMAX, -1)
    assert matmul.run() == SUCCESS
    inputs = matmul.a.values @ matmul.b.values / 2 + 2 * matmul.c.values
    np.testing.assert_array_equal(aux.current(), saturated(inputs / 4, E4M3))
    assert amax() == abs(inputs).max()


def check_refused_layouts(blas, rng):
    types = (E4M3, E4M3, BF16, BF16)
    assert Narrow(blas, rng, types, op_a=lib.OP_N).run() == NOT_SUPPORTED
    assert Narrow(blas, rng, types, (32, 12, 40)).run() == NOT_SUPPORTED
    assert Narrow(blas, rng, (E5M2, E5M2, BF16, BF16)).run() == NOT_SUPPORTED
    matmul = Narrow(blas, rng, types)
    matmul.set_layout("d", Layout.LEAD, c_int64(36))
    assert matmul.run() == NOT_SUPPORTED
    for attribute in (Desc.D_SCALE, Desc.D_OUT_SCALE):
        matmul = Narrow(blas, rng, types)
        matmul.cell(attribute, 2)
        assert matmul.run() == lib.INVALID_VALUE


def check_refused_modes(blas, rng, modes):
    for mode in modes:
        matmul = Narrow(blas, rng, (*[E2M1 if mode == NVFP4 else E4M3] * 2, BF16, BF16))
        for which in range(2):
            matmul.set(Desc.A_MODE + which, mode)
        assert matmul.query() == (NOT_SUPPORTED, [])


SHAPES = [((160, 132, 288), 2), ((1056, 8, 544), 1), ((32, 1028, 64), 1)]


def check_block_scales(blas, rng, dtype, combinations):
    for modes, (sizes, count) in itertools.product(combinations, SHAPES):
        matmul = Narrow(blas, rng, (dtype, dtype, F32, F32), sizes, count)
        matmul.assert_gives(matmul.with_block_scales(modes))


def check_quantized_results(blas, rng, dtype, mode):
    run, largest = (16, 6) if mode == NVFP4 else (32, 448)
    for (m, n, k), count in SHAPES:
        matmul = Narrow(blas, rng, (dtype, dtype, BF16, dtype), (m, n, k), count)
        values = matmul.with_block_scales((mode, mode))
        places, size = tile_places(n, m // run)
        memory = np.zeros((count, size), E4M3 if mode == NVFP4 else ml_dtypes.float8_e8m0fnu)
        matmul.set(Desc.D_OUT_MODE, mode)
        matmul.set(Desc.D_OUT_SCALE, pointer := blas.upload(memory))
        if mode == NVFP4:
            matmul.cell(Desc.D_SCALE, 0.25)
            values /= 4
        blocks = values.mT.reshape(count, n, -1, run).astype(F32)
        scales = abs(blocks).max(-1) / F32(largest)
        scales = saturated(scales, E4M3) if mode == NVFP4 else 2 ** np.ceil(np.log2(scales))
        matmul.assert_gives((blocks * (1 / scales.astype(F32))[..., None]).reshape(count, n, m).mT)
        np.testing.assert_array_equal(blas.download(pointer, memory)[:, places].astype(F64), scales)


def check_card(folder, card):
    blas, rng = lib.Blas(folder, 13), np.random.default_rng(5)
    if card == "gtx980":
        for row, status in ((0, ARCH_MISMATCH), (1, ARCH_MISMATCH), (5, ARCH_MISMATCH), (3, 0)):
            assert lt.Matmul(blas, rng, lib.COMBINATIONS[row]).run() == status
        assert Narrow(blas, rng, (E4M3, E4M3, BF16, BF16)).run() == NOT_SUPPORTED
        return
    check_tensor_scales(blas, rng)
    check_scaled_auxiliary_matrix(blas, rng)
    if card == "h100":
        check_refused_layouts(blas, rng)
        check_refused_modes(blas, rng, (NVFP4, MX, SQUARES))
        modes = [(OUTER, OUTER), (RUNS, RUNS), (RUNS, SQUARES), (SQUARES, RUNS)]
        check_block_scales(blas, rng, E4M3, modes)
        return
    check_refused_modes(blas, rng, (OUTER, RUNS))
    for dtype, mode in ((E2M1, NVFP4), (E4M3, MX)):
        check_block_scales(blas, rng, dtype, [(mode, mode)])
        check_quantized_results(blas, rng, dtype, mode)
    matmul = Narrow(blas, rng, (E4M3, E4M3, F32, F32), op_a=lib.OP_N)
    matmul.assert_gives(matmul.with_block_scales((MX, MX)))
    assert Narrow(blas, rng, (E2M1, E2M1, BF16, BF16)).run() == NOT_SUPPORTED  # It has no scales.


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ("gtx980", "fp8-e4m3 GEMM needs compute capability 8.9, and this card has 5.2"),
        ("h100", "fp4 GEMM needs compute capability 10.0, and this card has 9.0"),
        ("b200", "scale mode 3 needs compute capability 9.0, and this card has 10.0"),
    ],
)
def test_each_card_multiplies_its_own_types_and_refuses_others(run, build_dir, card, message):
    options = ["--gpu", card, "--allow", "cublasLtMatmul"]
    result = run(*inside.command(check_card, build_dir / "lib", card), options=options)
    assert message in result.stderr
