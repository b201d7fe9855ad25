"""Helpers for the kernels that are written in Python."""

from typing import NoReturn

from torch import Tensor

from softwarp import library


def require(condition: object, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


def refuse(operator: str, reason: str) -> NoReturn:
    """Refuses a call that a card would have run. The report counts it as dropped work."""
    library.core().softwarp_refuse_operator(f"aten::{operator}".encode(), reason.encode())
    raise NotImplementedError(f"softwarp: {operator} {reason}")


def write_out(result: Tensor, out: Tensor | None) -> Tensor:
    """Returns `result`, or for an `out` overload copies it to `out`, which is resized to fit."""
    if out is None:
        return result
    require(
        out.device == result.device,
        f"Expected out tensor to have device {result.device}, but got {out.device} instead",
    )
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
