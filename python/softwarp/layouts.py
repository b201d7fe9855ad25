"""Operators whose results have other strides on a card than on the CPU.

torch.compile writes code for the strides that an operator's meta kernel gives.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# With the overload that takes the results as arguments.
OPERATORS = {
    "_fft_c2c": "out",
    "_fft_c2r": "out",
    "_fft_r2c": "out",
    "linalg_eig": "out",
    "nonzero_static": "out",
    "replication_pad2d_backward": "grad_input",
    "replication_pad3d_backward": "grad_input",
}


def twin(value: Any, device: torch.device | str) -> Any:
    if not isinstance(value, Tensor):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=device)


def laid_out(name: str, *arguments: Any, **options: Any) -> Any:
    packet = getattr(torch.ops.aten, name)
    planned = packet.default(*(twin(each, "meta") for each in arguments), **options)
    results = [planned] if isinstance(planned, Tensor) else planned
    into = getattr(packet, OPERATORS[name])
    names = [each.name for each in into._schema.arguments if each.is_out]
    outs = {key: twin(each, arguments[0].device) for key, each in zip(names, results, strict=True)}
    into(*arguments, **options, **outs)
    # Some kernels give their results other strides all the same.
    final = [
        found if found.stride() == plan.stride() else twin(plan, found.device).copy_(found)
        for found, plan in zip(outs.values(), results, strict=True)
    ]
    return final[0] if isinstance(planned, Tensor) else tuple(final)


KERNELS: dict[str, Callable[..., Any]] = {
    f"aten::{name}": functools.partial(laid_out, name) for name in OPERATORS
}
