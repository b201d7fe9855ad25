"""Tensors in and out of probes. They use neither PyTorch's generators nor NumPy."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import math
import os
from collections.abc import Callable
from ctypes import c_void_p

import torch

from .inputs import operands, random_bytes
from .probe import Array, Probe, Values, array, scalar

DTYPES = {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float, "f64": torch.double}
DTYPES |= {"s8": torch.int8, "s16": torch.short, "s32": torch.int, "s64": torch.long}
DTYPES |= {"u8": torch.uint8}
if hasattr(torch, "float8_e4m3fn"):
    DTYPES |= {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()} | {torch.bool: "u8"}
KEPT = 768  # Elements of a larger result.


def from_bytes(data: bytes, type_name: str) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8).view(DTYPES[type_name])


def uniform(type_name: str, *shape: int, seed: str = "", scale: float = 1) -> torch.Tensor:
    """In [-scale, scale), on the card. The CPU does the rounding."""
    words = from_bytes(random_bytes(f"{shape} {seed}", 4 * math.prod(shape)), "s32")
    return (words.double() * (scale / 2**31)).float().to(DTYPES[type_name]).view(shape).cuda()


def indices(count: int, below: int) -> torch.Tensor:
    return (from_bytes(random_bytes("indices", 4 * count), "s32").long() % below).cuda()


def filled(type_name: str, value: float, *shape: int) -> torch.Tensor:
    return torch.full(shape, value, dtype=torch.double).to(DTYPES[type_name]).cuda()


def special(*types: str) -> list[torch.Tensor]:
    """The edge and random values that instructions get."""
    return [from_bytes(each.data, each.type).cuda() for each in operands(types, KEPT)]


def pointer(tensor: torch.Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())


def to_array(tensor: torch.Tensor) -> Array:
    size = tensor.numel() * tensor.element_size()
    return Array(TYPE_NAMES[tensor.dtype], ctypes.string_at(tensor.data_ptr(), size))


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().cpu().contiguous()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).flatten()


def keep(tensor: torch.Tensor, rule: str, *inputs: torch.Tensor, label: str = "result") -> Values:
    """The values to record.

    Of a large tensor those are both ends, a sample of the rest, and a digest if all bits must
    agree.
    """
    whole, values = on_host(tensor), {}
    if len(whole) > KEPT:
        if rule == "bits":
            values[f"{label}, digest"] = scalar(hashlib.sha256(to_array(whole).data).hexdigest())
        part = KEPT // 3
        between = whole[part : -part : (len(whole) - 2 * part) // part | 1]
        whole = torch.cat([whole[:part], between, whole[-part:]])
    given = [on_host(each) for each in inputs]
    return {label: array(to_array(whole), rule, [to_array(each) for each in given]), **values}


def probe(name: str, function: Callable[..., Values], *arguments: object) -> Probe:
    return Probe(name, functools.partial(function, *arguments))


def library_path(name: str, *majors: int) -> str:
    """The soname of the release that PyTorch has loaded, or else of the first that loads."""
    sonames = [f"lib{name}.so.{major}" for major in majors]
    for mode in (os.RTLD_NOLOAD, os.RTLD_LOCAL):
        for soname in sonames:
            try:
                ctypes.CDLL(soname, mode)
            except OSError:
                continue
            return soname
    raise FileNotFoundError(f"none of {', '.join(sonames)} can be loaded")
