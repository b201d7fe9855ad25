"""Calls of PyTorch's random operators on a card. No input comes from a generator."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

aten = torch.ops.aten
FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
# More than four times the threads that any card holds at once, and no multiple of them.
LARGE = 1_300_000


@dataclass
class Case:
    run: Callable
    # The error allowed beyond one ulp, as a fraction of 1 + |value|. None requires equal bits.
    tolerance: float | None = None
    # The share of samples that may differ outright, where rounding decides between two outcomes.
    flips: float = 0
    # A release of PyTorch that changed the "values" or the "offset" on a card, and which of them.
    changed: tuple[str, str] | None = None


CASES = {}


def cases(*rows, **options):
    """Adds a case for each row of arguments."""

    def add(function):
        for row in rows or [()]:
            arguments = row if isinstance(row, tuple) else (row,)
            words = [getattr(each, "__name__", str(each)) for each in (function, *arguments)]
            name = " ".join(words).replace("torch.", "")
            assert name not in CASES
            CASES[name] = Case(functools.partial(function, *arguments), **options)
        return function

    return add


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="cuda")


def spread(*shape, low=0.0, high=1.0, dtype=torch.float32):
    """Values from `low` to `high`, in no order."""
    count, steps = math.prod(shape), (torch.arange(1024) * 7919 + 13) % 1024
    period = (steps.double() / 1024 * (high - low) + low).to(dtype)
    return period.repeat(count // 1024 + 1)[:count].view(shape).cuda()


def transposed(x):
    return x.permute(2, 0, 1)


def gaps(x):
    return x[:, 1::2, 2:]


def permuted_gaps(x):
    return x.permute(1, 2, 0)[::2, 1:]


LAYOUTS = (transposed, gaps, permuted_gaps)
SIZES = [(dtype, count) for dtype in FLOATS for count in (777, LARGE)]


@cases(*SIZES, (torch.complex64, 300), (torch.complex128, 300), (torch.float32, 0))
def rand(dtype, count):
    return torch.rand(count, dtype=dtype, device="cuda")


@cases(*FLOATS)
def uniform_in_a_range(dtype):
    return empty(20_000, dtype=dtype).uniform_(-0.3, 7.1)


@cases(*LAYOUTS)
def uniform_strided(layout):
    whole = empty(5, 31, 17).zero_()
    layout(whole).uniform_()
    return whole


@cases()
def uniform_spanning_over_2_gib():
    return empty(600, 2**20)[:, :5].uniform_().contiguous()


@cases(*SIZES, (torch.complex64, 300), (torch.complex128, 300), tolerance=1e-5)
def randn(dtype, count):
    return torch.randn(count, dtype=dtype, device="cuda")


@cases(*LAYOUTS, tolerance=1e-5)
def normal_strided(layout):
    return layout(empty(5, 31, 17)).normal_(2, 0.5)


@cases(torch.float32, torch.float64, tolerance=1e-5)
def normal_of_tensors(dtype):
    mean, deviation = spread(9, 40, dtype=dtype), spread(40, high=2, dtype=dtype)
    return torch.normal(mean, deviation), torch.normal(mean, 3.0), torch.normal(1.0, deviation)


@cases(tolerance=1e-5)
def normal_sparse_and_nested():
    sparse = torch.eye(9).to_sparse_csr().cuda().normal_()
    nested = torch.nested.nested_tensor([torch.ones(3, 4), torch.ones(5, 4)], device="cuda")
    return sparse.values(), nested.normal_().values()


@cases(*FLOATS, tolerance=1e-5)
def log_normal(dtype):
    return empty(3000, dtype=dtype).log_normal_(0.5, 0.8)


@cases(*FLOATS, tolerance=1e-5)
def cauchy(dtype):
    return empty(3000, dtype=dtype).cauchy_(0, 2).cpu().atan()  # The tails magnify rounding.


@cases(*FLOATS[:3], tolerance=1e-6, changed=("2.16", "values"))
@cases(torch.float64, tolerance=1e-12)
def exponential(dtype):
    return empty(300_000, dtype=dtype).exponential_(1.5)


@cases(*FLOATS, *INTEGERS, tolerance=0, flips=0.001)
def geometric(dtype):
    return empty(3000, dtype=dtype).geometric_(0.01)


@cases(*FLOATS, *INTEGERS, torch.bool)
def random(dtype):
    return empty(700, dtype=dtype).random_(), empty(700, dtype=dtype).random_(0, None)


@cases(*FLOATS, *INTEGERS, torch.uint16, torch.uint32, torch.uint64)
def randint(dtype):
    return torch.randint(3, 100, (700,), dtype=dtype, device="cuda")


@cases((-5, 1000), (0, 2**28 - 1), (0, 2**28), (-(2**40), 2**62), (-(2**63), None))
def randint_large(low, high):
    return empty(LARGE, dtype=torch.int64).random_(low, high)


@cases(*[(torch.int64, count) for count in (0, 1, 2, 10, 1000, 25_000, 40_000)])
@cases((torch.int32, 300), (torch.uint8, 256), (torch.float16, 300), (torch.float32, 300))
def randperm(dtype, count):
    return torch.randperm(count, dtype=dtype, device="cuda")


@cases()
def randperm_with_equal_keys():
    """One permutation in ten has equal sort keys, which are shuffled separately."""
    return torch.stack([torch.randperm(3 + i % 5, device="cuda")[:3] for i in range(100)])


@cases(*SIZES, (torch.bool, LARGE), *[(dtype, 777) for dtype in INTEGERS])
def bernoulli(dtype, count):
    return empty(count, dtype=dtype).bernoulli_(0.3)


@cases(*[(dtype, 4099) for dtype in FLOATS], (torch.float32, LARGE))
def bernoulli_of_tensor(dtype, count):
    p = spread(count, dtype=dtype)
    return torch.bernoulli(p), empty(count, dtype=torch.bool).bernoulli_(p)


@cases(torch.int64, torch.int32, torch.int16, torch.uint8)
def geometric_beyond_the_type(dtype):
    return empty(50, dtype=dtype).geometric_(1e-30)


@cases(*LAYOUTS)
def bernoulli_strided(layout):
    p = layout(spread(5, 31, 17))
    chances = (p, p.contiguous(), p[0], p[:, :1], torch.tensor(0.4))
    return [layout(empty(5, 31, 17)).bernoulli_(each) for each in chances] + [p.bernoulli()]


# The size and the alignment choose among kernels that load 1, 2, 4 or 8 elements at once.
@cases(*[(dtype, count, 0) for dtype in FLOATS for count in (999, 1002, 1004)])
@cases(*[(dtype, 1008, skip) for dtype in FLOATS[:2] for skip in (1, 2, 4)])
@cases((torch.float32, LARGE, 0), (torch.float32, LARGE + 1, 0), (torch.float64, 1008, 0))
@cases((torch.float32, LARGE + 2, 0), changed=("2.16", "values"))
@cases((torch.float16, 1008, 0), (torch.bfloat16, 2 * LARGE, 0), changed=("2.16", "offset"))
def dropout(dtype, count, skip):
    x = spread(count + skip, low=-3, high=3, dtype=dtype)[skip:].requires_grad_()
    y = functional.dropout(x, 0.3)
    return y, *torch.autograd.grad(y, x, x)


@cases(*LAYOUTS)
def dropout_strided(layout):
    x = layout(spread(6, 30, 16))
    return *aten.native_dropout(x, 0.5, True), *aten._fused_dropout(x, 0.8)


@cases((0, True), (1, True), (0.5, False), (0.5, None))
def native_dropout(p, train):
    return aten.native_dropout(spread(10, 10), p, train)


@cases()
def dropout_nested():
    nested = torch.nested.nested_tensor([torch.ones(3, 4), torch.ones(5, 4)], device="cuda")
    return functional.dropout(nested, 0.5).values()


@cases("Dropout", "Dropout2d", "AlphaDropout", "FeatureAlphaDropout", tolerance=1e-6)
def dropout_in_place(name):
    return getattr(nn, name)(0.3, inplace=True)(spread(7, 9, 2, 3, low=1, high=2))


@cases()
def dropout_recomputed():
    x = spread(40, 25).requires_grad_()
    y = checkpoint(lambda x: functional.dropout(x, 0.5) * x, x, use_reentrant=False)
    return y, *torch.autograd.grad(y.sum(), x), torch.rand(5, device="cuda")


@cases(*FLOATS[:3])
@cases(torch.float64, tolerance=1e-15)
def rrelu(dtype):
    x = spread(30, 40, low=-2, high=2, dtype=dtype)
    return functional.rrelu(x.T, training=True), functional.rrelu_(x, 0.2, 0.7, True)


@cases((torch.float32, 1), (torch.float32, 7), (torch.float16, 1), changed=("2.16", "values"))
@cases((torch.float64, 1), (torch.float64, 7))
def multinomial(dtype, count):
    weights = spread(20, 50, dtype=dtype)
    return weights.multinomial(count), weights[3].multinomial(count), weights.T.multinomial(count)


@cases(*[(dtype, shape) for dtype in FLOATS for shape in ((9,), (700,), (3, 1500), (70, 90))])
@cases((torch.float32, (66_000, 3)))
def multinomial_with_replacement(dtype, shape):
    return spread(*shape, dtype=dtype).multinomial(2 if shape[0] > 1000 else 150, True)


@cases(*[(dtype, 0, 60) for dtype in FLOATS], tolerance=0, flips=0.001)
@cases((torch.float32, 64, 4000), (torch.float64, 4001, 1e7), tolerance=0, flips=0.01)
def poisson(dtype, low, high):
    return torch.poisson(spread(50, 40, low=low, high=high, dtype=dtype).T)


@cases(*FLOATS, tolerance=2e-5, flips=0.001)
def gamma(dtype):
    return torch._standard_gamma(spread(50, 40, high=5, dtype=dtype).T)


@cases(*FLOATS, tolerance=1e-5, flips=0.002)
def dirichlet(dtype):
    return torch._sample_dirichlet(spread(300, 4, low=0.1, high=3, dtype=dtype))


@cases(*FLOATS, tolerance=0, flips=0.005)
def binomial(dtype):
    counts = spread(50, 50, high=100, dtype=dtype).round()
    return torch.binomial(counts, spread(50, 50, dtype=dtype).T)


@cases("uniform_", "xavier_uniform_", "kaiming_uniform_")
@cases("normal_", "xavier_normal_", "kaiming_normal_", tolerance=1e-5)
def init(name):
    return getattr(nn.init, name)(empty(30, 50))


@cases()
def layers():
    return [
        *nn.Linear(20, 30, device="cuda").parameters(),
        nn.Conv2d(3, 4, 3, device="cuda").weight,
    ]


@cases()
def generator_of_its_own():
    generator = torch.Generator("cuda").manual_seed(2**63 + 5)
    generator.set_offset(2**34 - 4)  # The counter's low word is about to wrap.
    first = torch.rand(LARGE, device="cuda", generator=generator)
    order = torch.randperm(9, device="cuda", generator=generator)
    return first, order, generator.get_state()


@cases(torch.float32, torch.float64, tolerance=1e-5)
def distributions(dtype):
    shapes = spread(40, 3, low=0.5, high=4, dtype=dtype)
    beta = torch.distributions.Beta(shapes, shapes.flip(0)).sample()
    return beta, torch.distributions.StudentT(shapes + 2).sample()


@cases()
def graph():
    weights, results = spread(4, 9), []
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        drawn = [
            torch.rand(300, device="cuda"),
            functional.dropout(weights, 0.5),
            torch.randperm(20, device="cuda"),
            weights.bernoulli(),
            weights.multinomial(5, True),
        ]
    torch.cuda.synchronize()  # Beginning a capture queues writes to the generator's state.
    for _ in range(2):
        graph.replay()
        results += [torch.cat([each.flatten().float() for each in drawn]), empty(3).uniform_()]
    return results


@cases(("FLASH_ATTENTION", torch.float16, False), ("FLASH_ATTENTION", torch.bfloat16, True))
@cases(("EFFICIENT_ATTENTION", torch.float32, False), ("EFFICIENT_ATTENTION", torch.float16, True))
@cases(("MATH", torch.float32, False))
def attention(backend, dtype, causal):
    """The values are an identity matrix, so the output shows which weights were kept."""
    rows, columns = (61, 61) if causal else (150, 53)
    query, key = spread(2, 3, rows, 64, dtype=dtype), spread(2, 3, columns, 64, dtype=dtype)
    value = torch.eye(columns, 64, dtype=dtype).repeat(2, 3, 1, 1).cuda()
    with sdpa_kernel(getattr(SDPBackend, backend)):
        output = functional.scaled_dot_product_attention(query, key, value, None, 0.3, causal)
    return (output != 0).contiguous()


@cases("flash")
@cases("efficient", changed=("2.11", "values"))
def packed_attention(kernel):
    starts = torch.tensor([0, 20, 57], dtype=torch.int32).cuda()
    query = spread(57, 2, 64, dtype=torch.float16)
    value = torch.eye(57, 64, dtype=torch.float16).unsqueeze(1).repeat(1, 2, 1).cuda()
    if kernel == "flash":
        lengths = (starts, starts, 37, 37)
        output = aten._flash_attention_forward(query, query, value, *lengths, 0.3, False, False)
    else:
        tensors = (query[None], query[None], value[None], None)
        output = aten._efficient_attention_forward(*tensors, starts, starts, 37, 37, 0.3, 0)
    return output[0] != 0


@cases()
def attention_uniforms():
    return aten._fill_mem_eff_dropout_mask_(empty(2, 3, 21, 35), 0.5, 11, 8)
