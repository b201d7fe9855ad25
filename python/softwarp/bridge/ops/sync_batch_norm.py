"""The batch norm operators that SyncBatchNorm calls. Channels are the second dimension."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from softwarp.bridge.ops.common import write_out


def to_opmath(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def all_but_channels(tensor: Tensor) -> list[int]:
    return [0, *range(2, tensor.dim())]


def broadcast_channels(per_channel: Tensor, like: Tensor) -> Tensor:
    return per_channel.reshape(-1, *[1] * (like.dim() - 2))


def stats(tensor: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(to_opmath(tensor), all_but_channels(tensor), correction=0)
    return mean, (variance + eps).rsqrt_()


def gather_stats_with_counts(
    tensor: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    """Combines the ranks' statistics, one row for each. Ranks with no elements are ignored."""
    counts = counts.to(means.dtype).unsqueeze(1)
    total = counts.sum()
    mean = torch.where(counts > 0, means * counts, 0).sum(0) / total
    about_mean = invstds.pow(-2) - eps + (means - mean).square()
    squares = torch.where(counts > 0, about_mean * counts, 0).sum(0)
    for running, batch_value in ((running_mean, mean), (running_var, squares / (total - 1))):
        if running is not None:
            running.copy_(to_opmath(running) * (1 - momentum) + batch_value * momentum)
    return mean, (squares / total + eps).rsqrt_()


def gather_stats(tensor: Tensor, means: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    invstds, running_mean, running_var, momentum, eps, count = arguments
    counts = means.new_full(means.shape[:1], count)
    return gather_stats_with_counts(
        tensor, means, invstds, running_mean, running_var, momentum, eps, counts
    )


def elemt(
    tensor: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    eps: float,
    *,
    out: Tensor | None = None,
) -> Tensor:
    factor = invstd if weight is None else invstd * weight
    result = (to_opmath(tensor) - broadcast_channels(mean, tensor)).mul_(
        broadcast_channels(factor, tensor)
    )
    if bias is not None:
        result += broadcast_channels(bias, tensor)
    return write_out(result.to(tensor.dtype), out)


def backward_reduce(
    grad: Tensor,
    tensor: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    input_needs_grad: bool,
    weight_needs_grad: bool,
    bias_needs_grad: bool,
) -> tuple[Tensor | None, ...]:
    sum_dy = to_opmath(grad).sum(all_but_channels(grad))
    sum_dy_xmu = (
        (to_opmath(tensor) - broadcast_channels(mean, tensor))
        .mul_(grad)
        .sum(all_but_channels(grad))
    )
    dtype = (mean if weight is None else weight).dtype
    return (
        sum_dy if input_needs_grad else None,
        sum_dy_xmu if input_needs_grad else None,
        (sum_dy_xmu * invstd).to(dtype) if weight_needs_grad else None,
        sum_dy.to(dtype, copy=True) if bias_needs_grad else None,
    )


def backward_elemt(
    grad: Tensor,
    tensor: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    counts: Tensor,
) -> Tensor:
    total = counts.sum()
    slope = broadcast_channels(-sum_dy_xmu * invstd.square() / total, tensor)
    result = (to_opmath(tensor) - broadcast_channels(mean, tensor)).mul_(slope).add_(grad)
    result -= broadcast_channels(sum_dy / total, tensor)
    result *= broadcast_channels(invstd if weight is None else invstd * weight, tensor)
    return result.to(tensor.dtype)


KERNELS: dict[str, Callable[..., Any]] = {
    "aten::batch_norm_stats": stats,
    "aten::batch_norm_gather_stats": gather_stats,
    "aten::batch_norm_gather_stats_with_counts": gather_stats_with_counts,
    "aten::batch_norm_elemt": elemt,
    "aten::batch_norm_elemt.out": elemt,
    "aten::batch_norm_backward_reduce": backward_reduce,
    "aten::batch_norm_backward_elemt": backward_elemt,
}
