"""The legacy convolution calls, against sums over the filter's taps."""

import ctypes as c
import itertools

import numpy as np
import pytest
from cudnn.library import (
    F16,
    F32,
    F64,
    FMA_MATH,
    NCHW,
    NHWC,
    TYPE_CODES,
    TYPES,
    channels_last,
    ints,
    precision,
)
from cudnn.library import scalar as one
from cudnn.reference import Window, convolutions
from inside import command


def describe(dnn, window, groups=1, flips=False, dtype=F32, math=FMA_MATH):
    arrays = map(ints, (window.before, window.stride, window.dilation))
    arguments = len(window.stride), *arrays, int(not flips), TYPE_CODES[precision(dtype)]
    made = dnn.descriptor("Convolution", "ConvolutionNdDescriptor", *arguments)
    dnn.call("SetConvolutionGroupCount", made, groups)
    dnn.call("SetConvolutionMathType", made, math)
    return made


def random_problem(rng, rank):
    """The shapes of x and w, and a window."""
    groups = int(rng.choice([1, 1, 2, 5]))
    channels, filters = (int(rng.choice([1, 3, 8, 17])) for _ in range(2))
    taps, stride, dilation = (rng.integers(1, top, rank) for top in (5, 4, 3))
    padding = tuple(rng.integers(0, 4, rank))
    image = (taps - 1) * dilation + rng.integers(1, 7, rank)
    window = Window(padding, padding, tuple(stride), tuple(dilation))
    return (
        (rng.integers(1, 4), groups * channels, *image),
        (groups * filters, channels, *taps),
        window,
    )


def check_passes(dnn, rng, x_shape, w_shape, window, dtype, layout=None):
    """With a layout, all tensors are packed in it and results are plainly overwritten."""
    y_shape = (x_shape[0], w_shape[0], *window.places(x_shape[2:], w_shape[2:]))
    order = channels_last(len(x_shape)) if layout == NHWC else None
    flips, w_layout = (rng.integers(2), rng.integers(2)) if layout is None else (False, layout)

    def tensor(shape):
        if layout is None:
            return dnn.random(rng, shape, dtype)
        return dnn.tensor(rng.uniform(-1, 1, shape), dtype, order)

    def blend(shape):
        if layout is None:
            return dnn.blend(rng, shape, dtype)
        return one(1, dtype), one(0, dtype), dnn.nans(shape, dtype, order), lambda result: result

    x, dy = tensor(x_shape), tensor(y_shape)
    w = dnn.filter(rng.uniform(-1, 1, w_shape), dtype, w_layout)
    settings = describe(dnn, window, x_shape[1] // w_shape[1], flips, dtype)
    results = convolutions(x.values, w.values, dy.values, window, flips)
    passes = {"Forward": (x, w), "BackwardData": (w, dy), "BackwardFilter": (x, dy)}
    for (name, inputs), result in zip(passes.items(), results, strict=True):
        alpha, beta, output, blended = blend(result.shape)
        if name == "BackwardFilter":
            output = dnn.filter(output.values, dtype, w_layout)
        dnn.run(f"Convolution{name}", alpha, *inputs, settings, 1, None, 0, beta, output)
        output.expect(blended(result))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_all_three_passes_agree_with_the_definition(dnn, rng, rank, dtype):
    for _ in range(25 if dtype is F32 else 6):
        check_passes(dnn, rng, *random_problem(rng, rank), dtype)


def test_filters_of_one_tap_on_images_of_any_shape(dnn, rng):
    for _ in range(60):
        rank = rng.integers(1, 3)
        batch, channels, filters, *image = rng.choice([1, 1, 2, 13], 3 + rank)
        window = Window(*([each] * rank for each in (0, 0, 1, 1)))
        shapes = (batch, channels, *image), (filters, channels, *[1] * rank)
        check_passes(
            dnn, rng, *shapes, window, rng.choice([F32, F32, F16]), rng.choice([NCHW, NHWC, None])
        )


# Each is cut up in another way: x, w, padding, stride and dilation.
LARGE = {
    "images": ((9, 16, 30, 30), (32, 16, 3, 3), 1, 1, 1),
    "bands": ((1, 8, 203, 160), (16, 8, 5, 3), 2, 1, 2),
    "strided bands": ((1, 3, 302, 300), (16, 3, 7, 3), 3, 2, 1),
    "bands with gaps": ((1, 16, 250, 150), (32, 16, 2, 1), 0, 3, 1),
    "bands of one dimension": ((1, 20, 30011), (12, 20, 4), 1, 2, 3),
    "bands of a volume": ((1, 8, 41, 30, 30), (8, 8, 3, 2, 2), 1, 1, 1),
    "only padding": ((1, 16, 100, 160), (16, 16, 2, 2), 40, 1, 1),
    "channels": ((2, 200, 6, 6), (136, 200, 3, 3), 1, 1, 1),
    "groups": ((1, 288, 7, 7), (384, 96, 3, 3), 1, 1, 1),
    "depthwise": ((1, 1000, 9, 9), (1000, 1, 9, 9), 4, 1, 1),
    "products": ((3, 72, 40, 40), (40, 72, 1, 1), 0, 1, 1),
    "bands of a product": ((1, 24, 151, 150), (33, 24, 1, 1), 0, 1, 1),
    "slices of a product": ((1, 600, 5, 6), (700, 600, 1, 1), 0, 1, 1),
}


def check_large(dnn, rng, name, variants):
    x_shape, w_shape, padding, stride, dilation = LARGE[name]
    window = Window(*((each,) * len(x_shape[2:]) for each in (padding, padding, stride, dilation)))
    for dtype, layout in variants:
        check_passes(dnn, rng, x_shape, w_shape, window, dtype, layout)


@pytest.mark.parametrize("name", LARGE)
def test_a_large_convolution_is_put_together_from_its_parts(dnn, rng, name):
    other = TYPES[list(LARGE).index(name) % len(TYPES)]
    check_large(dnn, rng, name, [(F32, NCHW), (F32, NHWC), (other, None)])


def check_with_this_many_workers(folder):
    from cudnn.library import Cudnn

    dnn, rng = Cudnn(folder), np.random.default_rng(1)
    for name, layout in zip(LARGE, itertools.cycle([NCHW, None, NHWC])):
        check_large(dnn, rng, name, [(F32, layout)])


def test_many_workers_and_narrower_vectors_give_the_same_results(run, build_dir):
    env = {"SOFTWARP_THREADS": "7", "DNNL_MAX_CPU_ISA": "AVX2"}
    run(*command(check_with_this_many_workers, build_dir / "lib"), env=env)


@pytest.mark.parametrize("dtype", TYPES)
def test_bias_a_residual_and_relu_are_fused(dnn, rng, dtype):
    for mode, in_place in itertools.product((1, 5), (False, True)):
        x_shape, w_shape, window = random_problem(rng, 2)
        shape = (x_shape[0], w_shape[0], *window.places(x_shape[2:], w_shape[2:]))
        x, z = dnn.random(rng, x_shape, dtype), dnn.random(rng, shape, dtype)
        w = dnn.filter(rng.uniform(-1, 1, w_shape), dtype)
        bias = dnn.random(rng, (1, shape[1], 1, 1), dtype)
        y = z if in_place else dnn.random(rng, shape, dtype, np.nan)
        settings = describe(dnn, window, x_shape[1] // w_shape[1], dtype=dtype)
        activation = dnn.descriptor("Activation", "ActivationDescriptor", mode, 0, 0.0)
        first = one(0.5, dtype), x, w, settings, 1, None, 0
        dnn.run("ConvolutionBiasActivationForward", *first, one(-2, dtype), z, bias, activation, y)
        total = 0.5 * convolutions(x.values, w.values, z.values, window)[0] - 2 * z.values
        y.expect(np.maximum(total + bias.values, 0 if mode == 1 else -np.inf))


@pytest.mark.parametrize("dtype", TYPES)
def test_the_gradient_of_the_bias_sums_each_channel(dnn, rng, dtype):
    for shape in [(3, 5, 7), (2, 1, 4, 4), (1, 6, 1, 1), (9, 33, 20, 21), (2, 4, 3, 2, 5)]:
        dy = dnn.random(rng, shape, dtype)
        total = dy.values.sum((0, *range(2, len(shape))), keepdims=True)
        alpha, beta, db, blended = dnn.blend(rng, total.shape, dtype)
        dnn.run("ConvolutionBackwardBias", alpha, dy, beta, db)
        db.expect(blended(total))


def test_an_empty_batch_succeeds_and_has_a_gradient_of_zero(dnn):
    empty, settings = dnn.nans((0, 2, 4)), describe(dnn, Window((0,), (0,), (1,), (1,)))
    w, rest = dnn.filter(np.full((2, 2, 1), 3.0)), (settings, 1, None, 0, one(0.5))
    dnn.run("ConvolutionForward", one(1), empty, w, *rest, empty)
    dnn.run("ConvolutionBackwardFilter", one(1), empty, empty, *rest, w)
    w.expect(w.values / 2)


class Performance(c.Structure):
    _fields_ = (
        *(("algorithm", c.c_int), ("status", c.c_int), ("time", c.c_float), ("memory", c.c_size_t)),
        *(("deterministic", c.c_int), ("math", c.c_int), ("reserved", c.c_int * 3)),
    )


@pytest.mark.parametrize(
    ("name", "count"), [("Forward", 8), ("BackwardData", 6), ("BackwardFilter", 7)]
)
def test_every_algorithm_that_is_offered_runs(dnn, rng, name, count):
    window = Window((1, 0), (1, 0), (2, 1), (1, 1))
    x, y = dnn.random(rng, (2, 3, 8, 6), F64), dnn.random(rng, (2, 4, 4, 4), F64)
    w, settings = (
        dnn.filter(rng.uniform(-1, 1, (4, 3, 3, 3)), F64),
        describe(dnn, window, dtype=F64),
    )
    sizes = ints([0] * 4)
    dnn.call("GetConvolutionNdForwardOutputDim", settings, x.descriptor, w.descriptor, 4, sizes)
    assert tuple(sizes) == y.shape

    index = ["Forward", "BackwardData", "BackwardFilter"].index(name)
    first, second, output = [(x, w, y), (w, y, x), (x, y, w)][index]
    expected = convolutions(x.values, w.values, y.values, window)[index]
    shapes = first.descriptor, second.descriptor, settings, output.descriptor
    found, results = ints([0]), (Performance * 10)()
    dnn.run(f"GetConvolution{name}AlgorithmMaxCount", found)
    assert found == count
    for query, arguments, extra in [
        (f"GetConvolution{name}Algorithm_v7", shapes, ()),
        (f"FindConvolution{name}Algorithm", shapes, ()),
        (f"FindConvolution{name}AlgorithmEx", (first, second, settings, output), (None, 0)),
    ]:
        dnn.run(query, *arguments, 10, found, results, *extra)
        assert sorted(each.algorithm for each in results[: found[0]]) == list(range(count))
        assert (results[0].time > 0) == query.startswith("Find")
    for each in results[:count]:
        assert each.status == 0
        assert (
            dnn.size(f"GetConvolution{name}WorkspaceSize", *shapes, each.algorithm) == each.memory
        )
        middle = settings, each.algorithm, None, 0
        dnn.run(f"Convolution{name}", one(1, F64), first, second, *middle, one(0, F64), output)
        output.expect(expected)
