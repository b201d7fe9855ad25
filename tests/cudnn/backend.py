"""Builds and runs graphs through the backend API. The numbers are those of cudnn_graph.h."""

import ctypes as c

import numpy as np
from cudnn.library import F32, TYPE_CODES, precision

POINTWISE, CONVOLUTION, ENGINE, CONFIGURATION, HEURISTICS, PLAN = range(6)
FORWARD, BACKWARD_FILTER, BACKWARD_DATA, POINTWISE_OPERATION = range(10, 14)
GRAPH, PACK, TENSOR, MATMUL_OPERATION = 15, 16, 17, 19

HANDLE, DATA_TYPE, BOOLEAN, INT64, FLOAT, DOUBLE, POINTER, CONVOLUTION_MODE, HEURISTIC_MODE = range(
    9
)
NUMERICAL_NOTE, POINTWISE_MODE, DESCRIPTOR = 11, 14, 15
TENSOR_CORE = 0
STORAGE = {
    **dict.fromkeys((HANDLE, INT64, POINTER, DESCRIPTOR), np.int64),
    BOOLEAN: np.bool_,
    FLOAT: np.float32,
    DOUBLE: np.float64,
}


class Backend:
    def __init__(self, dnn):
        self.dnn = dnn
        self.pointers = {}

    def create(self, kind):
        made = c.c_void_p()
        self.dnn.call("BackendCreateDescriptor", kind, c.byref(made))
        self.dnn.cleanup.callback(self.dnn.library.cudnnBackendDestroyDescriptor, made)
        return made.value

    def set(self, descriptor, name, kind, values):
        array = np.array(values, STORAGE.get(kind, np.int32), ndmin=1)
        self.dnn.call("BackendSetAttribute", descriptor, name, kind, len(array), array)

    def get(self, descriptor, name, kind, initial=(0,) * 8):
        count, array = np.array([-1]), np.array(initial, STORAGE.get(kind, np.int32))
        self.dnn.call("BackendGetAttribute", descriptor, name, kind, len(array), count, array)
        return array[: count[0]].tolist()

    def make(self, kind, attributes):
        made = self.create(kind)
        for name, (element, values) in attributes.items():
            self.set(made, name, element, values)
        self.dnn.call("BackendFinalize", made)
        return made

    def tensor(self, tensor, virtual=False, alignment=2):
        """A virtual one takes only its shape from `tensor`."""
        number = 100 + len(self.pointers)
        self.pointers[number] = None if virtual else tensor.pointer.value
        layout = {902: (INT64, tensor.shape), 903: (INT64, tensor.strides)}
        dtype = precision(tensor.dtype) if virtual else tensor.dtype
        rest = {900: (INT64, alignment), 906: (INT64, number), 907: (BOOLEAN, virtual)}
        return self.make(TENSOR, {901: (DATA_TYPE, TYPE_CODES[dtype]), **layout, **rest})

    def convolution(self, kind, window, tensors, alpha=1, beta=0, flips=False, dtype=F32):
        """The tensors come in the header's order: w, x and y, or their gradients."""
        sizes = window.dilation, window.stride, window.after, window.before, len(window.stride)
        settings = {102 + i: (INT64, each) for i, each in enumerate(sizes)}
        settings |= {
            100: (DATA_TYPE, TYPE_CODES[precision(dtype)]),
            101: (CONVOLUTION_MODE, not flips),
        }
        parts = [(DESCRIPTOR, each) for each in (self.make(CONVOLUTION, settings), *tensors)]
        first = {FORWARD: 700, BACKWARD_DATA: 706, BACKWARD_FILTER: 712}[kind]
        return self.make(kind, dict(enumerate([(FLOAT, alpha), (DOUBLE, beta), *parts], first)))

    def pointwise(self, mode, x, y, b=None, alphas=(1, 1), settings=None):
        made = self.make(
            POINTWISE, {0: (POINTWISE_MODE, mode), 1: (DATA_TYPE, 0), **(settings or {})}
        )
        parts = {750: made, 751: x, 752: b, 753: y}
        attributes = {name: (DESCRIPTOR, each) for name, each in parts.items() if each}
        return self.make(
            POINTWISE_OPERATION, attributes | {754: (FLOAT, alphas[0]), 755: (FLOAT, alphas[1])}
        )

    def graph(self, operations):
        return self.make(
            GRAPH, {800: (HANDLE, self.dnn.handle.value), 801: (DESCRIPTOR, operations)}
        )

    def configurations(self, graph):
        heuristics = self.make(HEURISTICS, {200: (HEURISTIC_MODE, 0), 201: (DESCRIPTOR, graph)})
        return self.get(heuristics, 202, DESCRIPTOR, [self.create(CONFIGURATION) for _ in range(2)])

    def notes(self, configuration):
        (engine,) = self.get(configuration, 300, DESCRIPTOR, [self.create(ENGINE)])
        return self.get(engine, 1303, NUMERICAL_NOTE)

    def plan(self, operations, allow_tf32=False):
        """As PyTorch does, it takes the first engine whose notes it accepts."""
        found = self.configurations(self.graph(operations))
        configuration = next(c for c in found if allow_tf32 or TENSOR_CORE not in self.notes(c))
        return self.make(
            PLAN, {400: (HANDLE, self.dnn.handle.value), 401: (DESCRIPTOR, configuration)}
        )

    def pack(self):
        real = {number: pointer for number, pointer in self.pointers.items() if pointer}
        return self.make(PACK, {1000: (INT64, [*real]), 1001: (POINTER, [*real.values()])})

    def execute(self, plan):
        self.dnn.run("BackendExecute", plan, self.pack())
