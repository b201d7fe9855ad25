"""The choice of kernel, streams, and arguments that are refused."""

import os

import numpy as np
import pytest
from lowbit.harness.card import AUTO, CUDA_CORE, POISON, SMALL_BATCH, TENSOR_CORE, Layer
from lowbit.harness.library import CUDA_ERROR, UNSUPPORTED, refused
from lowbit.harness.reference import product, random_weights
from numpy.testing import assert_array_equal

N, K = 20, 40


@pytest.fixture
def weights(rng):
    weights = random_weights(rng, N, K, whole=True)
    weights.input_scale = 1
    return weights


def test_the_kernel_follows_the_card_and_the_batch(card, weights):
    layer = Layer(card, weights)
    large = TENSOR_CORE if card.has_tensor_cores else CUDA_CORE
    chosen = [layer.get("choose", "int", rows, AUTO) for rows in (1, 8, 9, 4096)]
    assert chosen == [SMALL_BATCH, SMALL_BATCH, large, large]
    assert card.library.c.check_tensor_core_support() == card.has_tensor_cores
    if not card.has_tensor_cores:
        with refused(r"integer tensor cores of sm_75 or later, but device \d is sm_", UNSUPPORTED):
            layer(np.ones((9, K), np.float32), TENSOR_CORE)


def test_work_goes_on_the_stream_with_no_launch_for_the_residual(card, weights):
    layer = Layer(card, weights)
    x = card.upload(np.ones((8, K), np.float32))
    for kernel in card.kernels(8):
        y, workspace = card.matrix((8, N), np.float32), layer.workspace(x, kernel)
        for alpha in (0, 3):
            layer.call("set_alpha", alpha)
            call = (x, y, kernel, workspace)
            graph, blocks = card.capture(lambda stream, call=call: layer.queue(*call, stream))
            assert len(blocks) == (2 if kernel == TENSOR_CORE else 1)
        card.cuda("DeviceSynchronize")
        assert_array_equal(y.base, POISON)
        layer.call("set_alpha", 1)
        card.replay(graph)
        assert_array_equal(y, product(weights, x, 3))


def test_a_workspace_serves_every_smaller_batch(one_card, weights):
    layer = Layer(one_card, weights)
    sizes = [layer.get("workspace_bytes", "size_t", rows, 0, AUTO) for rows in range(70)]
    assert sizes == sorted(sizes)
    assert sizes[8] == 0


def test_an_empty_batch_needs_no_pointers(one_card, weights):
    Layer(one_card, weights).call("forward", None, None, 0, None, 0, None)


def test_input_and_output_may_be_columns_of_one_matrix(one_card, weights):
    layer = Layer(one_card, weights)
    both = one_card.upload(np.ones((3, K + N), np.float32))
    layer.queue(both[:, :K], both[:, K:], AUTO, layer.workspace(both))
    one_card.cuda("DeviceSynchronize")
    assert_array_equal(both[:, K:], product(weights, np.ones((3, K))))
    with refused("the input overlaps the output"):
        layer.queue(both[:, 1 : K + 1], both[:, K:], AUTO, layer.workspace(both))


def test_bad_arguments_are_named_and_leave_the_output_alone(one_card, weights):
    layer, cast = Layer(one_card, weights), one_card.library.ffi.cast
    x, y = one_card.upload(np.ones((9, K), np.float32)), one_card.matrix((9, N), np.float32)
    good = {"x": x, "y": y, "kernel": AUTO, "workspace": layer.workspace(x)}
    cases = {
        "input has 39 columns, but the layer has in_features = 40": {"x": x[:, 1:]},
        "output has 19 columns, but the layer has out_features = 20": {"y": y[:, 1:]},
        "input has 9 rows, but the output has 8": {"y": y[1:]},
        "number of rows is -1, but must be from 0": {"rows": -1},
        "number of rows is 2147483648, but must be from 0 to 1073741824": {"rows": 1 << 31},
        "stride of the input is 39, less than its 40 columns": {"stride": 39},
        "input spans more than 274877906944 elements": {"stride": 1 << 62},
        "invalid data type 3": {"type": 3},
        "invalid kernel 4": {"kernel": 4},
        "small-batch kernel takes at most 8 rows, not 9": {"kernel": SMALL_BATCH},
        "input is null": {"data": cast("void*", 0)},
        "input is not aligned to 4 bytes": {"data": cast("void*", x.ctypes.data + 2)},
        "input is not memory that device 0 can reach": {"x": x.copy()},
        "output is not memory that device 0 can reach": {"y": y.copy()},
    }
    if one_card.has_tensor_cores:
        size = good["workspace"].size
        spare = one_card.allocate(size + 16)
        within = spare[: x.nbytes].view(np.float32).reshape(x.shape)
        cases |= {
            f"workspace has {size - 1} bytes, but needs {size}": {"workspace": spare[: size - 1]},
            "workspace is not aligned to 16 bytes": {"workspace": spare[8:]},
            "workspace overlaps the input": {"workspace": spare, "x": within},
        }
    for message, change in cases.items():
        with refused(message):
            layer.queue(**good | change)
    one_card.cuda("DeviceSynchronize")
    assert_array_equal(y.base, POISON)


def test_bad_settings_are_named_and_leave_the_old_ones(one_card, weights):
    layer = Layer(one_card, weights)
    with refused("alpha is not finite: inf"):
        layer.call("set_alpha", np.inf)
    with refused("input scale is -1, but must be finite and not negative"):
        layer.call("set_input_scale", -1)
    with refused("layer is null"):
        one_card.library.call("layer_set_alpha", None, 1)
    x = np.full((9, K), 200, np.float32)
    layer.call("set_input_scale", 2)
    assert_array_equal(layer(x), product(weights, x))


def test_a_layer_checks_its_weights(one_card, weights):
    weights.columns[0] = K
    with refused("residual entry 0 in row . has column 40, outside 0 to 39"):
        Layer(one_card, weights)


@pytest.mark.skipif("," not in os.environ.get("SOFTWARP_GPU", ""), reason="needs two cards")
def test_a_layer_stays_on_its_device(one_card, weights):
    layer = Layer(one_card, weights)
    one_card.cuda("SetDevice", 1)
    with refused("weights are on device 0, but the current device is 1"):
        layer(np.ones((1, K), np.float32))


def test_a_full_card_is_named_and_leaves_no_error_behind(one_card, weights):
    with one_card.filled(), refused("allocate device memory.*MemoryAllocation", CUDA_ERROR):
        Layer(one_card, weights)
    x = np.ones((1, K), np.float32)
    assert_array_equal(Layer(one_card, weights)(x), product(weights, x))
