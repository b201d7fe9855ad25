"""The fused attention operators: flash, memory-efficient and cuDNN's.

Each has its own argument checks and output layout. All reduce to the two custom operators in
SCHEMAS, which csrc/adaptations/attention.cpp computes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from softwarp.bridge.ops.common import refuse, require

# Tensors are (batch, head, position, feature). With `query_starts` the batch has one item, which
# holds several sequences. A query sees `left` keys before its diagonal and `right` after it, or all
# for -1. With `from_end` the diagonal runs through the last key, and otherwise through the first.
# csrc/random/attention_dropout.h explains `head_stride`.
PROBLEM = (
    "Tensor query, Tensor key, Tensor value, Tensor? bias, Tensor? query_starts, "
    "Tensor? key_starts, Tensor? key_counts, int left, int right, bool from_end, float dropout, "
    "float scale, int? head_stride, Tensor seed, Tensor offset"
)
SCHEMAS = [
    f"attention({PROBLEM}, Tensor(a!) output, Tensor(b!) logsumexp) -> ()",
    f"attention_backward({PROBLEM}, Tensor output, Tensor logsumexp, Tensor grad_output, "
    "Tensor(a!) grad_query, Tensor(b!) grad_key, Tensor(c!) grad_value, Tensor(d!)? grad_bias"
    ") -> ()",
]
# Stores the seed and offset of the card's generator, and advances it by `words` 32-bit words.
RESERVE_RANDOM = "reserve_random(Tensor(a!) seed, Tensor(b!) offset, int words) -> ()"

# The memory-efficient kernel pads its log-sum-exp, and the rows of its bias's gradient.
EFFICIENT_ROWS = 32
EFFICIENT_BIAS_COLUMNS = 16
NO_MASK, CAUSAL_FROM_START, CAUSAL_FROM_END = range(3)
MAX_FLASH_HEAD_DIM = 256
WARP = 32
# Before 2.11, the memory-efficient kernel starts every packed head's dropout mask at one offset.
PACKED_MASKS_DIFFER = torch.__version__ >= "2.11"


@dataclass
class Problem:
    """One call's arguments.

    Tensors have the caller's layout, (batch, position, head, feature), with no batch dimension if
    sequences are packed.
    """

    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None = None
    query_starts: Tensor | None = None
    key_starts: Tensor | None = None
    key_counts: Tensor | None = None
    left: int = -1
    right: int = -1
    from_end: bool = False
    dropout: float = 0.0
    scale: float | None = None
    head_stride: int | None = None

    def __post_init__(self) -> None:
        query, key, value = self.query, self.key, self.value
        require(query.dtype == key.dtype == value.dtype, "query, key and value must have one dtype")
        require(
            query.stride(-1) == key.stride(-1) == value.stride(-1) == 1 or not query.numel(),
            "Input tensor must have contiguous last dimension",
        )
        require(
            query.dim() == key.dim()
            and query.shape[:-3] == key.shape[:-3]
            and key.shape[:-1] == value.shape[:-1]
            and query.size(-1) == key.size(-1)
            and query.size(-2) % key.size(-2) == 0,
            f"incompatible shapes of query {query.shape}, key {key.shape} and value {value.shape}",
        )
        require(
            (self.query_starts is None) == (self.key_starts is None),
            "the cumulative lengths of queries and keys must be both set or both not set",
        )
        for lengths in (self.query_starts, self.key_starts, self.key_counts):
            require(
                lengths is None or lengths.dtype == torch.int32, "lengths must have dtype int32"
            )

    def arguments(self) -> tuple[Any, ...]:
        scale = 1 / math.sqrt(self.query.size(-1)) if self.scale is None else self.scale
        return (
            *map(heads_first, (self.query, self.key, self.value)),
            *(self.bias, self.query_starts, self.key_starts, self.key_counts),
            *(self.left, self.right, self.from_end, self.dropout, scale, self.head_stride),
        )

    def new_output(self) -> Tensor:
        """Laid out like the query."""
        if self.query.size(-1) == self.value.size(-1):
            return torch.empty_like(self.query)
        order = sorted(range(self.query.dim()), key=lambda axis: -self.query.stride()[axis])
        shape = (*self.query.shape[:-1], self.value.size(-1))
        return torch.empty_permuted(shape, order, dtype=self.query.dtype, device=self.query.device)

    def new_logsumexp(self) -> Tensor:
        *batch, positions, heads, _ = self.query.shape
        return self.query.new_empty((*batch, heads, positions), dtype=torch.float32)

    def new_rng_state(self) -> tuple[Tensor, ...]:
        """Empty tensors for the Philox seed and offset of the dropout mask."""
        return tuple(self.query.new_empty((), dtype=torch.int64) for _ in range(2))

    def heads(self) -> int:
        """The number of query heads in all sequences."""
        starts = self.query_starts
        return (self.query.size(0) if starts is None else starts.numel() - 1) * self.query.size(-2)

    def forward(
        self, output: Tensor, logsumexp: Tensor, state: tuple[Tensor, ...], words: int
    ) -> None:
        """Fills `output`, `logsumexp` and `state`. Dropout advances the generator by `words`."""
        if self.dropout:
            torch.ops.softwarp.reserve_random(*state, words)
        torch.ops.softwarp.attention(*self.arguments(), *state, heads_first(output), logsumexp)

    def backward(
        self,
        grad: Tensor,
        output: Tensor,
        logsumexp: Tensor,
        state: tuple[Tensor, ...],
        grad_bias: Tensor | None = None,
        grads: tuple[Tensor, ...] = (),
    ) -> tuple[Tensor, ...]:
        """The gradients of query, key and value."""
        grads = grads or tuple(map(torch.empty_like, (self.query, self.key, self.value)))
        saved = (*state, heads_first(output), logsumexp)
        results = (*map(heads_first, (grad, *grads)), grad_bias)
        torch.ops.softwarp.attention_backward(*self.arguments(), *saved, *results)
        return grads


def heads_first(tensor: Tensor) -> Tensor:
    return (tensor if tensor.dim() == 4 else tensor.unsqueeze(0)).transpose(1, 2)


def refuse_debug_mask(operator: str, wanted: bool) -> None:
    if wanted:
        refuse(operator, "does not support return_debug_mask")


def flash_problem(
    tensors: tuple[Tensor, ...],
    starts: tuple[Tensor | None, ...],
    dropout: float,
    causal: bool,
    *,
    scale: float | None = None,
    window_size_left: int | None = None,
    window_size_right: int | None = None,
    seqused_k: Tensor | None = None,
    alibi_slopes: Tensor | None = None,
    block_table: Tensor | None = None,
    num_splits: int | None = None,
    grad_logsumexp: Tensor | None = None,
) -> Problem:
    query, key, value = tensors
    major, _ = torch.cuda.get_device_capability(query.device)
    require(major >= 8, "FlashAttention only supports Ampere GPUs or newer.")
    require(query.element_size() == 2, "FlashAttention only support fp16 and bf16 data type")
    require(
        query.size(-1) <= MAX_FLASH_HEAD_DIM and query.size(-1) % 8 == 0,
        f"FlashAttention's head dimension must be a multiple of 8, at most {MAX_FLASH_HEAD_DIM}",
    )
    require(alibi_slopes is None, "This flash attention build does not support alibi.")
    require(
        grad_logsumexp is None, "grad_logsumexp requires the FA4 flash attention implementation"
    )
    query_starts, key_starts = starts
    if block_table is not None:
        require(seqused_k is not None, "block_table requires seqused_k")
        key, value, key_starts = gather_pages(block_table, key, value)
    left, right = (-1 if size is None else size for size in (window_size_left, window_size_right))
    lengths = (query_starts, key_starts, seqused_k)
    return Problem(
        query, key, value, None, *lengths, left, 0 if causal else right, True, dropout, scale
    )


def gather_pages(table: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Gathers a paged KV cache into packed keys and values, and each sequence's start."""
    pages = table.flatten().clamp(0, key.size(0) - 1)  # Unused entries may hold anything.
    starts = torch.arange(table.size(0) + 1, dtype=torch.int32, device=table.device)
    starts *= table.size(1) * key.size(1)
    return key[pages].flatten(0, 1), value[pages].flatten(0, 1), starts


def flash(*arguments: Any, **options: Any) -> tuple[Tensor, ...]:
    *_, dropout, causal, debug_mask = arguments
    refuse_debug_mask("_flash_attention_forward", debug_mask)
    problem = flash_problem(arguments[:3], arguments[3:5], dropout, causal, **options)
    output, logsumexp = problem.new_output(), problem.new_logsumexp()
    state = output.new_empty(2, dtype=torch.uint64)
    problem.forward(output, logsumexp, state.view(torch.int64).unbind(), WARP * problem.heads())
    return output, logsumexp, state, state.new_empty(()), output.new_empty(0)


def flash_inplace(output: Tensor, *arguments: Any, **options: Any) -> Tensor:
    result, logsumexp, *_ = flash(*arguments, **options)
    output.copy_(result)
    return logsumexp


def flash_backward(grad: Tensor, *saved: Any, **options: Any) -> tuple[Tensor, ...]:
    output, logsumexp, *starts, _, _, dropout, causal, state, _ = saved[3:]
    problem = flash_problem(saved[:3], tuple(starts), dropout, causal, **options)
    return problem.backward(grad, output, logsumexp, state.view(torch.int64).unbind())


def efficient_problem(
    tensors: tuple[Any, ...],
    starts: tuple[Tensor | None, ...],
    max_lengths: tuple[int | None, ...],
    dropout: float,
    mask: int,
    scale: float | None,
    window_size: int | None,
    key_counts: Tensor | None = None,
) -> Problem:
    query, key, value, bias = tensors
    major, _ = torch.cuda.get_device_capability(query.device)
    types = (torch.float32, torch.float16, *([torch.bfloat16] if major >= 8 else []))
    require(query.dtype in types and query.dim() == 4, "cutlassF: no kernel found to launch!")
    if bias is not None:
        require(bias.dtype == query.dtype, "invalid dtype for bias - should match query's dtype")
        shape = (query.size(0), query.size(2), query.size(1), key.size(1))
        require(bias.shape == shape, f"attn_bias: wrong shape ({tuple(bias.shape)}, not {shape})")
        require(bias.stride(3) == 1, "(*bias): last dimension must be contiguous")
        require(
            major < 8 or shape[2] <= 1 or bias.stride(2) * bias.element_size() % 16 == 0,
            f"attn_bias is not correctly aligned (strideM). attn_bias.stride(2) = {bias.stride(2)}",
        )
    query_starts, key_starts = starts
    window = ((window_size or 0) - 1, -1 if mask == NO_MASK else 0, mask == CAUSAL_FROM_END)
    lengths = (query_starts, key_starts, key_counts)
    head_stride = query.size(1) * key.size(1)
    if query_starts is not None:
        head_stride = math.prod(length or 0 for length in max_lengths) if PACKED_MASKS_DIFFER else 0
    return Problem(query, key, value, bias, *lengths, *window, dropout, scale, head_stride)


def efficient(
    *arguments: Any,
    scale: float | None = None,
    seqlen_k: Tensor | None = None,
    window_size: int | None = None,
) -> tuple[Any, ...]:
    rows, _, dropout, mask, *wants_logsumexp = arguments[6:]
    problem = efficient_problem(
        arguments[:4], arguments[4:6], arguments[6:8], dropout, mask, scale, window_size, seqlen_k
    )
    query, starts = problem.query, problem.query_starts
    if starts is None:
        sequences, rows, columns = query.size(0), query.size(1), problem.key.size(1)
    else:
        require(query.size(0) == 1 and rows is not None, "cu_seqlen only supports batch_size=1")
        sequences, columns = starts.numel() - 1, arguments[7] or 0
    output = query.new_empty((*query.shape[:3], problem.value.size(3)))
    padded = (sequences, query.size(2), rows + -rows % EFFICIENT_ROWS)
    logsumexp = query.new_full(padded, math.inf, dtype=torch.float32)
    state = problem.new_rng_state()
    weights = query.shape[:3].numel() * problem.key.size(1)
    problem.forward(output, logsumexp[..., :rows], state, weights)
    if not any(wants_logsumexp):
        logsumexp = logsumexp.new_empty((*padded[:2], 0))
    return output, logsumexp, *state, rows, columns


def efficient_backward(
    grad: Tensor,
    *saved: Any,
    scale: float | None = None,
    num_splits_key: int | None = None,
    window_size: int | None = None,
    shared_storage_dqdkdv: bool = False,
) -> tuple[Tensor | None, ...]:
    output, *starts, rows, keys, logsumexp, dropout, seed, offset, mask, wants_bias = saved[4:]
    problem = efficient_problem(
        saved[:4], tuple(starts), (rows, keys), dropout, mask, scale, window_size
    )
    query, bias, grad_bias = problem.query, problem.bias, None
    if wants_bias and bias is not None:
        columns = bias.size(3)
        padded = (*bias.shape[:3], columns + -columns % EFFICIENT_BIAS_COLUMNS)
        grad_bias = bias.new_empty(padded)[..., :columns]
    grads = tuple(each.new_empty(each.shape) for each in (query, problem.key, problem.value))
    if shared_storage_dqdkdv:
        require(query.shape == problem.key.shape, "shared_storage_dqdkdv needs equal shapes")
        grads = query.new_empty((*query.shape[:2], 3, *query.shape[2:])).unbind(2)
    grads = problem.backward(grad, output, logsumexp[..., :rows], (seed, offset), grad_bias, grads)
    return *grads, grad_bias


def cudnn_problem(
    tensors: tuple[Any, ...],
    starts: tuple[Tensor | None, ...],
    dropout: float,
    causal: bool,
    *,
    scale: float | None = None,
    **paging: Any,
) -> Problem:
    """Unless sequences are packed, cuDNN's tensors are (batch, head, position, feature)."""
    query, key, value, bias = tensors
    if starts[0] is not None:
        require(bias is None, "cuDNN attention takes no attn_bias with packed sequences")
        return flash_problem(tensors[:3], starts, dropout, causal, scale=scale, **paging)
    require(query.element_size() == 2, "cuDNN attention only supports fp16 and bf16")
    if bias is not None:
        bias = bias.contiguous().expand(*query.shape[:3], key.size(2))
    query, key, value = (tensor.transpose(1, 2) for tensor in (query, key, value))
    return Problem(query, key, value, bias, right=0 if causal else -1, dropout=dropout, scale=scale)


def cudnn(*arguments: Any, **options: Any) -> tuple[Any, ...]:
    # The dispatcher leaves out the last arguments if they have their defaults.
    optional: list[Any] = [*arguments[9:], False, False, False]
    dropout, causal, debug_mask = optional[:3]
    refuse_debug_mask("_cudnn_attention_forward", debug_mask)
    problem = cudnn_problem(arguments[:4], arguments[4:6], dropout, causal, **options)
    output, logsumexp = problem.new_output(), problem.new_logsumexp()
    # The generator advances as on a card. cuDNN's mask is not documented, so this is flash's.
    state = problem.new_rng_state()
    problem.forward(output, logsumexp, state, problem.heads() * arguments[6] * arguments[7])
    if problem.query_starts is None:
        output, logsumexp = output.transpose(1, 2), logsumexp.unsqueeze(-1)
    return output, logsumexp, *arguments[4:8], *state, None


def cudnn_dense(*arguments: Any, **options: Any) -> tuple[Any, ...]:
    lengths = (None, None, arguments[0].size(2), arguments[1].size(2))
    return cudnn(*arguments[:4], *lengths, *arguments[4:], **options)


def cudnn_inplace(output: Tensor, *arguments: Any, **options: Any) -> Any:
    *lengths, causal = (*arguments[3:], False)[:5]
    result, logsumexp, *_ = cudnn(*arguments[:3], None, *lengths, True, 0.0, causal, **options)
    output.copy_(result)
    return logsumexp


def cudnn_backward(grad: Tensor, *saved: Any, **options: Any) -> tuple[Tensor, ...]:
    output, logsumexp, seed, offset, bias, *starts, _, _, dropout, causal = saved[3:]
    state = (seed, offset)
    problem = cudnn_problem((*saved[:3], bias), tuple(starts), dropout, causal, **options)
    if problem.query_starts is not None:
        return problem.backward(grad, output, logsumexp, state)
    grads = problem.backward(grad.transpose(1, 2), output.transpose(1, 2), logsumexp[..., 0], state)
    return tuple(each.transpose(1, 2) for each in grads)


KERNELS: dict[str, Callable[..., Any]] = {
    "aten::_flash_attention_forward": flash,
    "aten::_flash_attention_forward_no_dropout_inplace": flash_inplace,
    "aten::_flash_attention_backward": flash_backward,
    "aten::_efficient_attention_forward": efficient,
    "aten::_efficient_attention_backward": efficient_backward,
    "aten::_cudnn_attention_forward": cudnn,
    "aten::_cudnn_attention_forward_no_dropout_inplace": cudnn_inplace,
    "aten::_cudnn_attention_backward": cudnn_backward,
    "aten::_scaled_dot_product_cudnn_attention": cudnn_dense,
    "aten::_scaled_dot_product_cudnn_attention_backward": cudnn_backward,
}
