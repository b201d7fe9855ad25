"""Training and inference of small models."""

import pytest
import torch
from pytorch.bridged.both import assert_same_on_both, train
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel


def perceptron():
    return nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 4))


def classification(device, *shape):
    x, labels = torch.randn(shape).to(device), torch.randint(4, shape[:1]).to(device)
    return lambda model: functional.cross_entropy(model(x), labels)


@pytest.mark.parametrize("options", [{}, {"foreach": False}, {"fused": True}], ids=str)
@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.AdamW])
def test_a_perceptron_trains(optimizer, options):
    def program(device):
        model = perceptron().to(device)
        loss = classification(device, 32, 8)
        return train(model, loss, optimizer(model.parameters(), lr=0.01, **options))

    assert_same_on_both(program)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_convolutional_network_trains(layout):
    def program(device):
        torch.backends.cudnn.enabled = torch.backends.cudnn.benchmark = True
        model = nn.Sequential(
            *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2)),
            *(nn.Conv2d(8, 8, 3, groups=8), nn.GroupNorm(2, 8), nn.Upsample(scale_factor=2)),
            *(nn.ConvTranspose2d(8, 4, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        )
        return train(model.to(device, memory_format=layout), classification(device, 6, 3, 12, 12))

    assert_same_on_both(program)


def test_a_transformer_trains_and_infers():
    def program(device):
        layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0, batch_first=True)
        parts = [nn.Embedding(20, 32), nn.TransformerEncoder(layer, 2), nn.RMSNorm(32)]
        model = embed, encoder, norm = nn.ModuleList(parts).to(device)
        tokens = torch.randint(20, (3, 9)).to(device)
        causal = nn.Transformer.generate_square_subsequent_mask(8, device)

        def loss(_):
            logits = norm(encoder(embed(tokens[:, :-1]), causal, is_causal=True)) @ embed.weight.T
            return functional.cross_entropy(logits.mT, tokens[:, 1:])

        trained = train(model, loss)
        with torch.inference_mode():
            return trained, encoder.eval()(embed(tokens))

    assert_same_on_both(program)


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_an_encoder_infers_on_padded_sequences():
    def program(device):
        layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
        encoder = nn.TransformerEncoder(layer, 2).to(device).eval()
        padding = (torch.arange(7) >= torch.tensor([[7], [3], [5]])).to(device)
        with torch.no_grad():
            return encoder(torch.randn(3, 7, 32).to(device), src_key_padding_mask=padding)

    assert_same_on_both(program)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_a_recurrent_network_trains_on_packed_sequences(kind):
    def program(device):
        x = nn.utils.rnn.pack_padded_sequence(torch.randn(5, 3, 4).to(device), [5, 4, 2])
        model = kind(4, 6, num_layers=2, bidirectional=True).to(device)
        return train(model, lambda model: model(x)[0].data.square().sum())

    assert_same_on_both(program)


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


def test_attention_with_a_learned_bias():
    def program(device):
        query, key, value, bias = (
            torch.randn(shape).to(device).requires_grad_()
            for shape in [(2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 16), (4, 5, 7)]
        )
        output = functional.scaled_dot_product_attention(query, key, value, bias)
        return output, torch.autograd.grad(output.square().sum(), (query, key, value, bias))

    assert_same_on_both(program)


def test_attention_drops_the_same_weights_in_both_passes():
    torch.manual_seed(0)
    inputs = torch.randn(2, 1, 2, 16, 16, device="cuda", requires_grad=True)
    identity = torch.eye(16, device="cuda").expand(1, 2, 16, 16)
    dropped = functional.scaled_dot_product_attention(*inputs, identity, dropout_p=0.25)
    kept = dropped.cpu() != 0
    assert kept.float().mean().item() == pytest.approx(0.75, abs=0.07)
    query, key = inputs.cpu()
    expected = (query @ key.mT / 4).softmax(-1) * kept / 0.75
    torch.testing.assert_close(dropped.cpu(), expected)
    gradients = [torch.autograd.grad(each.square().sum(), inputs) for each in (dropped, expected)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16], ids=str)
def test_mixed_precision_follows_full_precision(dtype):
    def program(device):
        front = [nn.Conv1d(2, 2, 3), nn.BatchNorm1d(2), nn.Flatten(), nn.LayerNorm(8)]
        model = nn.Sequential(*front, perceptron()).to(device)
        loss_of, on_card = classification(device, 32, 2, 6), device == "cuda"
        optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
        scaler = torch.amp.GradScaler(init_scale=256, enabled=on_card)
        for _ in range(5):
            optimizer.zero_grad()
            with torch.autocast("cuda", dtype, enabled=on_card):
                loss = loss_of(model)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        return loss, list(model.parameters())

    assert_same_on_both(program, tolerance=1e-2)


def test_a_model_split_over_two_cards_trains():
    def program(device):
        second = "cuda:1" if device == "cuda" else device
        model = nn.ModuleList([perceptron().to(device), nn.Linear(4, 1).to(second)])
        x = torch.randn(5, 8).to(device)
        return train(model, lambda model: model[1](model[0](x).to(second)).square().mean())

    assert_same_on_both(program)


# PyTorch warns when a product is the first CUDA work of a thread.
@pytest.mark.filterwarnings("ignore:Attempting to run cuBLAS")
def test_data_parallel_trains_like_one_device():
    def program(device):
        model = perceptron().to(device)
        loss = classification(device, 12, 8)
        spread = nn.DataParallel(model, [0, 1, 2]) if device == "cuda" else model
        return train(model, lambda _: loss(spread))

    assert_same_on_both(program)


def test_nccl_is_refused_by_name():
    store = torch.distributed.HashStore()
    with pytest.raises(NotImplementedError, match="softwarp: NCCL is not supported"):
        torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    with pytest.raises(NotImplementedError, match="softwarp: NCCL is not supported"):
        torch.cuda.nccl.all_reduce([torch.ones(2, device=card) for card in (0, 1)])
