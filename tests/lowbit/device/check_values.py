"""Each kernel against the formula in NumPy."""

import os
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from lowbit.harness.card import CUDA_CORE, SMALL_BATCH, TENSOR_CORE, TYPES, Layer
from lowbit.harness.reference import Weights, bound, product, quantise, random_weights
from numpy.testing import assert_array_equal

EVERYTHING = bool(os.environ.get("SOFTWARP_TEST_ALL"))
RAGGED = [(1, 1, 1), (3, 17, 63), (8, 33, 264), (5, 16, 2600), (9, 7, 65), (17, 70, 1543)]


def whole_inputs(rng, m, k, dtype=np.float32):
    """Each row reaches 127, so its own step is 1."""
    x = rng.integers(-127, 128, (m, k))
    x[np.arange(m), rng.integers(0, k, m)] = 127
    return x.astype(dtype)


def assert_exact(card, weights, x, kernels=None, **placement):
    layer, expected = Layer(card, weights), product(weights, x)
    for kernel in kernels or card.kernels(len(x)):
        assert_array_equal(layer(x, kernel, **placement), expected, f"kernel {kernel}")


def assert_within_bound(layer, weights, x, alpha, kernel, dtype=np.float32, **placement):
    layer.call("set_alpha", alpha)
    y = layer(x, kernel, dtype, **placement).astype(np.float64)
    expected = product(weights, x, alpha)
    allowed = bound(weights, x, alpha, int8=kernel == TENSOR_CORE)
    limits = ml_dtypes.finfo(dtype)
    allowed += (np.abs(expected) + allowed) * float(limits.eps) / 2 + float(
        limits.smallest_subnormal
    )
    assert (np.abs(y - expected) <= allowed).all(), f"kernel {kernel}"


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("m", "n", "k"), RAGGED)
def test_whole_numbers_give_the_exact_result(card, rng, m, n, k, dtype):
    assert_exact(card, random_weights(rng, n, k, whole=True), whole_inputs(rng, m, k, dtype))


@pytest.mark.parametrize("case", range(60 if EVERYTHING else 8))
def test_random_layers_stay_within_the_bound(card, rng, case):
    m, n = rng.integers(1, [9 if case % 2 else 40, 70]).tolist()
    k = rng.integers(1, 60) * rng.choice([1, 8])
    weights = random_weights(rng, n, k, per_row=rng.choice([0, 3, 20]))
    weights.input_scale = rng.choice([0, 0.02])
    x = rng.normal(size=(m, k)) * rng.uniform(0.1, 2, (m, 1))
    x = x.astype(TYPES[rng.integers(3)])
    placement = {"gap": rng.choice([0, 0, 3, 8]), "offset": rng.choice([0, 0, 1, 8])}
    layer, alpha = Layer(card, weights), float(np.float32(rng.uniform(-2, 2)))
    for kernel in card.kernels(m):
        assert_within_bound(layer, weights, x, alpha, kernel, TYPES[rng.integers(3)], **placement)


@pytest.mark.parametrize("scale", [0, 0.013], ids=["per row", "calibrated"])
def test_the_integer_part_is_exact_for_any_input(card, rng, scale):
    if not card.has_tensor_cores:
        pytest.skip("nothing here rounds to INT8")
    weights = Weights(random_weights(rng, 45, 333).q, rng.random(45, np.float32), input_scale=scale)
    x = rng.standard_normal((21, 333), np.float32)
    x[4] = 0
    x[5] *= 1e-40
    levels, steps = quantise(x, scale)
    sums = levels.astype(np.int64) @ weights.q.T
    expected = sums.astype(np.float32) * steps * weights.scales
    assert_array_equal(Layer(card, weights)(x, TENSOR_CORE), expected)


@pytest.mark.parametrize("m", [4, 20])
def test_alpha_zero_equals_plain_int4(card, rng, m):
    weights = random_weights(rng, 40, 200)
    # Even a residual that overflows leaves no trace, because it is not read.
    weights.values[:] = 3e38
    layer, plain = Layer(card, weights), Layer(card, Weights(weights.q, weights.scales))
    layer.call("set_alpha", 0)
    x = rng.standard_normal((m, 200), np.float32)
    for kernel in card.kernels(m):
        assert_array_equal(layer(x, kernel), plain(x, kernel))
        assert_within_bound(plain, Weights(weights.q, weights.scales), x, 1, kernel)


@pytest.mark.parametrize(
    ("block_m", "block_n", "m", "k"), [(16, 32, 13, 1600), (32, 64, 27, 1030), (64, 128, 83, 400)]
)
def test_each_block_shape_wraps_around_its_pipeline(some_card, rng, block_m, block_n, m, k):
    if not some_card.has_tensor_cores:
        pytest.skip("only the tensor-core kernel has several shapes")
    down = -(-m // block_m)
    across = -(-some_card.multiprocessors() // down)
    n = across * block_n - 21
    weights, x = random_weights(rng, n, k, whole=True), whole_inputs(rng, m, k, np.float16)
    layer = Layer(some_card, weights)
    arguments = some_card.upload(x), some_card.matrix((m, n), np.float32)
    workspace = layer.workspace(x)
    graph, blocks = some_card.capture(lambda s: layer.queue(*arguments, TENSOR_CORE, workspace, s))
    assert blocks[-1] == down * across
    some_card.replay(graph)
    assert_array_equal(arguments[1], product(weights, x))


def test_a_batch_of_several_bands_of_blocks(one_card, rng):
    assert_exact(one_card, random_weights(rng, 70, 9, whole=True), whole_inputs(rng, 1100, 9))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("scale", [0, 1])
def test_an_input_that_is_not_finite_spoils_its_own_row_alone(some_card, rng, bad, scale):
    weights = replace(random_weights(rng, 20, 72, whole=True), input_scale=scale)
    x = whole_inputs(rng, 3, 72, np.float16)
    expected = product(weights, x)
    x[1, 0] = bad
    for kernel in some_card.kernels(3):
        y = Layer(some_card, weights)(x, kernel)
        assert not np.isfinite(y[1]).any()
        assert_array_equal(y[::2], expected[::2])


def test_4096_by_4096(card, rng):
    weights = random_weights(rng, 4096, 4096, per_row=20, whole=True)
    layer = Layer(card, weights)
    exact = whole_inputs(rng, 16, 4096, np.float16)
    expected = product(weights, exact)
    assert_array_equal(layer(exact), expected)
    assert_array_equal(layer(exact[:8]), expected[:8])
    if EVERYTHING:
        assert_array_equal(layer(exact, CUDA_CORE), expected)
        x = rng.standard_normal((8, 4096), np.float32)
        for kernel in card.kernels(8):
            assert_within_bound(layer, weights, x, 1, kernel)


@pytest.mark.skipif(not EVERYTHING, reason="slow: make suite S=lowbit runs it")
def test_the_largest_sums_of_the_longest_rows_are_exact(one_card):
    k = 1 << 21
    weights = Weights(np.repeat(np.int8([[7], [-8]]), k, axis=1), np.ones(2, np.float32))
    x = np.repeat(np.float16([[127], [-127]]), k, axis=1)
    if one_card.has_tensor_cores:
        assert_exact(one_card, weights, x, [TENSOR_CORE])
    # FP32 sums are exact only for powers of two.
    assert_exact(one_card, weights, np.sign(x), [SMALL_BATCH])
