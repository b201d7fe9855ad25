"""The fused kernels that scaled_dot_product_attention chooses among on a card.

They run on the CPU's fused kernel where it can do the job, and otherwise form the attention matrix.
Tensors are (batch, head, position, feature).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten

# The memory-efficient kernel pads its log-sum-exp to a multiple of this.
EFFICIENT_ROWS = 32


@dataclass
class Attention:
    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    dropout: float
    causal: bool
    scale: float | None

    def forward(self) -> tuple[Tensor, Tensor, Tensor]:
        """The output, the log-sum-exp of each row of scores, and the seed of the dropout mask."""
        seed = self.query.new_empty((), dtype=torch.int64)
        if self.fits_cpu_kernel():
            output, logsumexp = aten._scaled_dot_product_flash_attention_for_cpu(
                self.query, self.key, self.value, 0.0, self.causal, **self.cpu_options()
            )
            return output, logsumexp, seed
        if self.dropout:
            seed.random_()
        with torch.autocast("cuda", enabled=False):
            scores = self.scores()
            logsumexp = scores.logsumexp(-1)
            weights = self.drop(normalize(scores, logsumexp), seed)
            output = weights @ self.for_each_head(self.value)
        return output.to(self.query.dtype), logsumexp, seed

    def backward(
        self, grad: Tensor, output: Tensor, logsumexp: Tensor, seed: Tensor, of_bias: bool = False
    ) -> tuple[Tensor, ...]:
        """The gradients of query, key and value, and that of the bias if it is asked for."""
        if self.fits_cpu_kernel() and not of_bias:
            tensors = (grad, self.query, self.key, self.value, output, logsumexp)
            return tuple(
                aten._scaled_dot_product_flash_attention_for_cpu_backward(
                    *tensors, 0.0, self.causal, **self.cpu_options()
                )
            )
        with torch.autocast("cuda", enabled=False):
            grad = grad.float()
            weights = normalize(self.scores(), logsumexp)
            kept = self.drop(weights, seed)
            through = kept * (grad @ self.for_each_head(self.value).mT)
            of_scores = through - weights * through.sum(-1, keepdim=True)
            grads = [
                of_scores @ self.for_each_head(self.key) * self.factor(),
                self.sum_groups(of_scores.mT @ self.query.float()) * self.factor(),
                self.sum_groups(kept.mT @ grad),
            ]
        if of_bias and self.bias is not None:
            grads.append(of_scores.sum_to_size(self.bias.shape))
        return tuple(each.to(self.query.dtype) for each in grads)

    def fits_cpu_kernel(self) -> bool:
        tensors = (self.query, self.key, self.value)
        return (
            not self.dropout
            and self.query.size(-1) == self.value.size(-1)
            and self.query.size(0) == self.key.size(0) == self.value.size(0)
            and all(tensor.stride(-1) == 1 and tensor.numel() for tensor in tensors)
        )

    def cpu_options(self) -> dict[str, Any]:
        return {"attn_mask": self.bias, "scale": self.scale}

    def factor(self) -> float:
        return 1 / math.sqrt(self.query.size(-1)) if self.scale is None else self.scale

    def for_each_head(self, tensor: Tensor) -> Tensor:
        """Keys or values in fp32, repeated for the query heads that share them."""
        return tensor.float().repeat_interleave(self.query.size(1) // tensor.size(1), dim=1)

    def sum_groups(self, grad: Tensor) -> Tensor:
        return grad.reshape(grad.size(0), self.key.size(1), -1, *grad.shape[2:]).sum(2)

    def scores(self) -> Tensor:
        scores = self.query.float() @ self.for_each_head(self.key).mT * self.factor()
        if self.bias is not None:
            scores += self.bias
        if self.causal:
            scores += causal_bias(self.query, self.key, diagonal=0)
        return scores

    def drop(self, weights: Tensor, seed: Tensor) -> Tensor:
        if not self.dropout:
            return weights
        generator = torch.Generator(weights.device).manual_seed(int(seed))
        kept = torch.empty_like(weights).bernoulli_(1 - self.dropout, generator=generator)
        return kept.mul_(weights).mul_(1 / (1 - self.dropout) if self.dropout < 1 else 0)


def normalize(scores: Tensor, logsumexp: Tensor) -> Tensor:
    """Softmax, with zeros for a row that is masked throughout."""
    return (scores - logsumexp.masked_fill(logsumexp.isneginf(), 0).unsqueeze(-1)).exp_()


def causal_bias(query: Tensor, key: Tensor, diagonal: int) -> Tensor:
    return query.new_full((query.size(2), key.size(2)), -math.inf).triu_(diagonal + 1)


def flash_problem(
    query: Tensor, key: Tensor, value: Tensor, dropout: float, causal: bool, scale: float | None
) -> Attention:
    """Flash attention's causal mask ends at the last key, where the others' start at the first."""
    extra_keys = key.size(2) - query.size(2)
    bias = causal_bias(query, key, extra_keys) if causal and extra_keys else None
    return Attention(query, key, value, bias, dropout, causal and bias is None, scale)


def refuse_debug_mask(wanted: bool) -> None:
    if wanted:
        raise NotImplementedError("softwarp: attention's return_debug_mask is not supported")


def flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    refuse_debug_mask(return_debug_mask)
    output, logsumexp, seed = flash_problem(
        query, key, value, dropout_p, is_causal, scale
    ).forward()
    lengths = (None, None, query.size(2), key.size(2))
    return output, logsumexp, *lengths, seed, torch.empty_like(seed), query.new_empty(0)


def flash_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *saved: Any, scale: float | None = None
) -> tuple[Tensor, ...]:
    output, logsumexp, *_, dropout, causal, seed, _ = saved
    problem = flash_problem(query, key, value, dropout, causal, scale)
    return problem.backward(grad, output, logsumexp, seed)


def efficient(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None,
    compute_log_sumexp: bool,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    problem = Attention(query, key, value, attn_bias, dropout_p, is_causal, scale)
    output, logsumexp, seed = problem.forward()
    padding = -query.size(2) % EFFICIENT_ROWS if compute_log_sumexp else -query.size(2)
    logsumexp = torch.constant_pad_nd(logsumexp, (0, padding), math.inf)
    positions_first = output.transpose(1, 2).contiguous().transpose(1, 2)
    return positions_first, logsumexp, seed, torch.empty_like(seed)


def efficient_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *saved: Any, scale: float | None = None
) -> tuple[Tensor | None, ...]:
    bias, output, logsumexp, seed, _, dropout, wanted, *causal = saved
    problem = Attention(query, key, value, bias, dropout, any(causal), scale)
    grads = problem.backward(grad, output, logsumexp[..., : query.size(2)], seed, wanted[3])
    return (*grads, None)[:4]


def cudnn(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None,
    compute_log_sumexp: bool,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    refuse_debug_mask(return_debug_mask)
    problem = Attention(query, key, value, attn_bias, dropout_p, is_causal, scale)
    output, logsumexp, seed = problem.forward()
    lengths = (None, None, query.size(2), key.size(2))
    return output, logsumexp.unsqueeze(-1), *lengths, seed, torch.empty_like(seed), None


def cudnn_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *saved: Any, scale: float | None = None
) -> tuple[Tensor, ...]:
    output, logsumexp, seed, _, bias, *_, dropout, causal = saved
    problem = Attention(query, key, value, bias, dropout, causal, scale)
    return problem.backward(grad, output, logsumexp.squeeze(-1), seed)


KERNELS: dict[str, Callable[..., Any]] = {
    "aten::_scaled_dot_product_flash_attention": flash,
    "aten::_scaled_dot_product_flash_attention_backward": flash_backward,
    "aten::_scaled_dot_product_efficient_attention": efficient,
    "aten::_scaled_dot_product_efficient_attention_backward": efficient_backward,
    "aten::_scaled_dot_product_cudnn_attention": cudnn,
    "aten::_scaled_dot_product_cudnn_attention_backward": cudnn_backward,
}
