"""Decompositions of operators that have only a CUDA kernel, such as the fused RNN cells."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from softwarp.bridge.ops.common import write_out

aten = torch.ops.aten


def add_optional(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def lstm_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The new hidden and cell states, and the activated gates for the backward pass."""
    gates = add_optional(input_gates, input_bias) + add_optional(hidden_gates, hidden_bias)
    in_gate, forget_gate, cell_gate, out_gate = gates.chunk(4, dim=1)
    new_cell = forget_gate.sigmoid_() * cell + in_gate.sigmoid_() * cell_gate.tanh_()
    return out_gate.sigmoid_() * new_cell.tanh(), new_cell, gates


def lstm_cell_backward(
    grad_hidden: Tensor | None,
    grad_cell: Tensor | None,
    cell: Tensor,
    new_cell: Tensor,
    gates: Tensor,
    has_bias: bool,
) -> tuple[Tensor, Tensor, Tensor | None]:
    in_gate, forget_gate, cell_gate, out_gate = gates.chunk(4, dim=1)
    tanh_cell = new_cell.tanh()
    grad_hidden = torch.zeros_like(cell) if grad_hidden is None else grad_hidden
    grad_cell = add_optional(aten.tanh_backward(grad_hidden * out_gate, tanh_cell), grad_cell)
    grads = [
        aten.sigmoid_backward(grad_cell * cell_gate, in_gate),
        aten.sigmoid_backward(grad_cell * cell, forget_gate),
        aten.tanh_backward(grad_cell * in_gate, cell_gate),
        aten.sigmoid_backward(grad_hidden * tanh_cell, out_gate),
    ]
    grad_gates = torch.cat(grads, dim=1)
    return grad_gates, grad_cell * forget_gate, grad_gates.sum(0) if has_bias else None


def gru_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The new hidden state, and the workspace for the backward pass."""
    input_reset, input_update, input_new = add_optional(input_gates, input_bias).chunk(3, dim=1)
    hidden_reset, hidden_update, hidden_new = add_optional(hidden_gates, hidden_bias).chunk(
        3, dim=1
    )
    reset = (input_reset + hidden_reset).sigmoid_()
    update = (input_update + hidden_update).sigmoid_()
    new = (input_new + reset * hidden_new).tanh_()
    return new + update * (hidden - new), torch.cat([reset, update, new, hidden, hidden_new], dim=1)


def gru_cell_backward(grad: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    reset, update, new, hidden, hidden_new = workspace.chunk(5, dim=1)
    grad_new = aten.tanh_backward(grad * (1 - update), new)
    grad_reset = aten.sigmoid_backward(grad_new * hidden_new, reset)
    grad_update = aten.sigmoid_backward(grad * (hidden - new), update)
    grad_input = torch.cat([grad_reset, grad_update, grad_new], dim=1)
    grad_hidden = torch.cat([grad_reset, grad_update, grad_new * reset], dim=1)
    grad_biases = (grad_input.sum(0), grad_hidden.sum(0)) if has_bias else (None, None)
    return grad_input, grad_hidden, grad * update, *grad_biases


def conv_depthwise(
    tensor: Tensor,
    weight: Tensor,
    kernel_size: list[int],
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    *,
    out: Tensor | None = None,
) -> Tensor:
    geometry = (stride, padding, dilation, False, [0] * len(stride), tensor.size(1))
    return write_out(aten.convolution(tensor, weight, bias, *geometry), out)


def nanmean_out(
    tensor: Tensor,
    dim: list[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor,
) -> Tensor:
    """PyTorch 2.8's nanmean.out launches nansum's kernel without going through the dispatcher."""
    return write_out(aten.nanmean(tensor, dim, keepdim, dtype=dtype or out.dtype), out)


KERNELS: dict[str, Callable[..., Any]] = {
    "aten::nanmean.out": nanmean_out,
    "aten::_conv_depthwise2d": conv_depthwise,
    "aten::_conv_depthwise2d.out": conv_depthwise,
    "aten::conv_depthwise3d": conv_depthwise,
    "aten::_thnn_fused_lstm_cell": lstm_cell,
    "aten::_thnn_fused_lstm_cell_backward_impl": lstm_cell_backward,
    "aten::_thnn_fused_gru_cell": gru_cell,
    "aten::_thnn_fused_gru_cell_backward": gru_cell_backward,
}
if hasattr(aten, "_fused_rms_norm_backward"):
    _rms_norm_backward = aten._fused_rms_norm_backward.default
    KERNELS["aten::_fused_rms_norm_backward"] = decomposition_table[_rms_norm_backward]
