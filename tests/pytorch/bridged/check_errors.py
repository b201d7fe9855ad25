"""What a card rejects is rejected, also where the CPU would carry on."""

import pytest
import torch
from torch.nn import functional

MISTAKES = {
    "cpu operand": (lambda x: x + x.cpu(), "same device"),
    "two cards": (lambda x: x * x.to("cuda:1"), "same device"),
    "cpu factor": (lambda x: x @ x.cpu(), "same device"),
    "cpu in a list": (lambda x: torch.cat([x, x.cpu()]), "same device"),
    "cpu in foreach": (lambda x: torch._foreach_add([x], [x.cpu()]), "same device"),
    "cpu weights": (lambda x: torch.nn.Conv1d(3, 3, 1)(x), "same"),
    "cpu labels": (lambda x: functional.cross_entropy(x, torch.arange(3)), "same device"),
    "cpu tokens": (lambda x: functional.embedding(torch.arange(3), x), "same device"),
    "cpu sparse": (lambda x: x.cpu().to_sparse() @ x, "same device"),
    "card indices": (lambda x: x.cpu()[x.long()], "indices should be|same device"),
    "cpu generator": (lambda x: x.normal_(generator=torch.Generator()), "'cuda' device type"),
    "numpy": (lambda x: x.numpy(), "can't convert cuda"),
    "shapes": (lambda x: x + x[:2], "must match the size"),
    "mask and values": (lambda x: x.index_put([x > 1], x.flatten()), "shape mismatch"),
    "index of nothing": (lambda x: x[:0][x[0].long()], "out of bounds"),
    "shape of an index": (lambda x: x.gather(0, x[0].long()), "number of dimensions"),
    "half distances": (lambda x: torch.cdist(x.half(), x.half(), 1), "not implemented for 'Half'"),
    "integer product": (lambda x: x.long() @ x.long(), "not implemented for 'Long'"),
    "integer convolution": (
        lambda x: functional.conv1d(x.long(), x.long()[..., None]),
        "not supported for Long",
    ),
    "mixed layer norm": (
        lambda x: functional.layer_norm(x.half(), [3], x[0]),
        "expected scalar type Half but found Float",
    ),
    "half solver": (lambda x: torch.linalg.inv(x.half()), "Half"),
    "half fft": (lambda x: torch.fft.rfft(x.half()), "powers of two"),
    "cpu driver": (lambda x: torch.linalg.lstsq(x, x, driver="gelsd"), "other than `gels`"),
    "fp32 flash": (
        lambda x: torch.ops.aten._scaled_dot_product_flash_attention(*x.new_ones(3, 1, 1, 8, 8)),
        "fp16 and bf16",
    ),
    "too large": (lambda x: x.new_empty(25 << 30), "out of memory"),
    "no memory": (lambda x: (y := x + 1, y.untyped_storage().resize_(0), y + 1), "storage holds 0"),
    "short memory": (lambda x: (y := x + 1, y.untyped_storage().resize_(4), y + 1), "holds 4"),
    "gpu only": (
        lambda x: torch._cslt_compress(x.half()),
        "softwarp: aten::_cslt_compress is not supported",
    ),
}


@pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_raises_its_cause_and_the_card_carries_on(name):
    mistake, words = MISTAKES[name]
    x = torch.ones(3, 3, device="cuda")
    with pytest.raises((RuntimeError, TypeError, IndexError), match=words):
        mistake(x)
    assert (x @ x).sum().item() == 27


NONDETERMINISTIC = {
    "adaptive pooling": lambda x: functional.adaptive_avg_pool2d(x, 3).sum().backward(),
    "resampling": lambda x: functional.interpolate(x[0], 3, mode="linear").sum().backward(),
    "pixel loss": lambda x: functional.nll_loss(x, x[:, 0].long()),
    "histogram": lambda x: x.detach().histc(),
}


@pytest.mark.parametrize("name", NONDETERMINISTIC)
def test_deterministic_mode_rejects_what_a_card_cannot_repeat(name):
    torch.use_deterministic_algorithms(True)
    try:
        NONDETERMINISTIC[name](torch.zeros(1, 2, 4, 4, requires_grad=True))
        with pytest.raises(RuntimeError, match="does not have a deterministic implementation"):
            NONDETERMINISTIC[name](torch.zeros(1, 2, 4, 4, device="cuda", requires_grad=True))
    finally:
        torch.use_deterministic_algorithms(False)
