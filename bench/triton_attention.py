"""Causal attention with an online softmax, compiled by Triton, and its result by NumPy."""

import numpy as np
import triton
import triton.language as tl
from case import Argument, Case, uniform, zeros
from timing import Array
from triton.backends.compiler import GPUTarget

TOKENS, HEAD, QUERIES, KEYS, WARPS = 256, 64, 128, 64, 4


@triton.jit  # type: ignore[untyped-decorator]
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    scale: float,
    head: tl.constexpr,
    queries: tl.constexpr,
    keys: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * queries + tl.arange(0, queries)
    features = tl.arange(0, head)
    query = tl.load(q + rows[:, None] * head + features[None, :])
    peak = tl.full((queries,), float("-inf"), tl.float32)
    total = tl.zeros((queries,), tl.float32)
    result = tl.zeros((queries, head), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * queries, keys):
        columns = start + tl.arange(0, keys)
        offsets = columns[:, None] * head + features[None, :]
        scores = tl.dot(query, tl.trans(tl.load(k + offsets))) * scale
        scores = tl.where(rows[:, None] >= columns[None, :], scores, float("-inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - higher[:, None])
        decay = tl.exp(peak - higher)
        total = total * decay + tl.sum(weights, 1)
        result = tl.dot(weights.to(tl.float16), tl.load(v + offsets), result * decay[:, None])
        peak = higher
    tl.store(out + rows[:, None] * head + features[None, :], result / total[:, None])


def generate() -> tuple[str, Case, Array]:
    """The PTX of the kernel `attention` for an A100, its launch, and the expected output."""
    constants = {"head": HEAD, "queries": QUERIES, "keys": KEYS}
    signature = dict.fromkeys("qkv", "*fp16") | {"out": "*fp32", "scale": "fp32"}
    # Triton's own launcher says the same of aligned tensors.
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(4)}
    source = triton.compiler.ASTSource(
        attention, signature | dict.fromkeys(constants, "constexpr"), constants, aligned
    )
    kernel = triton.compile(
        source, GPUTarget("cuda", 80, 32), {"num_warps": WARPS, "enable_fp_fusion": True}
    )

    inputs = [uniform(seed, TOKENS * HEAD, -2, 2).astype(np.float16) for seed in (1, 2, 3)]
    q, k, v = (each.reshape(TOKENS, HEAD).astype(np.float64) for each in inputs)
    weights = np.tril(np.exp(q @ k.T * HEAD**-0.5))
    expected = weights @ v / weights.sum(1, keepdims=True)

    # Triton appends two pointers to scratch memory, which this kernel does not use.
    arguments: list[Argument] = [*inputs, zeros(q.size), HEAD**-0.5, np.uint64(0), np.uint64(0)]
    launch = (TOKENS // QUERIES,), (32 * WARPS,)
    case = Case("attention", *launch, arguments, 1e-3, shared_bytes=kernel.metadata.shared)
    return kernel.asm["ptx"], case, expected.ravel()
