"""Quantisers and the block-scaled GEMM. Work goes to PyTorch's current stream."""

import ctypes
import functools
import math
from dataclasses import dataclass
from typing import Any

import torch

from ._dlpack import FLOAT_NAMES, View, current_stream, device_of, output, workspace
from ._library import Error, ask_size, call, index_of, require

# In the order of Format and of FP4GemmType.
FORMATS = ("nvfp4", "mxfp4", "mxfp8")
TYPES = (("nvfp4", "nvfp4"), ("mxfp8", "mxfp4"))


@dataclass(frozen=True)
class Quantized:
    """Matrices in a block format. The tensors may also come from another quantiser."""

    format: str
    values: Any
    """[..., rows, K] bytes for MXFP8, and [..., rows, K / 2] for the others."""
    scales: Any
    """The tiled, padded scales of each matrix in turn, in any shape."""
    global_scale: Any = None
    """For NVFP4, one float32: the factor by which the matrices were multiplied."""


class _Operand:
    def __init__(self, name: str, matrix: Quantized) -> None:
        require(isinstance(matrix, Quantized), f"{name} is not a Quantized; call quantize() on it")
        code = index_of(f"the format of {name}", matrix.format, FORMATS)
        value_type = "float8_e4m3fn" if matrix.format == "mxfp8" else "float4_e2m1fn_x2"
        scale_type = "float8_e4m3fn" if matrix.format == "nvfp4" else "float8_e8m0fnu"
        values = View(f"{name}.values", matrix.values, ("uint8", value_type))
        scales = View(f"{name}.scales", matrix.scales, ("uint8", scale_type))
        self.batch, self.rows, columns = _split_shape(values)
        self.k = columns if matrix.format == "mxfp8" else 2 * columns
        size = ask_size("lowbit_fp4_scale_bytes", code, self.rows, self.k, math.prod(self.batch))
        self.values, self.scales = values.dense(values.size), scales.dense(size)
        self._views = values, scales


def _split_shape(view: View) -> tuple[tuple[int, ...], int, int]:
    require(len(view.shape) >= 2, f"{view.name} has {len(view.shape)} axes, but needs at least 2")
    return view.shape[:-2], view.shape[-2], view.shape[-1]


def _scalar(name: str, value: Any) -> View:
    if isinstance(value, int | float):
        value = torch.full((), value, dtype=torch.float32, device="cuda")
    return View(name, value, ("float32",))


def _names(function: str, *arguments: Any) -> list[str]:
    names: list[str] = []
    receive = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(lambda name: names.append(name.decode()))
    call(function, *arguments, receive)
    return names


@functools.cache
def _engine(device: int, backend: str | None, gemm_type: int, data_type: int) -> ctypes.c_void_p:
    """A runner or an autotuner for the current device. It lasts as long as the process."""
    engine = ctypes.c_void_p()
    name = None if backend is None else backend.encode()
    call("lowbit_fp4_open", ctypes.byref(engine), name, gemm_type, data_type)
    return engine


def _gemm_type(a: str, b: str) -> int:
    return index_of("the pair of formats", (a, b), TYPES)


def backends() -> list[str]:
    """The back ends that were built and can run on the current device."""
    return [name.lower() for name in _names("lowbit_fp4_backends")]


def configs(backend: str, a_format: str = "nvfp4", b_format: str = "nvfp4") -> list[str]:
    """What `gemm` takes as `config` on the current device."""
    engine = _engine(torch.cuda.current_device(), backend, _gemm_type(a_format, b_format), 0)
    return _names("lowbit_fp4_configs", engine)


def quantize(x: Any, format: str = "nvfp4", global_scale: Any = None) -> Quantized:
    """Quantises [..., rows, K]. NVFP4's global scale, unless given, comes from all of x."""
    code = index_of("the format", format, FORMATS)
    with torch.cuda.device(device_of("x", x)):
        source, stream = View("x", x), current_stream()
        batch, rows, k = _split_shape(source)
        size = ask_size("lowbit_fp4_scale_bytes", code, rows, k, math.prod(batch))
        shape = (*batch, rows, k if format == "mxfp8" else k // 2)
        values = torch.empty(shape, dtype=torch.uint8, device="cuda")
        scales = torch.empty(size, dtype=torch.uint8, device="cuda")
        if isinstance(global_scale, int | float):
            require(0 < global_scale < math.inf, "global_scale must be positive and finite")
            global_scale = torch.full((), global_scale, dtype=torch.float32, device="cuda")
        elif global_scale is None and format == "nvfp4":
            global_scale = torch.empty((), dtype=torch.float32, device="cuda")
            target = ctypes.c_void_p(global_scale.data_ptr())
            call("lowbit_fp4_global_scale", target, source.matrix(), stream)
        factor = None if global_scale is None else _scalar("global_scale", global_scale)
        outputs = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (values, scales))
        inputs = source.matrix(), factor and factor.dense(1), math.prod(batch)
        call("lowbit_fp4_quantize", code, *outputs, *inputs, stream)
        return Quantized(format, values, scales, global_scale)


def _alpha(a: Quantized, b: Quantized) -> View:
    if a.format != "nvfp4":
        return _scalar("alpha", 1)
    if a.global_scale is None or b.global_scale is None:
        raise Error("NVFP4 needs the global_scale of both operands, or alpha")
    alpha = _scalar("alpha", torch.empty((), dtype=torch.float32, device="cuda"))
    scales = _scalar("a.global_scale", a.global_scale), _scalar("b.global_scale", b.global_scale)
    call("lowbit_fp4_alpha", alpha.pointer, *(scale.dense(1) for scale in scales), current_stream())
    return alpha


def gemm(
    a: Quantized,
    b: Quantized,
    dtype: torch.dtype | None = None,
    *,
    backend: str | None = None,
    config: str = "",
    alpha: Any = None,
    out: Any = None,
) -> Any:
    """a @ b.mT, in bfloat16 unless `dtype` or `out` says otherwise.

    `backend` is one of backends(), "auto" for the autotuner, or None for the recommended one.
    `alpha` replaces the factor that undoes the global scales.
    """
    require(isinstance(a, Quantized), "a is not a Quantized; call quantize() on it")
    device = device_of("a.values", a.values)
    with torch.cuda.device(device):
        left, right = _Operand("a", a), _Operand("b", b)
        gemm_type = _gemm_type(a.format, b.format)
        require(left.k == right.k, f"a has K = {left.k}, but b has K = {right.k}")
        require(left.batch == right.batch, f"a has the batch {left.batch}, but b {right.batch}")
        sizes = left.rows, right.rows, left.k, math.prod(left.batch)
        out = output(out, (*left.batch, left.rows, right.rows), dtype, torch.bfloat16)
        result = View("out", out)
        engine = _engine(device, backend, gemm_type, FLOAT_NAMES.index(result.type))
        _memory, *space = workspace(ask_size("lowbit_fp4_workspace_bytes", engine, *sizes))
        factor = _alpha(a, b) if alpha is None else _scalar("alpha", alpha)
        inputs = left.values, right.values, left.scales, right.scales, factor.dense(1)
        options = config.encode(), *space, current_stream()
        call("lowbit_fp4_gemm", engine, result.dense(result.size), *inputs, *sizes, *options)
        return out
