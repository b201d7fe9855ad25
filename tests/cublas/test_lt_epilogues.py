"""cuBLASLt's epilogues for training, and its vectors of alphas."""

from ctypes import c_int64

import ml_dtypes
import numpy as np
import pytest
from cublas import library as lib
from cublas import lt
from cublas.library import SUCCESS, Matrices, reference
from cublas.lt import AUX, BGRAD, BIAS, DGELU, DRELU, GELU, RELU, Desc

pytestmark = pytest.mark.parametrize("blas", [13], indirect=True)
each_type = pytest.mark.parametrize("row", [3, 5, 7, 9], ids=["fp16", "bf16", "fp32", "fp64"])


def problems(blas, rng, row):
    """Small batches, and then one GEMM of several panels."""
    types = lib.COMBINATIONS[row]
    for _ in range(4):
        sizes = rng.integers(1, 150, 3).tolist()
        yield lt.Matmul(blas, rng, types, sizes, int(rng.integers(1, 4)), rng.random() < 0.5)
    if row == 7:
        yield lt.Matmul(blas, rng, types, (1030, 1027, 3))


def vectors(matmul, rng, length):
    """The bias, or its gradient."""
    bias = Matrices(matmul.blas, rng, matmul.d.dtype, (length, 1), count=matmul.d.count)
    matmul.set(Desc.BIAS, bias.pointer)
    matmul.set(Desc.BIAS_STRIDE, c_int64(bias.stride))
    return bias


class Auxiliary:
    """(item, column, row) with a padded leading dimension: values, or the bits of a mask."""

    def __init__(self, matmul, rng, bits):
        d, self.blas, self.bits = matmul.d, matmul.blas, bits
        self.rows, ld = d.rows, (d.rows // 128 + 1) * 128
        shape = (d.count, d.columns, ld // 8 if bits else ld)
        self.memory = rng.integers(256, size=shape, dtype=np.uint8)
        if not bits:
            self.memory = rng.uniform(-4, 4, shape).astype(d.dtype)
        self.pointer = self.blas.upload(self.memory)
        matmul.set(Desc.AUX, self.pointer)
        matmul.set(Desc.AUX_LEAD, c_int64(ld))
        matmul.set(Desc.AUX_STRIDE, c_int64(ld * d.columns))

    def values(self):
        memory = self.blas.download(self.pointer, self.memory)
        values = np.unpackbits(memory, -1, bitorder="little") if self.bits else lib.widened(memory)
        return values[..., : self.rows].mT


@each_type
@pytest.mark.parametrize("epilogue", [RELU, RELU | BIAS, GELU, GELU | BIAS])
def test_the_forward_pass_keeps_the_activations_input(blas, rng, row, epilogue):
    for matmul in problems(blas, rng, row):
        aux, bias = Auxiliary(matmul, rng, epilogue & RELU), vectors(matmul, rng, matmul.d.rows)
        matmul.set(Desc.EPILOGUE, epilogue | AUX)
        assert matmul.run() == SUCCESS
        added = bias.values if epilogue & BIAS else 0
        matmul.check(added, epilogue & ~BIAS)
        inputs, error = reference(matmul.alpha, matmul.a, matmul.b, matmul.beta, matmul.c, added)
        if aux.bits:
            assert ((aux.values() == (inputs > 0)) | (abs(inputs) <= error)).all()
        else:
            rounding = float(ml_dtypes.finfo(matmul.d.dtype).eps) * (abs(inputs) + 1e-4)
            assert (abs(aux.values() - inputs) <= error + rounding).all()


@each_type
@pytest.mark.parametrize("epilogue", [DRELU, DRELU | BGRAD, DGELU, DGELU | BGRAD])
def test_the_backward_pass_applies_the_slope(blas, rng, row, epilogue):
    for matmul in problems(blas, rng, row):
        aux, sums = Auxiliary(matmul, rng, epilogue & DRELU), vectors(matmul, rng, matmul.d.rows)
        matmul.set(Desc.EPILOGUE, epilogue | AUX)
        assert matmul.run() == SUCCESS
        # The derivative by a complex step, which is exact to rounding.
        slope = (
            aux.values() if aux.bits else lt.ACTIVATIONS[GELU](aux.values() + 1e-30j).imag * 1e30
        )
        product, error = reference(matmul.alpha, matmul.a, matmul.b, matmul.beta, matmul.c)
        matmul.d.assert_holds(product * slope, 4 * error)
        if epilogue & BGRAD:
            sums.assert_holds(*(x.sum(-1, keepdims=True) for x in (product * slope, 8 * error)))
        else:
            sums.assert_unchanged()


@each_type
@pytest.mark.parametrize("epilogue", [lt.BGRADA, lt.BGRADB])
def test_the_bias_gradient_of_a_factor_is_its_sum_along_k(blas, rng, row, epilogue):
    for matmul in problems(blas, rng, row):
        factor = matmul.a.values if epilogue == lt.BGRADA else matmul.b.values.mT
        sums = vectors(matmul, rng, factor.shape[1])
        matmul.alpha = lib.random_scale(rng, matmul.alpha.dtype)
        matmul.set(Desc.EPILOGUE, epilogue)
        assert matmul.run() == SUCCESS
        matmul.check()
        sums.assert_holds(factor.sum(-1, keepdims=True), 1e-13 if row == 9 else 1e-5)


@pytest.mark.parametrize("row", [1, 3, 9], ids=["int8", "fp16", "fp64"])
@pytest.mark.parametrize("mode", [2, 3, 4], ids=["beta vector", "beta zero", "beta on host"])
def test_each_row_may_have_its_own_alpha(blas, rng, row, mode):
    for matmul in problems(blas, rng, row):
        shape, scale = (matmul.d.rows, 1), matmul.alpha.dtype
        alphas = lib.random_values(rng, (matmul.d.count if mode == 4 else 1, *shape), scale)
        betas = {2: lib.random_values(rng, shape, scale), 3: 0, 4: matmul.beta}[mode]
        matmul.set(Desc.POINTER_MODE, mode)
        matmul.set(Desc.ALPHA_STRIDE, c_int64(shape[0] if mode == 4 else 0))
        beta = blas.upload(betas) if mode == 2 else lib.address_of(betas) if mode == 4 else None
        assert matmul.run(scales=(blas.upload(alphas[..., 1:, :]), beta)) == lib.INVALID_VALUE
        assert matmul.run(scales=(blas.upload(alphas), beta)) == SUCCESS
        matmul.d.assert_holds(*reference(alphas, matmul.a, matmul.b, betas, matmul.c))


def test_a_short_auxiliary_matrix_is_refused(blas, rng):
    matmul = lt.Matmul(blas, rng)
    matmul.set(Desc.EPILOGUE, GELU | AUX)
    matmul.set(Desc.AUX_LEAD, c_int64(8))
    matmul.set(Desc.AUX, blas.upload(np.zeros(8 * 5 + 4, lib.F32)))
    assert matmul.run() == lib.INVALID_VALUE
    matmul.d.assert_unchanged()
