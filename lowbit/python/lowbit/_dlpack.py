"""Views of tensors, through DLPack. Nothing here depends on how PyTorch was compiled."""

import ctypes
import math
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

import torch

from ._library import Error, Matrix, index_of, require

# In the order of lowbit::DataType.
FLOATS = (torch.float32, torch.float16, torch.bfloat16)
FLOAT_NAMES = ("float32", "float16", "bfloat16")

# From dlpack.h: DLDeviceType, and DLDataType as code, bits and lanes.
CUDA_DEVICES = (2, 13)
TYPE_NAMES = {
    (1, 8, 1): "uint8",
    (2, 16, 1): "float16",
    (2, 32, 1): "float32",
    (2, 64, 1): "float64",
    (4, 16, 1): "bfloat16",
    (10, 8, 1): "float8_e4m3fn",
    (14, 8, 1): "float8_e8m0fnu",
    (17, 4, 2): "float4_e2m1fn_x2",
}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


open_capsule = ctypes.PYFUNCTYPE(POINTER(DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def device_of(name: str, tensor: Any) -> int:
    require(hasattr(tensor, "__dlpack__"), f"{name} is a {type(tensor).__name__}, not a tensor")
    kind, index = tensor.__dlpack_device__()
    require(kind in CUDA_DEVICES, f"{name} is not on a CUDA device")
    return int(index)


def current_stream() -> c_void_p:
    return c_void_p(torch.cuda.current_stream().cuda_stream)


class View:
    """A tensor on the current device, ready for work on PyTorch's current stream."""

    def __init__(self, name: str, tensor: Any, types: tuple[str, ...] = FLOAT_NAMES) -> None:
        device, current = device_of(name, tensor), torch.cuda.current_device()
        require(device == current, f"{name} is on cuda:{device}, not on cuda:{current}")
        # The capsule is never marked as used, so it releases the tensor when it is dropped.
        if isinstance(tensor, torch.Tensor):
            require(
                not (tensor.requires_grad and torch.is_grad_enabled()),
                f"{name} requires a gradient, and lowbit has none; detach it or use no_grad()",
            )
            self._capsule = tensor.detach().__dlpack__(stream=-1)
        else:
            self._capsule = tensor.__dlpack__(stream=current_stream().value or 1)
        found = open_capsule(self._capsule, b"dltensor").contents

        self.name = name
        self.pointer = c_void_p((found.data or 0) + found.byte_offset)
        self.shape = tuple(found.shape[i] for i in range(found.ndim))
        self.size = math.prod(self.shape)
        self.strides = tuple(
            found.strides[i] if found.strides else math.prod(self.shape[i + 1 :])
            for i in range(found.ndim)
        )
        self.type = TYPE_NAMES.get((found.code, found.bits, found.lanes), "another")
        index_of(f"the type of {name}", self.type, types)

    def _row_stride(self) -> int | None:
        """If the last axis is dense and the others fold into one."""
        if self.size == 0:
            return int(self.shape[-1])
        if self.shape[-1] > 1 and self.strides[-1] != 1:
            return None
        axes = zip(self.shape[-2::-1], self.strides[-2::-1], strict=True)
        outward = [(length, stride) for length, stride in axes if length > 1]
        first = expected = outward[0][1] if outward else self.shape[-1]
        for length, stride in outward:
            if stride != expected:
                return None
            expected *= length
        return first if first >= self.shape[-1] else None

    def matrix(self) -> Any:
        """An orth_matrix_t* whose rows are all axes but the last."""
        require(len(self.shape) > 0, f"{self.name} has no axes")
        stride = self._row_stride()
        if stride is None:
            raise Error(f"{self.name} is not row-major; call contiguous() on it")
        rows, code = math.prod(self.shape[:-1]), FLOAT_NAMES.index(self.type)
        return ctypes.byref(Matrix(self.pointer, code, rows, self.shape[-1], stride))

    def dense(self, size: int) -> c_void_p:
        """The address of exactly `size` elements with no gaps."""
        require(self.size == size, f"{self.name} has {self.size} elements, but needs {size}")
        dense = size <= 1 or self._row_stride() == self.shape[-1]
        require(dense, f"{self.name} is not contiguous")
        return self.pointer


def output(out: Any, shape: tuple[int, ...], dtype: torch.dtype | None, usual: torch.dtype) -> Any:
    """The caller's tensor, if it fits, or else a new one."""
    if dtype is not None:
        index_of("the output type", dtype, FLOATS)
    if out is None:
        return torch.empty(shape, dtype=dtype or usual, device="cuda")
    view = View("out", out)
    require(view.shape == shape, f"out has the shape {view.shape}, but the result {shape}")
    require(dtype in (None, FLOATS[FLOAT_NAMES.index(view.type)]), f"out is not of type {dtype}")
    return out


def workspace(size: int) -> tuple[torch.Tensor, c_void_p, ctypes.c_size_t]:
    """Scratch memory, which may be freed once the work is queued.

    PyTorch's caching allocator reuses it only for later work on the same stream.
    """
    memory = torch.empty(size, dtype=torch.uint8, device="cuda")
    return memory, c_void_p(memory.data_ptr()), ctypes.c_size_t(size)
