"""A card's fused attention, against the formula in fp64."""

import random

import pytest
import torch
from pytorch.bridged.against_cpu import assert_same_on_both
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

aten = torch.ops.aten


def formula(query, key, value, left=-1, right=-1):
    """Tensors are (position, head, feature). The diagonal runs through the last key."""
    query, key, value = (tensor.double().transpose(0, 1) for tensor in (query, key, value))
    key, value = (each.repeat_interleave(len(query) // len(key), 0) for each in (key, value))
    rows, columns = query.size(1), key.size(1)
    ahead = torch.arange(columns) - torch.arange(rows)[:, None] - (columns - rows)
    hidden = (ahead < -left) & (left >= 0) | (ahead > right) & (right >= 0)
    scores = (query @ key.mT / query.size(2) ** 0.5).masked_fill(hidden, -1e30)
    return (scores.softmax(-1).masked_fill(hidden, 0) @ value).transpose(0, 1)


def starts(lengths):
    return torch.tensor([0, *lengths]).cumsum(0).int().cuda()


def assert_close_with_gradients(found, expected, inputs, tolerance):
    weights = torch.randn(expected.shape)
    sides = [
        (each.cpu().float(), torch.autograd.grad(each, inputs, weights.to(each)))
        for each in (found, expected)
    ]
    torch.testing.assert_close(*sides, rtol=tolerance, atol=tolerance)


BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("backend", BACKENDS, ids=lambda backend: backend.name)
def test_attention_and_its_gradients(backend, causal):
    def program(device):
        inputs = torch.randn(3, 2, 4, 10, 16).to(device, torch.half).requires_grad_()
        with sdpa_kernel(backend if device == "cuda" else SDPBackend.MATH):
            output = functional.scaled_dot_product_attention(*inputs, is_causal=causal)
        return output, torch.autograd.grad(output, inputs, torch.randn(output.shape).to(output))

    assert_same_on_both(program, tolerance=5e-3)


def test_cudnns_attention_takes_a_mask():
    def program(device):
        inputs = torch.randn(3, 2, 4, 10, 16).to(device, torch.half).requires_grad_()
        bias = torch.randn(2, 1, 10, 10).to(inputs)
        if device == "cuda":
            output = aten._scaled_dot_product_cudnn_attention(*inputs, bias, True, 0.0, False)[0]
        else:
            output = functional.scaled_dot_product_attention(*inputs, bias)
        return output, torch.autograd.grad(output, inputs, torch.randn(output.shape).to(output))

    assert_same_on_both(program, tolerance=5e-3)


def test_attention_with_a_learned_bias():
    def program(device):
        query, key, value, bias = (
            torch.randn(shape).to(device).requires_grad_()
            for shape in [(2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 16), (4, 5, 7)]
        )
        output = functional.scaled_dot_product_attention(query, key, value, bias)
        return output, torch.autograd.grad(output.square().sum(), (query, key, value, bias))

    assert_same_on_both(program)


@pytest.mark.parametrize("seed", range(20))
def test_flash_attention_on_packed_sequences_with_windows_and_shared_heads(seed):
    choose = random.Random(seed).choice
    torch.manual_seed(seed)
    rows, columns = torch.randint(1, 12, (2, choose([1, 2, 4]))).tolist()
    left, right, heads = choose([-1, 0, 3]), choose([-1, 0, 2]), choose([1, 2, 4])
    shapes = [(sum(rows), 4, 8), (sum(columns), heads, 8), (sum(columns), heads, 8)]
    inputs = query, key, value = [torch.randn(s).half().requires_grad_() for s in shapes]
    lengths = (starts(rows), starts(columns), max(rows), max(columns))
    found, *_ = aten._flash_attention_forward(
        *(each.cuda() for each in inputs),
        *(*lengths, 0.0, False, False),
        window_size_left=left,
        window_size_right=right,
    )
    sequences = zip(query.split(rows), key.split(columns), value.split(columns), strict=True)
    expected = torch.cat([formula(*sequence, left, right) for sequence in sequences])
    assert_close_with_gradients(found, expected, inputs, 5e-3)


@pytest.mark.parametrize("features", [8, 16])
def test_efficient_attention_with_a_sliding_window_and_its_logsumexp(features):
    torch.manual_seed(0)
    shapes = [(1, 5, 2, 8), (1, 9, 2, 8), (1, 9, 2, features)]
    inputs = query, key, _ = [torch.randn(shape, requires_grad=True) for shape in shapes]
    on_card = [each.detach().cuda() for each in inputs]
    expected = formula(*(each[0] for each in inputs), left=2, right=0)[None].float()
    grad = torch.randn(expected.shape)
    found, logsumexp, *state, _, _ = aten._efficient_attention_forward(
        *on_card, *[None] * 5, 0, 2, True, window_size=3
    )
    # PyTorch 2.8's autograd does not pass the window size to the backward operator.
    saved = (*on_card, None, found, None, None, 5, 9, logsumexp, 0, *state, 2, False)
    grads = aten._efficient_attention_backward(grad.cuda(), *saved, window_size=3)[:3]
    torch.testing.assert_close(
        (found, grads), (expected, torch.autograd.grad(expected, inputs, grad)), check_device=False
    )
    logsumexp = aten._efficient_attention_forward(*on_card, *[None] * 5, 0, 0, True, scale=1.0)[1]
    assert logsumexp.shape == (1, 2, 32)
    scores = torch.einsum("bqhf,bkhf->bhqk", query, key)
    torch.testing.assert_close(logsumexp[..., :5].cpu(), scores.logsumexp(-1))


def test_attention_on_a_paged_cache():
    varlen = pytest.importorskip("torch.nn.attention.varlen")
    torch.manual_seed(0)
    query, pools = torch.randn(3, 2, 8).half(), torch.randn(2, 4, 256, 2, 8).half()
    table, used = torch.tensor([[3, 0], [1, -1]]).int(), [300, 17]
    paging = {"seqused_k": torch.tensor(used).int().cuda(), "block_table": table.cuda()}
    found = varlen.varlen_attn(query.cuda(), *pools.cuda(), starts([1, 2]), None, 2, 300, **paging)
    expected = [
        formula(rows, *pools[:, pages].flatten(1, 2)[:, :count])
        for rows, pages, count in zip(query.split([1, 2]), table, used, strict=True)
    ]
    torch.testing.assert_close(found.cpu().double(), torch.cat(expected), rtol=5e-3, atol=5e-3)


@pytest.mark.filterwarnings("ignore:.*nested tensors")
@pytest.mark.parametrize("dtype", [torch.float, torch.half], ids=str)
@pytest.mark.parametrize("layout", [torch.strided, torch.jagged], ids=str)
def test_attention_on_nested_tensors(layout, dtype):
    torch.manual_seed(0)
    sequences = [torch.randn(length, 2, 8).to(dtype) for length in (3, 7, 5)]
    nested = torch.nested.nested_tensor(sequences, layout=layout, device="cuda").transpose(1, 2)
    with sdpa_kernel(BACKENDS[:2]):
        found = functional.scaled_dot_product_attention(nested, nested, nested).transpose(1, 2)
    for ours, x in zip(found.unbind(), sequences, strict=True):
        torch.testing.assert_close(ours.cpu().double(), formula(x, x, x), rtol=5e-3, atol=5e-3)


@pytest.mark.parametrize("length", [16, 512])
def test_attention_drops_the_same_weights_in_both_passes(length):
    torch.manual_seed(0)
    inputs = torch.randn(2, 2, 3, length, 16, device="cuda", requires_grad=True)
    identity = torch.eye(length, device="cuda").expand(2, 3, length, length)
    dropped = functional.scaled_dot_product_attention(*inputs, identity, dropout_p=0.25)
    kept = dropped.cpu() != 0
    assert kept.float().mean().item() == pytest.approx(0.75, abs=0.05)
    assert not kept[0, 0].equal(kept[0, 2]) and not kept[0].equal(kept[1])
    query, key = inputs.cpu()
    expected = (query @ key.mT / 4).softmax(-1) * kept / 0.75
    torch.testing.assert_close(dropped.cpu(), expected)
    gradients = [torch.autograd.grad(each.square().sum(), inputs) for each in (dropped, expected)]
    torch.testing.assert_close(*gradients)


def test_the_matrix_of_weights_takes_none_of_the_cards_memory():
    x = torch.ones(1, 1, 1024, 8, device="cuda:6")
    torch.cuda.reset_peak_memory_stats(6)
    before = torch.cuda.memory_allocated(6)
    functional.scaled_dot_product_attention(x, x, x, dropout_p=0.5)
    assert torch.cuda.max_memory_allocated(6) - before < 2 * x.nbytes
