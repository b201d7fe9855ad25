"""Operators whose results have other strides on a card than on the CPU.

torch.compile generates code for the strides that an operator's meta function gives. So these
kernels ask the meta function, and pass results of that layout to the `out` overload.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Each operator, and the name of its `out` overload.
OPERATORS = {
    "_fft_c2c": "out",
    "_fft_c2r": "out",
    "_fft_r2c": "out",
    "linalg_eig": "out",
    "nonzero_static": "out",
    "replication_pad2d_backward": "grad_input",
    "replication_pad3d_backward": "grad_input",
}


def empty_with_strides(value: Any, device: torch.device | str) -> Any:
    if not isinstance(value, Tensor):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=device)


def call_with_meta_strides(name: str, *arguments: Any, **options: Any) -> Any:
    packet = getattr(torch.ops.aten, name)
    meta_output = packet.default(
        *(empty_with_strides(each, "meta") for each in arguments), **options
    )
    metas = [meta_output] if isinstance(meta_output, Tensor) else meta_output
    out_overload = getattr(packet, OPERATORS[name])
    names = [each.name for each in out_overload._schema.arguments if each.is_out]
    outs = {
        key: empty_with_strides(each, arguments[0].device)
        for key, each in zip(names, metas, strict=True)
    }
    out_overload(*arguments, **options, **outs)
    # Some CPU kernels restride their `out` arguments.
    final = [
        out if out.stride() == meta.stride() else empty_with_strides(meta, out.device).copy_(out)
        for out, meta in zip(outs.values(), metas, strict=True)
    ]
    return final[0] if isinstance(meta_output, Tensor) else tuple(final)


KERNELS: dict[str, Callable[..., Any]] = {
    f"aten::{name}": functools.partial(call_with_meta_strides, name) for name in OPERATORS
}
