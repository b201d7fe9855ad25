"""The CTC loss, against a sum over every path."""

import itertools

import numpy as np
import pytest
from cudnn.library import BAD_PARAM, F32, F64, TYPE_CODES, CudnnError, ints
from cudnn.reference import assert_gradient

ZERO, SKIP = range(2)


def cost(scores, labels, softmax):
    """Of one sample. The scores are logits, or probabilities up to a factor."""
    weights = np.exp(scores) if softmax else scores
    probabilities = weights / weights.sum(1, keepdims=True)
    paths = [
        path
        for path in itertools.product(range(scores.shape[1]), repeat=len(scores))
        if [k for k, _ in itertools.groupby(path) if k] == labels
    ]
    return -np.log(sum(probabilities[range(len(path)), path].prod() for path in paths))


def compute(
    dnn, scores, labels, lengths, gradients, softmax=True, gradient_mode=ZERO, on_device=False
):
    settings = TYPE_CODES[scores.dtype], int(softmax), gradient_mode, 255
    descriptor = dnn.descriptor("CTCLoss", "CTCLossDescriptor_v9", *settings)
    arrays = [*map(ints, ([*itertools.chain(*labels)], [*map(len, labels)], lengths))]
    costs, shapes = dnn.nans(len(labels), scores.dtype), (scores.descriptor, gradients.descriptor)
    if on_device:
        size = dnn.size("GetCTCLossWorkspaceSize_v8", 0, descriptor, *shapes)
        rest = *map(dnn.upload, arrays), costs.pointer, gradients, size, dnn.allocate(size)
        dnn.run("CTCLoss_v8", 0, descriptor, scores, *rest)
    else:
        size = dnn.size("GetCTCLossWorkspaceSize", *shapes, *arrays, 0, descriptor)
        rest = costs.pointer, gradients, 0, descriptor, dnn.allocate(size), size
        dnn.run("CTCLoss", scores, *arrays, *rest)
    return costs


@pytest.mark.parametrize("dtype", [F32, F64])
@pytest.mark.parametrize("softmax", [True, False])
@pytest.mark.parametrize("on_device", [True, False])
def test_costs_and_gradients(dnn, rng, on_device, softmax, dtype):
    labels, lengths = [[1, 2], [2, 2], [], [1, 2, 1, 1], [1]], [5, 3, 2, 5, 1]
    shares = rng.dirichlet([2] * 3, (5, len(labels)))
    scores = dnn.random(rng, shares.shape, dtype, np.log(shares) + 3 if softmax else shares)
    gradients = dnn.random(rng, shares.shape, dtype, np.nan)

    def expected(values):
        samples = enumerate(zip(labels, lengths, strict=True))
        return np.array([cost(values[:length, i], each, softmax) for i, (each, length) in samples])

    costs = compute(dnn, scores, labels, lengths, gradients, softmax, on_device=on_device)
    costs.expect(expected(scores.values))
    assert_gradient(rng, lambda v: expected(v).sum(), scores.values, gradients.read(), 1e-5)


@pytest.mark.parametrize(("mode", "gradient"), [(ZERO, 0), (SKIP, 9)])
def test_a_sample_too_short_for_its_labels_costs_nothing(dnn, mode, gradient):
    scores, gradients = dnn.tensor(np.zeros((2, 1, 3))), dnn.tensor(np.full((2, 1, 3), 9))
    assert compute(dnn, scores, [[1, 1]], [2], gradients, gradient_mode=mode).read() == [0]
    assert (gradients.read() == gradient).all()


@pytest.mark.parametrize(
    ("labels", "length", "cause"),
    [([3], 2, "a label is 3"), ([0], 2, "a label is 0"), ([1], 3, "an input's length is 3")],
)
def test_labels_and_lengths_out_of_range_are_refused(dnn, labels, length, cause):
    scores, gradients = dnn.tensor(np.zeros((2, 1, 3))), dnn.tensor(np.ones((2, 1, 3)))
    with pytest.raises(CudnnError, match=f"{BAD_PARAM}: .*{cause}"):
        compute(dnn, scores, [labels], [length], gradients)
    gradients.expect(gradients.values)
