"""torch.compile relies on results having the shapes and strides of PyTorch's fake tensors."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten


def values(*shape, dtype=torch.float32):
    """With the channels last."""
    tensor = torch.rand(shape, dtype=dtype, device="cuda")
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def bags(operator, mode):
    indices, offsets = (torch.arange(0, 9, step, device="cuda") for step in (1, 4))
    return operator(values(9, 5), indices, offsets, False, mode, False, None, True)


def attention_gradients():
    inputs = [torch.rand(6, 2, 3, 8, device="cuda").permute(1, 2, 0, 3) for _ in range(3)]
    saved = aten._scaled_dot_product_efficient_attention(*inputs, None, True)
    wanted = [True, True, True, False]
    backward = aten._scaled_dot_product_efficient_attention_backward
    return backward(saved[0], *inputs, None, *saved, 0, wanted)[:3]


CALLS = {
    "r2c": lambda: torch.fft.rfftn(values(5, 6, 7), dim=(0, 2)),
    "c2c": lambda: torch.fft.fft(values(5, 6, 7, dtype=torch.complex64), dim=1),
    "c2r": lambda: torch.fft.irfftn(values(5, 6, 7, dtype=torch.complex64), dim=(1, 0)),
    "eig": lambda: torch.linalg.eig(values(2, 4, 4)),
    "nonzero": lambda: torch.nonzero_static(values(3, 4), size=5),
    "pad": lambda: aten.replication_pad2d_backward(values(2, 3, 6, 6), values(2, 3, 4, 4), [1] * 4),
    "bag sums": lambda: bags(aten._embedding_bag, 0),
    "bag maxima": lambda: bags(aten._embedding_bag_forward_only, 2),
    "attention": attention_gradients,
}


@pytest.mark.parametrize("name", CALLS)
def test_results_are_laid_out_as_fake_ones(name):
    if name == "c2r" and torch.__version__ < "2.9":
        pytest.skip("this PyTorch's fake operator raises on these dimensions")

    def layouts():
        return [(each.shape, each.stride()) for each in tree_leaves(CALLS[name]())]

    with FakeTensorMode():
        expected = layouts()
    assert layouts() == expected
