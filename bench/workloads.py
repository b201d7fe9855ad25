"""The PyTorch models that models.py times. Usage: workloads.py NAME DEVICE

It answers each line of input with a line of JSON. For "step" it runs one step, and prints the
seconds with the loss or the tokens. For "check" it runs one step that is the same on every device,
and prints samples of the tensors that the step computed.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from agreement import Samples
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

SAMPLES_PER_TENSOR = 1024


@dataclass(frozen=True)
class Workload:
    step: Callable[[], Tensor]
    check: Callable[[], Samples]


def sample(tensor: Tensor) -> Tensor:
    """The same elements on every device. Whole copies would distort the peak memory."""
    elements = tensor.detach().flatten()
    if len(elements) > SAMPLES_PER_TENSOR:
        generator = torch.Generator().manual_seed(0)
        indices = torch.randint(len(elements), (SAMPLES_PER_TENSOR,), generator=generator)
        elements = elements[indices.to(tensor.device)]
    return elements.cpu().double()


def training(
    model: nn.Module, loss_of: Callable[[], Tensor], optimizer: torch.optim.Optimizer
) -> Workload:
    def step() -> Tensor:
        optimizer.zero_grad()
        loss = loss_of()
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.detach()

    def check() -> Samples:
        # No dropout, whose masks differ by device, and no TF32, which the CPU lacks. Batch norm
        # uses the batch's statistics, as in the timed steps.
        model.eval()
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.train()
        parameters = dict(model.named_parameters())
        before = {name: sample(weight) for name, weight in parameters.items()}
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            step()
        model.train()
        gradients = {
            name: sample(torch.zeros_like(weight) if weight.grad is None else weight.grad).tolist()
            for name, weight in parameters.items()
        }
        # Updates count as one tensor, since some are only a few ulps of their weights.
        updates = torch.cat([sample(weight) - before[name] for name, weight in parameters.items()])
        return {"gradient": gradients, "update": {"the weights": updates.tolist()}}

    model.train()
    return Workload(step, check)


def classifier(model: nn.Module, device: str, batch: int, size: int) -> Workload:
    model.to(device)
    images = torch.randn(batch, 3, size, size).to(device)
    labels = torch.randint(10, (batch,)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    return training(model, lambda: cross_entropy(model(images), labels), optimizer)


def resnet50(device: str) -> Workload:
    return classifier(import_module("torchvision").models.resnet50(), device, 8, 224)


def small_convolutions(device: str) -> Workload:
    layers: list[nn.Module] = []
    for narrow, wide in ((3, 32), (32, 64), (64, 128)):
        for channels in (narrow, wide):
            layers += [nn.Conv2d(channels, wide, 3, padding=1), nn.BatchNorm2d(wide), nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    return classifier(nn.Sequential(*layers, nn.Flatten(), nn.Linear(2048, 10)), device, 64, 32)


def small_transformer(device: str) -> Workload:
    layer = nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
    parts = nn.Embedding(1000, 128), nn.TransformerEncoder(layer, 4), nn.Linear(128, 1000)
    model = nn.Sequential(*parts).to(device)
    tokens, labels = torch.randint(1000, (2, 16, 64)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    return training(
        model, lambda: cross_entropy(model(tokens).flatten(0, 1), labels.flatten()), optimizer
    )


def gpt2_training(device: str) -> Workload:
    transformers = import_module("transformers")
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).to(device)
    tokens = torch.randint(50257, (2, 256)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6)
    return training(model, lambda: model(tokens, labels=tokens).loss, optimizer)


def gpt2_generation(device: str) -> Workload:
    transformers = import_module("transformers")
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).to(device).eval()
    prompt = torch.randint(50257, (1, 16)).to(device)
    options = {"do_sample": False, "min_new_tokens": 32, "max_new_tokens": 32, "pad_token_id": 0}

    def generate(**outputs: bool) -> Any:
        return model.generate(prompt, attention_mask=torch.ones_like(prompt), **options, **outputs)

    def check() -> Samples:
        logits = generate(return_dict_in_generate=True, output_logits=True).logits
        return {"logit vector": {f"token {i}": sample(x).tolist() for i, x in enumerate(logits)}}

    return Workload(lambda: generate()[0], check)


def main() -> None:
    name, device = sys.argv[1:]
    torch.manual_seed(0)
    workload = globals()[name](device)
    for request in sys.stdin:
        if request == "check\n":
            print(json.dumps(workload.check()), flush=True)
        else:
            start = time.perf_counter()
            result = workload.step().tolist()  # This waits for the card.
            print(json.dumps([time.perf_counter() - start, result]), flush=True)


if __name__ == "__main__":
    main()
