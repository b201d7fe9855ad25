"""Batch normalization, against Ioffe and Szegedy's formulas."""

import itertools

import numpy as np
import pytest
from cudnn.library import F32, F64, TYPES, precision
from cudnn.library import scalar as one

PER_ACTIVATION, SPATIAL, PERSISTENT = range(3)
PLAIN, WITH_RELU, WITH_SUM_AND_RELU = range(3)
SHAPES = [
    (4, 3, 5, 2),
    (5, 1, 3, 3),
    (6, 7, 1, 1),
    (3, 2, 2, 3, 4),
    (5, 37, 24, 31),
    (3, 5000, 2, 1),
]
EPSILON = 1e-3


class Layer:
    def __init__(self, dnn, rng, shape, mode, dtype, centre=0):
        self.dnn, self.rng, self.dtype = dnn, rng, precision(dtype)
        self.x = dnn.random(rng, shape, dtype, rng.normal(centre, 1, shape))
        self.axes = (0,) if mode == PER_ACTIVATION else (0, *range(2, len(shape)))
        self.mean = self.x.values.mean(self.axes, keepdims=True)
        self.variance = self.x.values.var(self.axes, keepdims=True)
        self.inverse = (self.variance + EPSILON) ** -0.5
        self.normal = (self.x.values - self.mean) * self.inverse
        self.scale, self.bias = self.parameter(), self.parameter()
        self.result = self.normal * self.scale.values + self.bias.values
        self.descriptor = dnn.descriptor("Tensor")
        dnn.call("DeriveBNTensorDescriptor", self.descriptor, self.x.descriptor, mode)
        self.arguments = self.descriptor, self.scale.pointer, self.bias.pointer

    def parameter(self):
        return self.dnn.tensor(self.rng.uniform(0.5, 1.5, self.mean.shape), self.dtype)

    def gradients(self, dy):
        """dx, dscale and dbias."""
        dscale, dbias = (each.sum(self.axes, keepdims=True) for each in (dy * self.normal, dy))
        centred = dy - (dbias + self.normal * dscale) * self.mean.size / dy.size
        return centred * self.scale.values * self.inverse, dscale, dbias


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("mode", [PER_ACTIVATION, SPATIAL, PERSISTENT])
def test_training_inference_and_gradients(dnn, rng, mode, dtype):
    for shape, saves in zip(SHAPES, itertools.cycle([True, False])):
        layer = Layer(dnn, rng, shape, mode, dtype)
        mean, variance, saved_mean, saved_inverse = (layer.parameter() for _ in range(4))
        running = mean.pointer, variance.pointer
        saved = (saved_mean.pointer, saved_inverse.pointer) if saves else (None, None)

        alpha, beta, y, blended = dnn.blend(rng, shape, dtype)
        common = mode, alpha, beta, layer.x, y, *layer.arguments
        dnn.run("BatchNormalizationForwardInference", *common, *running, EPSILON)
        normal = (layer.x.values - mean.values) / np.sqrt(variance.values + EPSILON)
        y.expect(blended(normal * layer.scale.values + layer.bias.values))

        alpha, beta, y, blended = dnn.blend(rng, shape, dtype)
        common = mode, alpha, beta, layer.x, y, *layer.arguments
        dnn.run("BatchNormalizationForwardTraining", *common, 0.25, *running, EPSILON, *saved)
        y.expect(blended(layer.result))
        mean.expect(0.75 * mean.values + 0.25 * layer.mean)
        unbiased = layer.x.values.var(layer.axes, ddof=1, keepdims=True)
        variance.expect(0.75 * variance.values + 0.25 * unbiased)
        if saves:
            saved_mean.expect(layer.mean)
            saved_inverse.expect(layer.inverse)

        dy, dscale, dbias = dnn.random(rng, shape, dtype), layer.parameter(), layer.parameter()
        alpha, beta, dx, blended = dnn.blend(rng, shape, dtype)
        common = mode, alpha, beta, one(2, dtype), one(-1, dtype), layer.x, dy, dx
        results = *layer.arguments[:2], dscale.pointer, dbias.pointer
        dnn.run("BatchNormalizationBackward", *common, *results, EPSILON, *saved)
        expected = layer.gradients(dy.values)
        dx.expect(blended(expected[0]))
        dscale.expect(2 * expected[1] - dscale.values)
        dbias.expect(2 * expected[2] - dbias.values)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("fusion", [PLAIN, WITH_RELU, WITH_SUM_AND_RELU])
def test_a_residual_and_relu_are_fused(dnn, rng, fusion, dtype):
    shape, blend = SHAPES[0], (one(1, dtype), one(0, dtype))
    layer = Layer(dnn, rng, shape, PERSISTENT, dtype)
    z, y, dy, dz, dx = (dnn.random(rng, shape, dtype) for _ in range(5))
    relu = dnn.descriptor("Activation", "ActivationDescriptor", 1, 1, 0.0)
    kind, like = (PERSISTENT, fusion), layer.x.descriptor

    def allocate(query, *arguments):
        size = dnn.size(f"GetBatchNormalization{query}Size", *kind, *arguments)
        return dnn.allocate(size), size

    reserve = allocate("TrainingExReserveSpace", relu, like)
    workspace = allocate("ForwardTrainingExWorkspace", *[like] * 3, layer.descriptor, relu)
    rest = 1.0, None, None, EPSILON, None, None, relu, *workspace, *reserve
    dnn.run(
        "BatchNormalizationForwardTrainingEx", *kind, *blend, layer.x, z, y, *layer.arguments, *rest
    )
    total = layer.result + z.values * (fusion == WITH_SUM_AND_RELU)
    passes = (total > 0) | (fusion == PLAIN)
    y.expect(total * passes)

    dscale, dbias = layer.parameter(), layer.parameter()
    workspace = allocate("BackwardExWorkspace", *[like] * 5, layer.descriptor, relu)
    tensors = layer.x, y, dy, dz, dx, *layer.arguments, dscale.pointer, dbias.pointer
    rest = EPSILON, None, None, relu, *workspace, *reserve
    dnn.run("BatchNormalizationBackwardEx", *kind, *blend, *blend, *tensors, *rest)
    for result, expected in zip(
        (dx, dscale, dbias), layer.gradients(dy.values * passes), strict=True
    ):
        result.expect(expected)
    dz.expect(dy.values * passes if fusion == WITH_SUM_AND_RELU else dz.values)


@pytest.mark.parametrize(("dtype", "centre"), [(F32, 1e5), (F64, 1e9)])
def test_a_large_mean_does_not_swamp_the_variance(dnn, rng, dtype, centre):
    layer = Layer(dnn, rng, (8, 3, 20, 20), SPATIAL, dtype, centre)
    mean, inverse = layer.parameter(), layer.parameter()
    common = SPATIAL, one(1, dtype), one(0, dtype), layer.x, layer.x, *layer.arguments
    saved = mean.pointer, inverse.pointer
    dnn.run("BatchNormalizationForwardTraining", *common, 1.0, None, None, EPSILON, *saved)
    inverse.expect(layer.inverse, slack=10)
