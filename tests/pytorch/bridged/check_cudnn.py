"""The layers that PyTorch gives to cuDNN, forwards and backwards, against the CPU's."""

import copy

import pytest
import torch
from pytorch.bridged.against_cpu import assert_same_on_both
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn
from torch.utils._pytree import tree_leaves


def with_gradients(outputs, inputs):
    outputs = [each for each in tree_leaves(outputs) if each is not None and each.requires_grad]
    weights = [torch.randn(each.shape, dtype=torch.float64).to(each) for each in outputs]
    return outputs, torch.autograd.grad(outputs, inputs, weights)


def run_layer(layer, shape, device, dtype=torch.float32, layout=torch.contiguous_format):
    x = torch.randn(shape).to(device, dtype, memory_format=layout).requires_grad_()
    layer = copy.deepcopy(layer).to(device, dtype)
    y = layer(x)
    return y, with_gradients(y, [x, *layer.parameters()]), list(layer.buffers())


CONVOLUTIONS = {
    "1d": (nn.Conv1d(6, 4, 3, 2, 1, groups=2), (3, 6, 20)),
    "2d": (nn.Conv2d(5, 18, (3, 2), (2, 1), (2, 0), (1, 3)), (2, 5, 9, 11)),
    "3d": (nn.Conv3d(4, 6, 2, padding=1, groups=2), (2, 4, 3, 5, 4)),
    "transposed": (nn.ConvTranspose2d(6, 4, 3, 2, 1, 1, groups=2), (2, 6, 5, 4)),
    "one pixel": (nn.Conv2d(7, 1, 1), (1, 7, 1, 1)),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolutions(name, dtype):
    layer, shape = CONVOLUTIONS[name]
    last = {4: torch.channels_last, 5: torch.channels_last_3d}.get(len(shape))
    for layout, benchmark in (
        (torch.contiguous_format, False),
        (last or torch.contiguous_format, True),
    ):
        options = {"benchmark": benchmark, "deterministic": benchmark, "allow_tf32": False}
        with torch.backends.cudnn.flags(enabled=True, **options):
            assert_same_on_both(
                lambda device, at=layout: run_layer(layer, shape, device, dtype, at)
            )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_convolutions_in_16_bits(dtype):
    layer, shape = CONVOLUTIONS["2d"]
    assert_same_on_both(lambda device: run_layer(layer, shape, device, dtype), tolerance=0.05)


def test_a_convolution_fused_with_a_sum_and_relu():
    def program(device):
        shapes = (2, 4, 6, 6), (8, 4, 3, 3), (2, 8, 6, 6), (8,)
        x, w, z, bias = (torch.randn(shape).to(device) for shape in shapes)
        if device == "cpu":
            y = functional.conv2d(x, w, bias, padding=1)
            return y.relu(), (y + 0.5 * z).relu()
        rest = bias, (1, 1), (1, 1), (1, 1), 1
        return torch.cudnn_convolution_relu(x, w, *rest), torch.cudnn_convolution_add_relu(
            x, w, z, 0.5, *rest
        )

    assert_same_on_both(program)


@pytest.mark.parametrize(
    ("layer", "shape", "layout"),
    [
        (nn.BatchNorm1d(5), (6, 5, 3), torch.contiguous_format),
        (nn.BatchNorm2d(5), (3, 5, 4, 6), torch.contiguous_format),
        (nn.BatchNorm2d(8), (3, 8, 4, 6), torch.channels_last),
        (nn.BatchNorm2d(8).eval(), (3, 8, 4, 6), torch.channels_last),
        (nn.BatchNorm3d(2, track_running_stats=False), (2, 2, 3, 4, 2), torch.channels_last_3d),
    ],
)
def test_batch_norm(layer, shape, layout):
    def program(device):
        results = run_layer(layer, shape, device, layout=layout)
        assert results[0].grad_fn.name().startswith("Cudnn") == (device == "cuda")
        return results

    assert_same_on_both(program)


RECURRENT = {
    "lstm": lambda: nn.LSTM(5, 7, 2, bidirectional=True, batch_first=True),
    "projected": lambda: nn.LSTM(5, 7, 2, proj_size=3),
    "gru": lambda: nn.GRU(5, 6, 2, bidirectional=True, bias=False),
    "relu": lambda: nn.RNN(5, 4, 3, nonlinearity="relu"),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", RECURRENT)
def test_recurrent_layers(name, packed):
    def program(device):
        layer, x = RECURRENT[name]().to(device), torch.randn(4, 4, 5).to(device).requires_grad_()
        given = rnn.pack_padded_sequence(x, [2, 4, 1, 4], enforce_sorted=False) if packed else x
        y, state = layer(given, layer(given)[1])
        y = y.data if packed else y
        if packed or not layer.batch_first:
            assert y.grad_fn.name().startswith("Cudnn") == (device == "cuda")
        return with_gradients((y, state), [x, *layer.parameters()])

    assert_same_on_both(program)


def test_dropout_between_recurrent_layers_follows_the_seed():
    layer, x = nn.LSTM(4, 16, 2, dropout=0.5).cuda(), torch.ones(3, 2, 4, device="cuda")
    runs = []
    for _ in range(2):
        torch.manual_seed(1)
        runs += [layer(x)[0], layer(x)[0]]
    assert runs[0].equal(runs[2]) and runs[1].equal(runs[3]) and not runs[0].equal(runs[1])


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_the_ctc_loss(place):
    def program(device):
        logits = torch.randn(30, 3, 8).to(device).requires_grad_()
        where = {"dtype": torch.int32, "device": place if device == "cuda" else "cpu"}
        labels = torch.randint(1, 8, (19,)).to(**where)
        lengths = [torch.tensor(each, **where) for each in ([30] * 3, [12, 1, 6])]
        lengths = lengths if place == "cuda" else [each.tolist() for each in lengths]
        loss = functional.ctc_loss(logits.log_softmax(2), labels, *lengths, reduction="none")
        assert loss.grad_fn.name().startswith("Cudnn") == (device == "cuda")
        return with_gradients(loss, [logits])

    assert_same_on_both(program)


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("name", ["convolution", "recurrent"])
def test_allow_tf32_decides_whether_factors_keep_13_more_bits(monkeypatch, name, allowed):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", allowed)
    if name == "convolution":
        layer, shape = nn.Conv2d(8, 8, 3, bias=False), (2, 8, 3, 3)
    else:
        layer, shape = nn.RNN(72, 8, nonlinearity="relu", bias=False), (1, 2, 72)
    for weights in layer.parameters():
        nn.init.ones_(weights)
    y = tree_leaves(layer.cuda()(torch.full(shape, 1 + 2**-13, device="cuda")))[0]
    assert y.unique().tolist() == [72 if allowed else 72 * (1 + 2**-13)]
