"""Recurrent networks against the manual's equations, and their gradients against differences."""

import ctypes as c
import itertools

import numpy as np
import pytest
from cudnn.library import F32, F64, FMA_MATH, TYPE_CODES, TYPES, assert_close, ints, precision
from cudnn.reference import assert_gradient, sigmoid
from cudnn.test_layers import make_dropout

RELU, TANH, LSTM, GRU = range(4)
TIME_MAJOR, PACKED, BATCH_MAJOR = range(3)
INFERENCE, TRAINING = range(2)
PADDING = 5.0


class Network:
    """A random network, with a batch for it. Arrays of sequences are time x batch x vector."""

    def __init__(self, dnn, rng, cell, dtype, **fixed):
        self.dnn, self.cell, self.dtype = dnn, cell, dtype
        self.layers, self.directions = int(rng.integers(1, 4)), int(rng.integers(1, 3))
        self.hidden, self.skips = int(rng.integers(2, 20)), bool(rng.random() < 0.2)
        self.bias, self.layout, self.batch = int(rng.integers(4)), int(rng.integers(3)), 3
        self.clip = 0.3 if cell == LSTM and rng.random() < 0.3 else np.inf
        self.projects, self.dropout = cell == LSTM and rng.random() < 0.4, None
        self.math, self.precision = FMA_MATH, precision(dtype)
        vars(self).update(fixed)
        self.inputs = self.hidden if self.skips else int(rng.integers(1, 7))
        self.outputs = self.hidden - self.projects
        self.gates, self.passes = (1, 1, 4, 3)[cell], self.layers * self.directions
        self.lengths = rng.integers(0, 6, self.batch)
        self.lengths[rng.integers(self.batch)] = 5
        if self.layout == PACKED:
            self.lengths[::-1].sort()
        self.present = np.arange(5)[:, None] < self.lengths

        modes = 0, cell, self.bias, self.directions - 1, int(self.skips)
        types = TYPE_CODES[dtype], TYPE_CODES[self.precision], self.math
        sizes = self.inputs, self.hidden, self.outputs, self.layers
        self.descriptor = dnn.descriptor(
            "RNN", "RNNDescriptor_v8", *modes, *types, *sizes, self.dropout, 1
        )
        if self.clip < np.inf:
            dnn.call("RNNSetClip_v9", self.descriptor, 1, -self.clip, self.clip)
        self.weight_bytes = dnn.size("GetRNNWeightSpaceSize", self.descriptor)
        count = self.weight_bytes // np.dtype(dtype).itemsize
        self.weights = dnn.tensor(rng.uniform(-1, 1, count) / self.hidden**0.5, dtype)
        numbers = range(2 * self.gates + (cell == LSTM))
        self.places = [[self.locate(p, n) for n in numbers] for p in range(self.passes)]
        used = [part.ravel() for each in self.places for pair in each for part in pair]
        assert sorted(np.concatenate(used)) == list(range(count))

        self.x = self.sequences(rng.uniform(-1, 1, (5, self.batch, self.inputs)))
        self.y = self.sequences(np.full((5, self.batch, self.directions * self.outputs), np.nan))
        self.first, self.last = self.states(rng), self.states(rng)

    def locate(self, number, gate):
        """The indices of a matrix and of its bias in the weights."""
        results = [(self.dnn.descriptor("Tensor"), c.c_void_p()) for _ in range(2)]
        pointers = [each for made, address in results for each in (made, c.byref(address))]
        space = self.weight_bytes, self.weights.pointer
        self.dnn.run("GetRNNWeightParams", self.descriptor, number, *space, gate, *pointers)
        places = []
        for made, address in results:
            sizes = ints([0] * 3)
            self.dnn.call("GetTensorNdDescriptor", made, 3, None, None, sizes, None)
            first = ((address.value or 0) - space[1].value) // np.dtype(self.dtype).itemsize
            places.append(first + np.arange(sizes.prod()).reshape(sizes[1:]))
        return places

    def sequences(self, values):
        values = values.astype(self.dtype).astype(F64)
        stored = [values, values[self.present], values.swapaxes(0, 1)][self.layout]
        made = self.dnn.tensor(stored, self.dtype)
        sizes = *values.shape, ints(self.lengths), np.array([PADDING], self.dtype)
        made.descriptor = self.dnn.descriptor(
            "RNNData", "RNNDataDescriptor", TYPE_CODES[self.dtype], self.layout, *sizes
        )
        made.values = values
        return made

    def read(self, sequences):
        """With zeros for the padding, which is checked."""
        stored, values = sequences.read(), np.zeros(sequences.values.shape)
        if self.layout != PACKED:
            stored = stored.swapaxes(0, 1) if self.layout == BATCH_MAJOR else stored
            assert (stored[~self.present] == PADDING).all()
            stored = stored[self.present]
        values[self.present] = stored
        return values

    def states(self, rng):
        shapes = ((self.passes, self.batch, size) for size in (self.outputs, self.hidden))
        return [self.dnn.tensor(rng.uniform(-1, 1, shape), self.dtype) for shape in shapes]

    def product(self, a, b):
        return a @ b

    def step(self, weights, number, x, h, cell):
        def term(gate, vector):
            matrix, bias = (weights[each] for each in self.places[number][gate])
            return (self.product(vector, matrix.T) if matrix.size else vector) + (
                bias.T if bias.size else 0
            )

        a, b = (
            [term(first + g, v) for g in range(self.gates)]
            for first, v in ((0, x), (self.gates, h))
        )
        if self.cell == LSTM:
            cell = sigmoid(a[1] + b[1]) * cell + sigmoid(a[0] + b[0]) * np.tanh(a[2] + b[2])
            cell = np.clip(cell, -self.clip, self.clip)
            return term(8, sigmoid(a[3] + b[3]) * np.tanh(cell)), cell
        if self.cell == GRU:
            reset, update = sigmoid(a[0] + b[0]), sigmoid(a[1] + b[1])
            return (1 - update) * np.tanh(a[2] + reset * b[2]) + update * h, cell
        return np.maximum(a[0] + b[0], 0) if self.cell == RELU else np.tanh(a[0] + b[0]), cell

    def reference(self, x, hx, cx, weights):
        """y, hy and cy."""
        h, cell = hx.copy(), cx.copy()
        for layer in range(self.layers):
            y = np.zeros((self.directions, *x.shape[:2], self.outputs))
            for direction, i in itertools.product(range(self.directions), range(5)):
                p, t = layer * self.directions + direction, 4 - i if direction else i
                on = self.present[t]
                h[p, on], cell[p, on] = self.step(weights, p, x[t, on], h[p, on], cell[p, on])
                y[direction, t, on] = h[p, on]
            x = np.concatenate(y, -1)
        return x, h, cell

    def allocate_spaces(self, mode):
        sizes = c.c_size_t(), c.c_size_t()
        self.dnn.run(
            "GetRNNTempSpaceSizes", self.descriptor, mode, self.x.descriptor, *map(c.byref, sizes)
        )
        self.spaces = [each for size in sizes for each in (size, self.dnn.allocate(size.value))]

    def forward(self, mode, first, last):
        self.allocate_spaces(mode)
        states = self.pairs([each and each.pointer for each in (*first, *last)])
        space = self.weight_bytes, self.weights.pointer
        self.dnn.run(
            "RNNForward", self.descriptor, mode, None, self.x, self.y, *states, *space, *self.spaces
        )
        return self.read(self.y)

    def pairs(self, pointers):
        """From h, c, h, c, ... to the descriptor and the pointers of h, and then those of c."""
        return self.first[0].descriptor, *pointers[::2], self.first[1].descriptor, *pointers[1::2]

    def backward(self, rng, dy, dlast):
        """dx, dhx, dcx and dweights."""
        dx, dfirst = self.sequences(np.full(self.x.values.shape, np.nan)), self.states(rng)
        states = self.pairs([each.pointer for each in (*self.first, *dlast, *dfirst)])
        space = self.weight_bytes, self.weights.pointer
        common = self.descriptor, None, self.y, dy.pointer, dx
        self.dnn.run("RNNBackwardData_v8", *common, *states, *space, *self.spaces)
        dweights = self.dnn.nans(self.weights.shape, self.dtype)
        for mode in (1, 0):  # Set, and then add.
            common = self.descriptor, mode, None, self.x, self.first[0], self.y
            self.dnn.run("RNNBackwardWeights_v8", *common, space[0], dweights.pointer, *self.spaces)
        return self.read(dx), dfirst[0].read(), dfirst[1].read(), dweights.read() / 2


def check_network(rng, net):
    inputs = [each.values for each in (net.x, *net.first, net.weights)]
    zeros = [0 * each for each in inputs[1:3]]
    y = net.forward(INFERENCE, [None] * 2, [None] * 2)
    assert_close(y, net.reference(inputs[0], *zeros, inputs[3])[0], net.dtype)

    y, hy, cy = net.reference(*inputs)
    assert_close(net.forward(TRAINING, net.first, net.last), y, net.dtype)
    net.last[0].expect(hy)
    net.last[1].expect(cy if net.cell == LSTM else net.last[1].values)

    dy, dlast = net.sequences(rng.uniform(-1, 1, y.shape)), net.states(rng)
    for index, gradient in enumerate(net.backward(rng, dy, dlast)):

        def loss(changed, index=index):
            results = net.reference(*inputs[:index], changed, *inputs[index + 1 :])
            return sum((r * d.values).sum() for r, d in zip(results, (dy, *dlast), strict=True))

        if index != 2 or net.cell == LSTM:
            tolerance = {F64: 1e-6, F32: 1e-5}.get(net.dtype, 1e-2)
            assert_gradient(rng, loss, inputs[index], gradient, tolerance)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cell", [RELU, TANH, LSTM, GRU])
def test_outputs_states_and_gradients(dnn, rng, cell, dtype):
    for _ in range((10 if cell == LSTM else 4) if dtype is F64 else 2):
        check_network(rng, Network(dnn, rng, cell, dtype))


@pytest.mark.parametrize("cell", [LSTM, GRU])
def test_workers_share_a_large_batch(dnn, rng, cell):
    check_network(rng, Network(dnn, rng, cell, F32, batch=45, hidden=70, layers=1, clip=np.inf))


def test_dropout_between_layers_acts_in_training_and_has_its_gradient(dnn, rng):
    dropout = make_dropout(dnn, 0.5, seed=3)
    net = Network(dnn, rng, GRU, F64, layers=3, dropout=dropout)
    plain = net.reference(*(each.values for each in (net.x, *net.first, net.weights)))[0]
    assert_close(net.forward(INFERENCE, net.first, net.last), plain, F64)
    states = c.c_void_p()
    dnn.call("GetDropoutDescriptor", dropout, dnn.handle, None, c.byref(states), None)

    def train(x):
        size = dnn.size("DropoutGetStatesSize")
        dnn.call("SetDropoutDescriptor", dropout, dnn.handle, c.c_float(0.5), states, size, 3)
        net.x = net.sequences(x)
        return net.forward(TRAINING, net.first, net.last)

    x, dy = net.x.values, net.sequences(rng.uniform(-1, 1, plain.shape))
    assert np.abs(train(x) - plain).max() > 0.01
    nothing = [dnn.tensor(np.zeros(each.shape), F64) for each in net.first]
    dx = net.backward(rng, dy, nothing)[0]
    assert_gradient(rng, lambda changed: (train(changed) * dy.values).sum(), x, dx)
