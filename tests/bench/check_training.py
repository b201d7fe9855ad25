"""The PyTorch benchmark notices wrong training. test_models.py runs this in its own process."""

import math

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
