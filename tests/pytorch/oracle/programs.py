"""What op_db's small samples cannot show: long sums, repeated indices and bad indices."""

import math

import torch
from torch.nn import functional as fn

LONG = 20000  # fp16 counts only to 2048, and this many 4s overflow it.
SIDE = 144


class Inputs:
    """Tensors on the card. Their values repeat, so that a recording of them compresses well."""

    def __init__(self, dtype):
        self.dtype = dtype

    def __call__(self, *shape, scale=1.0):
        values = ((torch.arange(math.prod(shape)) * 7 % 13 + 6) * (scale / 12)).view(shape)
        if not self.dtype.is_floating_point:
            return (values * 3).to(self.dtype).cuda()
        return values.to(self.dtype).cuda().requires_grad_()

    def plain(self, *shape, scale=1.0):
        return self(*shape, scale=scale).detach()

    def indices(self, *shape, below=2, start=0):
        return (torch.arange(math.prod(shape)) % below + start).view(shape).cuda()

    def gradient_like(self, result):
        return Inputs(result.dtype).plain(*result.shape)


def along_each_axis(name, function, scale=4.0):
    return {
        f"{name} of rows": lambda x: function(x(2, LONG, scale=scale), 1),
        f"{name} of columns": lambda x: function(x(LONG, 2, scale=scale), 0),
    }


def with_each_reduction(name, loss):
    return {f"{name} {how}": lambda x, how=how: loss(x, reduction=how) for how in ("mean", "sum")}


def optimizer_step(optimizer, **options):
    def program(x):
        parameter = x(64)
        stepper = optimizer([parameter], lr=0.01, weight_decay=0.01, **options)
        for _ in range(2):
            parameter.grad = x.plain(64, scale=0.1)
            stepper.step()

    return program


LONG_SUMS = {
    "mean": lambda x: x(LONG, scale=4).mean(),
    "sum": lambda x: x(LONG).sum(),
    "flat softmax": lambda x: [
        f(x(100000, scale=0), 0) for f in (torch.softmax, torch.log_softmax)
    ],
    "flat softmax of columns": lambda x: x(70000, 2, scale=0).log_softmax(0),
    "flat logsumexp": lambda x: x(100000, scale=0).logsumexp(0),
    "sum as integers": lambda x: x.plain(8, scale=4e9).sum(dtype=torch.int32),
    "max pool by channels": lambda x: fn.max_pool2d(x(1, 64, 64, 2).permute(0, 3, 1, 2), 32, 1),
    "pool by channels": lambda x: fn.avg_pool2d(
        x(1, SIDE, SIDE, 2, scale=4).permute(0, 3, 1, 2), SIDE
    ),
    "adaptive pool by channels": lambda x: fn.adaptive_avg_pool2d(
        x(1, SIDE, 2 * SIDE, 2, scale=4).permute(0, 3, 1, 2), (1, 2)
    ),
    "adaptive pool that grows": lambda x: fn.adaptive_avg_pool2d(x(1, 1, 2, 2), 6),
    "group norm by channels": lambda x: fn.group_norm(
        x(1, 64, 64, 4, scale=4).permute(0, 3, 1, 2), 2, x(4), x(4)
    ),
    "nearest by channels": lambda x: fn.interpolate(
        x(1, 2, 2, 4).permute(0, 3, 1, 2), (SIDE, SIDE)
    ),
    "wide bilinear": lambda x: fn.interpolate(x(1, 1, 2, 3000), (3, 4001), mode="bilinear"),
    "wide bicubic": lambda x: fn.interpolate(x(1, 1, 2, 3000), (3, 4001), mode="bicubic"),
    "wide linear": lambda x: fn.interpolate(x(1, 1, 3000), 4001, mode="linear"),
    "trace": lambda x: x(600, 600).trace(),
    "dist": lambda x: x(LONG, scale=4).dist(-x(LONG)),
    "cdist": lambda x: [torch.cdist(x(2, LONG), -x(3, LONG), p) for p in (1, 2, 3)],
    "pdist": lambda x: fn.pdist(x(3, LONG)),
    "renorm": lambda x: x(2, LONG, scale=4).renorm(2, 0, 1),
    "cosine": lambda x: fn.cosine_similarity(x(2, LONG, scale=4), x(2, LONG)),
    "foreach norm": lambda x: [torch._foreach_norm([x.plain(LONG, scale=4)], p) for p in (1, 2)],
    "weight norm": lambda x: torch._weight_norm(x(2, LONG, scale=4), x(2, 1), 0),
    "weight norm, last": lambda x: torch._weight_norm(x(LONG, 2, scale=4), x(1, 2), 1),
    "layer norm, wide": lambda x: fn.layer_norm(x(2, LONG, scale=4), [LONG], x(LONG), x(LONG)),
    "layer norm, tall": lambda x: fn.layer_norm(x(LONG, 4), [4], x(4), x(4)),
    "rms norm, wide": lambda x: fn.rms_norm(x(2, LONG, scale=300), [LONG], x(LONG)),
    "rms norm, tall": lambda x: fn.rms_norm(x(LONG, 4), [4], x(4)),
    "group norm, wide": lambda x: fn.group_norm(x(1, 4, LONG, scale=4), 2, x(4), x(4)),
    "group norm, tall": lambda x: fn.group_norm(x(5000, 4, 2), 2, x(4), x(4)),
    "batch norm": lambda x: torch.native_batch_norm(
        x(LONG, 2, scale=4), x(2), x(2), x.plain(2), x.plain(2), True, 0.1, 1e-5
    )[0],
    "instance norm": lambda x: fn.instance_norm(x(1, 2, LONG, scale=4)),
    "prelu": lambda x: fn.prelu(-x(LONG, 2), x(2)),
    "average pool": lambda x: fn.avg_pool2d(x(1, 2, SIDE, SIDE, scale=4), SIDE),
    "average pool 3d": lambda x: fn.avg_pool3d(x(1, 2, 28, 28, 28, scale=4), 28),
    "overlapping average pool": lambda x: fn.avg_pool2d(x(1, 1, 48, 48), 24, 1),
    "adaptive pool": lambda x: fn.adaptive_avg_pool2d(x(1, 1, SIDE, 2 * SIDE, scale=4), (1, 2)),
    "adaptive pool 3d": lambda x: fn.adaptive_avg_pool3d(x(1, 1, 28, 28, 56, scale=4), (1, 1, 2)),
    "overlapping max pool": lambda x: fn.max_pool2d(x(1, 1, 64, 64), 32, 1),
    "nearest": lambda x: fn.interpolate(x(1, 1, 2, 2), (SIDE, SIDE)),
    "nearest 1d": lambda x: fn.interpolate(x(1, 1, 2), LONG),
    "nearest 3d": lambda x: fn.interpolate(x(1, 1, 2, 2, 2), (32, 32, 32)),
    "nearest-exact": lambda x: fn.interpolate(x(1, 1, 2, 2), (SIDE, SIDE), mode="nearest-exact"),
    "shrinking": lambda x: fn.interpolate(x(1, 1, SIDE, SIDE), 2, mode="bilinear", antialias=True),
    "wide grid": lambda x: fn.grid_sample(x.plain(1, 1, 2, 3000), x.plain(1, 4, 4, 2, scale=0.6)),
    "fold": lambda x: fn.fold(x(1, 576, 625), 48, 24),
    "unfold": lambda x: x(1200).unfold(0, 600, 1),
    "depthwise": lambda x: fn.conv2d(x(1, 2, SIDE, SIDE), x(2, 1, 3, 3), x(2), groups=2),
    "segments": lambda x: torch.segment_reduce(x(LONG), "mean", lengths=x.indices(1, start=LONG)),
    "arange": lambda x: torch.arange(0.3, 6000, 1.1, dtype=x.dtype, device="cuda"),
    "linspace": lambda x: torch.linspace(-1, 300, 5000, dtype=x.dtype, device="cuda"),
    "logspace": lambda x: torch.logspace(-1, 4, 5000, dtype=x.dtype, device="cuda"),
    "hann window": lambda x: torch.hann_window(5000, dtype=x.dtype, device="cuda"),
    "histc": lambda x: x.plain(LONG).histc(2),
    "smoothed labels": lambda x: fn.cross_entropy(x(LONG, 4), x.indices(LONG), label_smoothing=0.1),
    "lstm cell": lambda x: torch.lstm_cell(
        x(900, 2), [x(900, 2), x(900, 2)], x(8, 2), x(8, 2), x(8), x(8)
    ),
    "gru cell": lambda x: torch.gru_cell(x(900, 2), x(900, 2), x(6, 2), x(6, 2), x(6), x(6)),
    "attention": lambda x: fn.scaled_dot_product_attention(
        x(1, 1, 8, 8), x(1, 1, 4096, 8), x(1, 1, 4096, 8)
    ),
    "adamw": optimizer_step(torch.optim.AdamW),
    "fused adamw": optimizer_step(torch.optim.AdamW, fused=True),
    "sgd": optimizer_step(torch.optim.SGD, momentum=0.9),
    "fused sgd": optimizer_step(torch.optim.SGD, momentum=0.9, fused=True),
}
for each in ("mean", "nanmean", "var", "std", "logsumexp", "softmax", "log_softmax"):
    LONG_SUMS |= along_each_axis(each, getattr(torch, each))
for each in ("sum", "nansum", "cumsum", "logcumsumexp"):
    LONG_SUMS |= along_each_axis(each, getattr(torch, each), scale=1)
for each in (1, 2, 3):
    LONG_SUMS |= along_each_axis(f"{each}-norm", lambda t, d, p=each: t.norm(p, d), scale=each)
LONG_SUMS |= along_each_axis("prod", lambda t, d: (t.detach() / 1000 + 1).prod(d), scale=0.4)
LONG_SUMS |= along_each_axis("normalize", lambda t, d: fn.normalize(t, dim=d))
LONG_SUMS |= along_each_axis("wide softmax", lambda t, d: t.softmax(d, dtype=torch.float32))
for each in ("mse", "l1", "smooth_l1", "huber", "soft_margin"):
    loss = getattr(fn, f"{each}_loss")
    LONG_SUMS |= with_each_reduction(
        each, lambda x, loss=loss, **how: loss(x(LONG, scale=4), -x.plain(LONG), **how)
    )
for each, loss in {
    "cross entropy": lambda x, **how: fn.cross_entropy(x(LONG, 4, scale=9), x.indices(LONG), **how),
    "weighted nll": lambda x, **how: fn.nll_loss(x(LONG, 4), x.indices(LONG), x.plain(4), **how),
    "nll 2d": lambda x, **how: fn.nll_loss(x(1, 2, SIDE, SIDE), x.indices(1, SIDE, SIDE), **how),
    "bce": lambda x, **how: fn.binary_cross_entropy(
        x(LONG, scale=0.01), x.plain(LONG, scale=0.6), **how
    ),
    "bce with logits": lambda x, **how: fn.binary_cross_entropy_with_logits(
        x(LONG, scale=9), x.plain(LONG, scale=0.1), **how
    ),
    "kl": lambda x, **how: fn.kl_div(-x(LONG, scale=4), x.plain(LONG), **how),
    "multi margin": lambda x, **how: fn.multi_margin_loss(x(2, LONG), x.indices(2), **how),
    "tall multi margin": lambda x, **how: fn.multi_margin_loss(x(LONG, 2), x.indices(LONG), **how),
    "multilabel margin": lambda x, **how: fn.multilabel_margin_loss(
        x(2, 600), x.indices(2, 600, below=3, start=-1).neg(), **how
    ),
}.items():
    LONG_SUMS |= with_each_reduction(each, loss)

ROWS = 6000
REPEATED_INDICES = {
    "index": lambda x: x(2, 8)[x.indices(ROWS)],
    "index of scalars": lambda x: x(2)[x.indices(ROWS)],
    "index of wide rows": lambda x: x(2, 64)[x.indices(1200)],
    "embedding": lambda x: fn.embedding(x.indices(ROWS), x(2, 8)),
    "short embedding": lambda x: fn.embedding(x.indices(2000), x(2, 8)),
    "embedding by frequency": lambda x: fn.embedding(
        x.indices(ROWS), x(2, 8), scale_grad_by_freq=True
    ),
    "weighted bags": lambda x: fn.embedding_bag(
        x.indices(2, 3000), x(2, 8), mode="sum", per_sample_weights=x(2, 3000)
    ),
    "index of columns": lambda x: x(40, 2)[:, x.indices(1200)],
    "gather": lambda x: x(2).gather(0, x.indices(ROWS)).sum(),
    "index_select": lambda x: x(2, 4).index_select(0, x.indices(ROWS)).sum(),
    "index_put": lambda x: x.plain(2, 8).index_put([x.indices(ROWS)], x.plain(ROWS, 8), True),
    "bincount": lambda x: x.indices(ROWS).bincount(x.plain(ROWS)),
}
for each in ("sum", "mean", "max"):
    REPEATED_INDICES[f"bags' {each}"] = lambda x, mode=each: fn.embedding_bag(
        x.indices(2, 3000), x(2, 8), mode=mode
    )


# A card adds these with atomics in the tensor's own type, in any order. Equal terms give one sum.
def ones(x, *shape):
    return torch.ones(shape, dtype=x.dtype).cuda()


REPEATED_INDICES |= {
    "index_add": lambda x: ones(x, 2, 8).index_add(0, x.indices(ROWS), ones(x, ROWS, 8)),
    "index_add of scalars": lambda x: ones(x, 2).index_add(0, x.indices(ROWS), ones(x, ROWS)),
    "put": lambda x: ones(x, 2).put(x.indices(ROWS), ones(x, ROWS), True),
    "scatter_add": lambda x: ones(x, 2).scatter_add(0, x.indices(ROWS), ones(x, ROWS)),
    "scatter_add of rows": lambda x: ones(x, 2, 32).scatter_add(
        0, x.indices(ROWS, 1).expand(-1, 32), ones(x, ROWS, 32)
    ),
    "scatter's mean": lambda x: ones(x, 2, 32).scatter_reduce(
        0, x.indices(ROWS, 1).expand(-1, 32), ones(x, ROWS, 32), "mean"
    ),
    "index_reduce": lambda x: ones(x, 2, 8).index_reduce(
        0, x.indices(ROWS), ones(x, ROWS, 8), "mean"
    ),
}

BAD_INDICES = {}
for each in (4, -5, -1):
    BAD_INDICES |= {
        f"{name} at {each}": lambda x, use=use, at=each: use(
            x.plain(4, 4), x.indices(4, below=1, start=at)
        )
        for name, use in {
            "index": lambda t, i: t[i],
            "index_put": lambda t, i: t.index_put([i], t[0, 0]),
            "index_put adding": lambda t, i: t.index_put([i], t, True),
            "index_select": lambda t, i: t.index_select(0, i),
            "index_add": lambda t, i: t.index_add(0, i[:1], t[:1]),
            "index_copy": lambda t, i: t.index_copy(0, i[:1], t[:1]),
            "index_fill": lambda t, i: t.index_fill(0, i, 1),
            "index_reduce": lambda t, i: t.index_reduce(0, i, t, "amax"),
            "gather": lambda t, i: t.gather(0, i[None]),
            "scatter": lambda t, i: t.scatter(0, i[None], 1),
            "scatter_add": lambda t, i: t.scatter_add(0, i[None], t),
            "scatter_reduce": lambda t, i: t.scatter_reduce(0, i[None], t, "amax"),
            "take": lambda t, i: t[0].take(i),
            "put": lambda t, i: t[0].put(i[:1], t[0, :1]),
            "embedding": lambda t, i: fn.embedding(i, t),
            "embedding_bag": lambda t, i: fn.embedding_bag(i[None], t),
            "nll_loss": lambda t, i: fn.nll_loss(t, i),
            "nll_loss2d": lambda t, i: fn.nll_loss(t[None, :, None], i[None, None]),
            "multi_margin_loss": lambda t, i: fn.multi_margin_loss(t, i),
            "one_hot": lambda t, i: fn.one_hot(i, 4),
            "max_unpool": lambda t, i: fn.max_unpool1d(t[:1, :1], i[None, :1], 4),
        }.items()
    }
BAD_INDICES |= {
    "assert": lambda x: torch._assert_async(x.indices(1)),
    "short source": lambda x: x.plain(4).masked_scatter(x.indices(4) >= 0, x.plain(2)),
    "wrong length": lambda x: x.indices(4).repeat_interleave(output_size=3),
    "probability": lambda x: fn.binary_cross_entropy(x.plain(4, scale=3), x.plain(4, scale=0.5)),
    "bernoulli": lambda x: x.plain(4, scale=3).bernoulli(),
    "multinomial": lambda x: x.plain(4, scale=-1).multinomial(2, True),
    "multinomial once": lambda x: x.plain(4, scale=-1).multinomial(1),
}

PROGRAMS = {
    "long sums": LONG_SUMS,
    "repeated indices": REPEATED_INDICES,
    "bad indices": BAD_INDICES,
}
