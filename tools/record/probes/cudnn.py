"""cuDNN: convolutions under each math type, directly and as PyTorch asks for them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from ctypes import byref, c_float, c_size_t, c_void_p

import torch

from .driver import Library
from .probe import Probe, Values, scalar
from .tensors import filled, keep, library_path, pointer, probe, uniform

NOT_SUPPORTED, NCHW, CROSS_CORRELATION, IMPLICIT_PRECOMP_GEMM = 3000, 0, 1, 1
DATA_TYPES = {"f32": 0, "f16": 2}
MATH_TYPES = {"default": 0, "tensor op": 1, "allow conversion": 2, "FMA": 3}
IMAGES = (4, 64, 16, 16)


@functools.cache
def open_library() -> tuple[Library, c_void_p]:
    library = Library(library_path("cudnn", 10, 9, 8), NOT_SUPPORTED)
    return library, library.create(c_void_p, "cudnnCreate")


def convolve(t: str, compute: str, math_type: int, w: torch.Tensor) -> torch.Tensor:
    library, handle = open_library()
    x, y, size = uniform(t, *IMAGES), filled(t, 0, *IMAGES), c_size_t()
    tensor, filters, operation = (
        library.create(c_void_p, f"cudnnCreate{kind}Descriptor")
        for kind in ("Tensor", "Filter", "Convolution")
    )
    library.call("cudnnSetTensor4dDescriptor", tensor, NCHW, DATA_TYPES[t], *IMAGES)
    library.call("cudnnSetFilter4dDescriptor", filters, DATA_TYPES[t], NCHW, *w.shape)
    geometry = *(1,) * 6, CROSS_CORRELATION  # Padding, strides and dilation.
    library.call("cudnnSetConvolution2dDescriptor", operation, *geometry, DATA_TYPES[compute])
    library.call("cudnnSetConvolutionMathType", operation, math_type)
    problem = handle, tensor, filters, operation, tensor, IMPLICIT_PRECOMP_GEMM
    library.call("cudnnGetConvolutionForwardWorkspaceSize", *problem, byref(size))
    workspace = filled("u8", 0, size.value + 1)
    inputs = byref(c_float(1)), tensor, pointer(x), filters, pointer(w), operation
    rest = IMPLICIT_PRECOMP_GEMM, pointer(workspace), size, byref(c_float(0)), tensor, pointer(y)
    library.call("cudnnConvolutionForward", handle, *inputs, *rest)
    return y


def identity_filter(channels: int) -> torch.Tensor:
    """Its result shows how the input was rounded."""
    w = torch.zeros(channels, channels, 3, 3)
    w[:, :, 1, 1] = torch.eye(channels)
    return w.cuda()


def forward(t: str, compute: str, math_type: int, rule: str) -> Values:
    values = keep(convolve(t, compute, math_type, uniform(t, 64, 64, 3, 3)), rule)
    if t == "f32":
        values |= keep(convolve(t, t, math_type, identity_filter(64)), "equal", label="identity")
    return values


def through_pytorch(t: str, channels: int, groups: int, tf32: bool, channels_last: bool) -> Values:
    """PyTorch uses the graph API, whose heuristics decide whether TF32 is used."""
    layout = torch.channels_last if channels_last else torch.contiguous_format
    x = uniform(t, 4, channels, 16, 16).contiguous(memory_format=layout).requires_grad_()
    w = uniform(t, channels, channels // groups, 3, 3).requires_grad_()
    torch.backends.cudnn.allow_tf32 = tf32
    y = torch.conv2d(x, w, padding=1, groups=groups)
    dx, dw = torch.autograd.grad(y, (x, w), uniform(t, *y.shape, seed="gradient"))
    rule = "16-bit steps" if t != "f32" else "tf32 sums" if tf32 else "f32 sums"
    values = keep(y, rule) | keep(dx, rule, label="dx") | keep(dw, rule, label="dw")
    if t == "f32" and groups == 1:
        error = (torch.conv2d(x, identity_filter(channels), padding=1) - x).detach().cpu()
        values["rounds to TF32"] = scalar(int(error.abs().max() > 2**-14))
    return values


def layers(t: str) -> Values:
    rule = "f32 sums" if t == "f32" else "16-bit steps"
    mean, variance = filled("f32", 0, 64), filled("f32", 1, 64)
    weight, bias = (uniform("f32", 64, seed=seed) for seed in "wb")
    y = torch.nn.functional.batch_norm(uniform(t, *IMAGES), mean, variance, weight, bias, True)
    values = keep(y, rule, label="batch norm") | keep(variance, "f32 sums", label="variance")
    torch.backends.cudnn.allow_tf32 = True
    lstm = torch.nn.LSTM(64, 64).to(y)
    for name, parameter in lstm.named_parameters():
        parameter.data.copy_(uniform(t, *parameter.shape, seed=name, scale=0.125))
    rule = "tf32 sums" if t == "f32" else rule
    return values | keep(lstm(uniform(t, 8, 16, 64))[0], rule, label="LSTM")


def statuses() -> Values:
    library, _ = open_library()
    tensor = library.create(c_void_p, "cudnnCreateTensorDescriptor")
    shapes = {
        "a negative size": (0, 0, -1),
        "an unknown type": (0, 99, 1),
        "a size of 0": (0, 0, 0),
    }
    values = {
        label: scalar(library.status("cudnnSetTensor4dDescriptor", tensor, *shape, 1, 1, 1))
        for label, shape in shapes.items()
    }
    return values | {"version": scalar(library.status("cudnnGetVersion"), "note")}


def probes(sm: int) -> Iterator[Probe]:
    yield probe("cudnn statuses", statuses)
    for name, math_type in MATH_TYPES.items():
        rule = "f32 sums" if name == "FMA" else "tf32 sums"
        yield probe(f"cudnnConvolutionForward f32, {name}", forward, "f32", "f32", math_type, rule)
    for compute, rule in {"f32": "f16 mma", "f16": "f16 sums"}.items():
        yield probe(f"cudnnConvolutionForward f16 in {compute}", forward, "f16", compute, 1, rule)
    shapes = {"64 channels": (64, 1), "3 channels": (3, 1), "depthwise": (64, 64)}
    for (name, shape), last in itertools.product(shapes.items(), (False, True)):
        name += ", channels last" * last
        yield probe(
            f"cudnn conv2d f32 without TF32, {name}", through_pytorch, "f32", *shape, False, last
        )
        for t in ("f32", "f16", "bf16")[: 2 + (sm >= 80)]:
            yield probe(f"cudnn conv2d {t}, {name}", through_pytorch, t, *shape, True, last)
    yield from (probe(f"cudnn layers {t}", layers, t) for t in ("f32", "f16"))
