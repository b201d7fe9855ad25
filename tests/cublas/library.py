"""cuBLAS through ctypes, matrices in device memory, and the NumPy reference."""

import contextlib
import ctypes
import threading
from ctypes import byref, c_size_t, c_void_p

import ml_dtypes
import numpy as np

# From cublas_api.h, cublasLt.h and library_types.h.
SUCCESS, NOT_INITIALIZED, INVALID_VALUE, MAPPING_ERROR, NOT_SUPPORTED = 0, 1, 7, 11, 15
OP_N, OP_T, OP_C = range(3)
COMPUTE_16F, COMPUTE_32F, COMPUTE_64F, COMPUTE_32I = 64, 68, 70, 72
COMPUTE_FAST_16F, COMPUTE_FAST_16BF, COMPUTE_FAST_TF32 = 74, 75, 77
DEFAULT_ALGORITHM = -1

F16, BF16, F32, F64 = np.float16, ml_dtypes.bfloat16, np.float32, np.float64
C32, C64, I8, I32 = np.complex64, np.complex128, np.int8, np.int32
TYPE_CODES = {F32: 0, F64: 1, F16: 2, I8: 3, C32: 4, C64: 5, I32: 10, BF16: 14}
E4M3, E5M2, E2M1 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn
TYPE_CODES |= {E4M3: 28, E5M2: 29, E2M1: 33}
LETTERS = {"S": F32, "D": F64, "C": C32, "Z": C64, "H": F16}

# Rows of the manual's table for cublasGemmEx: compute type, alpha and beta, A and B, C.
COMBINATIONS = [
    (COMPUTE_16F, F16, F16, F16),
    (COMPUTE_32I, I32, I8, I32),
    (COMPUTE_32F, F32, I8, F32),
    (COMPUTE_32F, F32, F16, F16),
    (COMPUTE_32F, F32, F16, F32),
    (COMPUTE_32F, F32, BF16, BF16),
    (COMPUTE_32F, F32, BF16, F32),
    (COMPUTE_32F, F32, F32, F32),
    (COMPUTE_32F, C32, C32, C32),
    (COMPUTE_64F, F64, F64, F64),
    (COMPUTE_64F, C64, C64, C64),
]


def combination_name(combination):
    return "-".join([str(combination[0]), *(np.dtype(each).name for each in combination[2:])])


def address_of(array):
    """A pointer that keeps the host array alive."""
    return array.ctypes.data_as(c_void_p)


def scalar(value, dtype=F32):
    return address_of(np.array([value], dtype))


class Blas:
    """One major version's libraries, with a handle of each kind and the memory it has allocated."""

    def __init__(self, folder, major):
        self.major = major
        self.runtime = ctypes.CDLL(f"{folder}/libcudart.so.{major}")
        self.cublas = ctypes.CDLL(f"{folder}/libcublas.so.{major}")
        self.lt = ctypes.CDLL(f"{folder}/libcublasLt.so.{major}")
        self.cleanup = contextlib.ExitStack()
        self.handle = self.create(self.cublas.cublasCreate_v2, self.cublas.cublasDestroy_v2)
        self.lt_handle = self.create(self.lt.cublasLtCreate, self.lt.cublasLtDestroy)

    def create(self, constructor, destructor, *arguments):
        made = c_void_p()
        assert constructor(byref(made), *arguments) == SUCCESS
        self.cleanup.callback(destructor, made)
        return made

    def call(self, name, *arguments):
        return getattr(self.cublas, f"cublas{name}")(self.handle, *arguments)

    def upload(self, array):
        array = np.ascontiguousarray(array)
        size = c_size_t(array.nbytes)
        pointer = self.create(self.runtime.cudaMalloc, self.runtime.cudaFree, size)
        self.write(pointer, array)
        return pointer

    def write(self, pointer, array):
        assert self.runtime.cudaMemcpy(pointer, address_of(array), c_size_t(array.nbytes), 1) == 0

    def download(self, pointer, like):
        array = np.empty_like(like)
        assert self.runtime.cudaMemcpy(address_of(array), pointer, c_size_t(array.nbytes), 2) == 0
        return array

    def stream(self):
        """A non-blocking stream, which copies on the default stream do not wait for."""
        runtime = self.runtime
        return self.create(runtime.cudaStreamCreateWithFlags, runtime.cudaStreamDestroy, 1)

    @contextlib.contextmanager
    def blocked(self, stream):
        """Work put on the stream inside the block starts after it, and is then waited for."""
        released = threading.Event()
        wait = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: released.wait(60) and None)
        assert self.runtime.cudaLaunchHostFunc(stream, wait, None) == 0
        try:
            yield
        finally:
            released.set()
            assert self.runtime.cudaStreamSynchronize(stream) == 0


def random_values(rng, shape, dtype):
    if np.issubdtype(dtype, np.integer):
        return rng.integers(-128, 128, shape).astype(dtype)
    values = rng.uniform(-1, 1, shape)
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.uniform(-1, 1, shape)
    return values.astype(dtype)


def random_scale(rng, dtype):
    """0 and 1 take paths of their own."""
    return np.array(rng.choice([0, 1, *random_values(rng, 4, dtype)])).astype(dtype)


def random_sizes(rng):
    """m, n and k, often on an edge."""
    return [int(rng.choice([0, 1, 1, *rng.integers(2, 50, 9)])) for _ in range(3)]


def widened(values):
    return values.astype(C64 if np.iscomplexobj(values) else F64)


class Matrices:
    """A batch in device memory, with random values in it and in the gaps of its layout.

    `values` is what a GEMM sees: (item, row, column), after the operation.
    """

    def __init__(self, blas, rng, dtype, shape, operation=OP_N, count=1, by_rows=False):
        self.blas, self.dtype, self.operation = blas, dtype, operation
        self.count, self.by_rows = count, by_rows
        self.rows, self.columns = shape if operation == OP_N else shape[::-1]
        inner, outer = (self.columns, self.rows) if by_rows else (self.rows, self.columns)
        unit = 4 if dtype == I8 else 1
        self.ld = -(-(max(inner, 1) + int(rng.integers(3))) // unit) * unit
        self.stride = self.ld * max(outer, 1) + unit * int(rng.integers(3))
        self.memory = random_values(rng, self.stride * max(count, 1), dtype)
        self.pointer = blas.upload(self.memory)
        self.code = TYPE_CODES[dtype]

    def view(self, memory):
        steps = (self.stride, self.ld, 1) if self.by_rows else (self.stride, 1, self.ld)
        shape = (self.count, self.rows, self.columns)
        return np.lib.stride_tricks.as_strided(memory, shape, np.multiply(steps, memory.itemsize))

    @property
    def values(self):
        values = widened(self.view(self.memory))
        return {OP_N: values, OP_T: values.mT, OP_C: values.mT.conj()}[self.operation]

    def fill(self, values):
        self.view(self.memory)[...] = values
        self.blas.write(self.pointer, self.memory)

    def listed(self):
        """The items' addresses, in device memory."""
        offsets = np.arange(max(self.count, 1)) * self.stride * self.memory.itemsize
        return self.blas.upload(self.pointer.value + offsets)

    def assert_unchanged(self):
        assert self.blas.download(self.pointer, self.memory).tobytes() == self.memory.tobytes()

    def assert_holds(self, expected, error=0):
        """The items are `expected`, within `error` and one rounding, and the gaps are untouched."""
        memory = self.blas.download(self.pointer, self.memory)
        if np.issubdtype(self.dtype, np.integer):
            error = 0
        else:
            limits = ml_dtypes.finfo(self.dtype)
            error = error + float(limits.eps) / 2 * abs(expected) + float(limits.smallest_subnormal)
        excess = abs(widened(self.view(memory)) - expected) - error
        assert (excess <= 0).all(), f"off by {excess.max()} more than rounding explains"
        self.view(memory)[...] = self.view(self.memory)
        assert memory.tobytes() == self.memory.tobytes()


def reference(alpha, a, b, beta, c, bias=0):
    """alpha A B + beta C + bias in fp64, and the textbook bound on the error of summing it."""
    in_half = np.asarray(alpha).dtype == F16  # Only CUBLAS_COMPUTE_16F has such scales.
    alpha, beta = widened(np.asarray(alpha)), widened(np.asarray(beta))
    expected = alpha * (a.values @ b.values) + beta * c.values + bias
    size = abs(alpha) * (abs(a.values) @ abs(b.values)) + abs(beta * c.values) + abs(bias)
    epsilon = np.finfo(F64 if a.dtype in (F64, C64) else F32).eps
    k = a.values.shape[-1]
    error = size * epsilon * (k + 4)
    if in_half:
        error += size * float(np.finfo(F16).eps) / 2 * (k // 16 + 2)
    return expected, error
