"""The PyTorch benchmark notices wrong training, and is timed against the fastest CPU run."""

import math
from pathlib import Path

import pytest
import torch
from torch import nn


def checked_step(bench, dropout_seed=1, plant=None):
    """`plant` may put a fault into the model or the optimizer."""
    torch.manual_seed(0)
    # Before batch norm, the convolution's bias has a gradient that is zero but for rounding.
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten(), nn.Linear(144, 10)
    model = nn.Sequential(*layers)
    images = torch.randn(4, 3, 8, 8)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    if plant:
        plant(model, optimizer)
    workload = bench("workloads").training(model, lambda: model(images).square().mean(), optimizer)
    torch.manual_seed(dropout_seed)
    return workload.check()


def require_agreement(bench, actual, expected):
    loosest = max(model.tolerance for model in bench("models").MODELS.values())
    return bench("agreement").require_agreement("model", actual, expected, loosest)


def test_dropout_masks_and_rounding_noise_do_not_count(bench):
    def noise(model, optimizer):
        model[0].bias.register_hook(lambda gradient: gradient + 1e-8)

    assert require_agreement(bench, checked_step(bench, 2, noise), checked_step(bench)) < 1e-3


@pytest.mark.parametrize(
    "fault",
    [torch.zeros_like, torch.neg, lambda g: g * 1.2, lambda g: g.flip(0), lambda g: g * math.nan],
    ids=["zero", "negated", "scaled", "permuted", "nan"],
)
@pytest.mark.parametrize("name", ["0.weight", "1.bias", "4.weight"])
def test_one_wrong_gradient_ends_the_run(bench, name, fault):
    def plant(model, optimizer):
        model.get_parameter(name).register_hook(fault)

    with pytest.raises(SystemExit, match=f"the gradient of {name} differs"):
        require_agreement(bench, checked_step(bench, plant=plant), checked_step(bench))


def test_an_optimizer_that_does_nothing_ends_the_run(bench):
    def plant(model, optimizer):
        optimizer.step = lambda: None

    with pytest.raises(SystemExit, match="the update of the weights differs"):
        require_agreement(bench, checked_step(bench, plant=plant), checked_step(bench))


def test_zero_gradients_on_both_devices_do_not_count_as_agreeing(bench):
    zeros = {"gradient": {"weight": [0.0, 0.0]}}
    with pytest.raises(SystemExit, match="every gradient is zero"):
        require_agreement(bench, zeros, zeros)


def test_the_same_tokens_in_another_order_end_the_run(bench):
    with pytest.raises(SystemExit, match=r"gives \[2, 1\]"):
        bench("models").require_same_result("generation", [2, 1], [1, 2])


def test_both_modes_get_three_rounds_and_the_faster_cpu_baseline(bench, monkeypatch):
    models = bench("models")
    # The first step warms up, so its time must not count.
    seconds = {
        ("wheel", "cpu"): [1, 5, 4, 5],
        ("wheel", "cuda"): [1, 3, 3, 2],
        ("conda", "cpu"): [1, 10, 10, 10],
        ("conda", "cuda"): [1, 8, 7, 6],
    }

    class Scripted(models.Worker):
        def __init__(self, command):
            self.times, self.best_seconds = seconds[command[-4], command[-1]], math.inf

        def request(self, command):
            return {"gradient": {"w": [1.0]}} if command == "check" else (self.times.pop(0), 1.0)

        def finish(self):
            return 1

    monkeypatch.setattr(models, "Worker", Scripted)
    row = models.model_row(Path(), "gpt2_training", {"bridge": "wheel", "kernels": "conda"})
    assert (row["CPU, s"], row["Bridge, time"], row["Kernels, time"]) == (4, 0.5, 1.5)
