"""Training and inference of small models."""

import pytest
import torch
from pytorch.bridged.against_cpu import assert_same_on_both, train
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


def perceptron():
    return nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 4))


def classification(device, *shape):
    x, labels = torch.randn(shape).to(device), torch.randint(4, shape[:1]).to(device)
    return lambda model: functional.cross_entropy(model(x), labels)


@pytest.mark.parametrize(
    "options", [{"foreach": True}, {"foreach": False}, {"fused": True}], ids=str
)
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


def test_a_sparse_embedding_trains():
    def program(device):
        model, tokens = (
            nn.Embedding(9, 4, sparse=True).to(device),
            torch.randint(9, (20,)).to(device),
        )
        optimizer = torch.optim.SparseAdam(model.parameters(), lr=0.1)
        for _ in range(3):
            model(tokens).square().sum().backward()
            optimizer.step()
        return model.weight

    assert_same_on_both(program)


def test_recomputing_activations_repeats_the_dropout():
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.3).cuda()
    x = torch.randn(5, 2, 16, device="cuda", requires_grad=True)
    gradients = []
    for forward in (layer, lambda x: checkpoint(layer, x, use_reentrant=False)):
        torch.manual_seed(0)
        gradients.append(torch.autograd.grad(forward(x)[..., 0].sum(), x))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("fused", [False, True])
def test_the_scaler_skips_a_step_that_overflows(fused):
    weight = torch.ones(4, device="cuda", requires_grad=True)
    optimizer, scaler = torch.optim.Adam([weight], lr=0.5, fused=fused), torch.amp.GradScaler()
    history = []
    for _ in range(2):
        optimizer.zero_grad()
        scaler.scale(weight.half().float().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        history.append((scaler.get_scale(), weight[0].item()))
    assert history == [(32768, 1), (32768, pytest.approx(0.5))]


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


@pytest.mark.parametrize("threads", [False, True], ids=["one thread", "a thread for each card"])
@pytest.mark.filterwarnings("ignore:Attempting to run cuBLAS")
def test_a_model_split_over_two_cards_trains(threads):
    def program(device):
        second = "cuda:1" if device == "cuda" else device
        model = nn.ModuleList([perceptron().to(device), nn.Linear(4, 1).to(second)])
        x = torch.randn(5, 8).to(device)
        return train(model, lambda model: model[1](model[0](x).to(second)).square().mean())

    with torch.autograd.set_multithreading_enabled(threads):
        assert_same_on_both(program)


# PyTorch warns when a matmul is the first CUDA work of a thread.
@pytest.mark.filterwarnings("ignore:Attempting to run cuBLAS")
def test_data_parallel_trains_like_one_device():
    def program(device):
        model = perceptron().to(device)
        loss = classification(device, 12, 8)
        spread = nn.DataParallel(model, [0, 1, 2]) if device == "cuda" else model
        return train(model, lambda _: loss(spread))

    assert_same_on_both(program)


def test_nccl_sums_over_the_cards_of_one_process():
    tensors = [torch.full((5,), card + 1.0, device=card) for card in range(3)]
    assert torch.cuda.nccl.is_available(tensors)
    torch.cuda.nccl.all_reduce(tensors)
    assert [each.tolist() for each in tensors] == [[6.0] * 5] * 3
