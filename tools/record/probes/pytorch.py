"""Where PyTorch's CUDA kernels and CPU kernels differ, above all for 16-bit floats."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from .probe import Probe, Values, scalar
from .tensors import DTYPES, filled, indices, keep, probe, special, uniform

FLOATS = ("f16", "bf16", "f32")
UNARY = """exp log log1p expm1 sqrt rsqrt reciprocal sin tanh sigmoid erf round frac sign relu gelu
    silu softplus mish""".split()  # noqa: SIM905
BINARY = """add mul div pow fmod remainder floor_divide atan2 hypot maximum fmin copysign
    logaddexp xlogy""".split()  # noqa: SIM905

# A Python number stays in fp32, while a CUDA tensor without dimensions is cast first.
WITH_SCALARS: dict[str, Callable[[Tensor], Tensor]] = {
    "x + 70000": lambda x: x + 70000.0,
    "x - 0.999": lambda x: x - 0.999,
    "0.999 - x": lambda x: 0.999 - x,
    "x * 1e-8": lambda x: x * 1e-8,
    "x * 100001": lambda x: x * 100001,
    "x / 3": lambda x: x / 3,
    "x / 1e5": lambda x: x / 1e5,
    "3 / x": lambda x: 3 / x,
    "x ** 0.3": lambda x: x**0.3,
    "x % 0.3": lambda x: x % 0.3,
    "x // 0.3": lambda x: x // 0.3,
    "x > 0.9999": lambda x: x > 0.9999,
    "x == 2049": lambda x: x == 2049,
    "alpha": lambda x: torch.add(x, x, alpha=-0.999),
    "addcmul": lambda x: torch.addcmul(x, x, x, value=1e-5),
    "lerp": lambda x: torch.lerp(x, -x, 0.4999),
    "clamp": lambda x: x.clamp(-0.3, 0.3),
    "leaky_relu": lambda x: functional.leaky_relu(x, 1e-6),
    "x * a CPU tensor": lambda x: x * torch.tensor(65536.0),
    "x * a CUDA tensor": lambda x: x * torch.tensor(65536.0).cuda(),
    "_foreach_mul": lambda x: torch._foreach_mul([x], 65536.0)[0],
}


def rule_of(name: str) -> str:
    cancels = name in ("gelu", "logaddexp", "alpha", "addcmul", "lerp")
    return "rounded terms" if cancels else "rounded"


def gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    y = function(x.requires_grad_())
    return torch.autograd.grad(y, x, torch.ones_like(y))[0]


def long_sums(t: str) -> dict[str, Callable[[], Tensor]]:
    """Each goes far astray if it accumulates in 16 bits."""

    def x(*shape: int) -> Tensor:
        return (uniform("f32", *shape).cpu() / 2 + 0.5).to(DTYPES[t]).cuda()

    def attention(length: int) -> Tensor:
        q, k, v = (uniform(t, 1, 2, length, 64, seed=seed) for seed in "qkv")
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    def rows() -> Tensor:
        return indices(4096, 2)

    long = 50_000
    return {
        "sum": lambda: x(long).sum(),
        "sum of columns": lambda: x(8192, 8).sum(0),
        "mean": lambda: x(4 * long).mean(),
        "var": lambda: x(4 * long).var(),
        "norm": lambda: torch.linalg.vector_norm(x(8 * long)),
        "prod": lambda: filled(t, 1.0078125, 1000).prod(),
        "logsumexp": lambda: x(long).logsumexp(0),
        "dot": lambda: x(long).dot(x(long)),
        "mv": lambda: x(8, long) @ x(long),
        "bmm": lambda: x(2, 8, 8192) @ x(2, 8192, 8),
        "softmax": lambda: x(4, 8192).softmax(1),
        "log_softmax": lambda: x(2 * long).log_softmax(0),
        "log_softmax of columns": lambda: x(8192, 4).log_softmax(0),
        "cross_entropy": lambda: functional.cross_entropy(x(16384, 100), indices(16384, 100)),
        "mse_loss": lambda: functional.mse_loss(x(8 * long), -x(8 * long)),
        "layer_norm": lambda: functional.layer_norm(x(2, 32768), (32768,)),
        "group_norm": lambda: functional.group_norm(x(2, 4, 8192), 2),
        "avg_pool2d": lambda: functional.avg_pool2d(x(1, 2, 128, 128), 64),
        "adaptive_avg_pool2d": lambda: functional.adaptive_avg_pool2d(x(1, 2, 256, 256), 2),
        "embedding_bag": lambda: functional.embedding_bag(rows()[None], x(2, 8), mode="sum"),
        "gradient of embedding": lambda: gradient(
            lambda w: functional.embedding(rows(), w), x(2, 8)
        ),
        "gradient of indexing": lambda: gradient(lambda w: w[rows()], x(2, 8)),
        "gradient of broadcasting": lambda: gradient(lambda w: w.expand(8192, 8), x(8)),
        "attention": lambda: attention(512),
    }


def narrow_sums(t: str) -> dict[str, Callable[[], Tensor]]:
    """A card may accumulate these in 16 bits. All terms are 1, so the order does not matter."""

    def terms() -> tuple[Tensor, Tensor]:
        return indices(8192, 2), filled(t, 1, 8192)

    return {
        "index_add": lambda: filled(t, 0, 2).index_add(0, *terms()),
        "scatter_add": lambda: filled(t, 0, 2).scatter_add(0, *terms()),
        "index_put": lambda: filled(t, 0, 2).index_put(terms()[:1], terms()[1], accumulate=True),
        "cumsum": lambda: filled(t, 1, 8192).cumsum(0),
        "cumsum of columns": lambda: filled(t, 1, 4096, 2).cumsum(0),
        "arange": lambda: torch.arange(0, 5000, 0.7, dtype=DTYPES[t], device="cuda"),
        "linspace": lambda: torch.linspace(-3, 1000, 5000, dtype=DTYPES[t], device="cuda"),
    }


def computed(table: Callable[[str], dict[str, Callable[[], Tensor]]], name: str, t: str) -> Values:
    return keep(table(t)[name](), "f32 sums" if t == "f32" else "16-bit steps")


def elementwise(function: Callable[..., Tensor], rule: str, *types: str) -> Values:
    inputs = special(*types)
    return keep(function(*inputs), rule, *inputs)


def with_nans(t: str) -> Values:
    x = torch.tensor([1, math.nan, -0.0, 0, math.inf, math.nan, -math.inf, 1]).to(DTYPES[t]).cuda()
    results = {
        "max": x.max(),
        "argmax": x.argmax(),
        "argmin": x.argmin(),
        "median": x.median(),
        "nansum": x[:5].nansum(),
        "sort": x.sort(stable=True).indices,
        "topk": x.topk(4).values,
        "cummax": x.cummax(0).indices,
        "softmax": x[[0, 3, 6]].softmax(0),
        "softmax of -inf": x[[6, 6]].softmax(0),
        "max_pool1d": functional.max_pool1d(x[None], 2),
    }
    return {k: v for name, y in results.items() for k, v in keep(y, "rounded", label=name).items()}


def versions() -> Values:
    return {
        "PyTorch": scalar(str(torch.__version__).split("+")[0], "note"),
        "CUDA": scalar(str(torch.version.cuda), "note"),
    }


def memory() -> Values:
    x = filled("f16", 1, 512, 512)
    values = {"free after a tensor": scalar(torch.cuda.mem_get_info()[0], "free memory")}
    (x @ x).sum().item()
    values["free after a matmul"] = scalar(torch.cuda.mem_get_info()[0], "free memory")
    values["allocated after a matmul"] = scalar(torch.cuda.memory_allocated(), "memory cost")
    return values


def bad_index() -> Values:
    """Leaves the context unusable."""

    def raised(action: Callable[[], object]) -> dict[str, object]:
        try:
            action()
        except (IndexError, RuntimeError) as error:
            return scalar("an assert" if "device-side assert" in str(error) else "another error")
        return scalar("nothing")

    x, index = filled("f32", 1, 4), filled("s64", 9, 1)
    return {
        "the call": raised(lambda: x[index].cpu()),
        "afterwards": raised(lambda: x.sum().item()),
    }


def probes(sm: int) -> Iterator[Probe]:
    yield from (Probe(run.__name__, run) for run in (versions, memory))
    for t in FLOATS:
        for table in (long_sums, narrow_sums):
            yield from (probe(f"{t} {name}", computed, table, name, t) for name in table(t))
        for name, function in WITH_SCALARS.items():
            yield probe(f"{t} {name}", elementwise, function, rule_of(name), t)
        for name in UNARY + BINARY:
            function = getattr(torch, name, None) or getattr(functional, name)
            types = [t] * (1 + (name in BINARY))
            yield probe(f"{t} {name}", elementwise, function, rule_of(name), *types)
        yield probe(f"{t} NaN and infinity", with_nans, t)
    for source, to in itertools.product((*FLOATS, "f64", "s32", "s64"), DTYPES):
        if source != to:
            cast = operator.methodcaller("to", DTYPES[to])
            yield probe(f"cast {source} to {to}", elementwise, cast, "bits or NaN", source)
    for t, name in itertools.product(("s32", "s64"), ("floor_divide", "remainder", "fmod")):
        yield probe(f"{t} {name}", elementwise, getattr(torch, name), "bits", t, t)
    yield Probe("a bad index", bad_index)
