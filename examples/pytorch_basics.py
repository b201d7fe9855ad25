"""An ordinary PyTorch program: six things done on a CUDA device, each compared with the CPU.

It prints a line for each, with a tab after the name, and exits with 1 if any differs.
"""

import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn


def creation(device: str) -> list[Tensor]:
    return [
        torch.zeros(3, 4, device=device),
        torch.ones(5, dtype=torch.int64, device=device),
        torch.full((2, 2), 2.5, dtype=torch.float16, device=device),
        torch.arange(2, 50, 3, device=device),
        torch.linspace(-1, 1, 9, device=device),
        torch.eye(4, device=device),
        torch.tensor([[1.5, 2], [3, 4]], device=device),
    ]


def elementwise(device: str) -> list[Tensor]:
    x, y = torch.randn(300, 200).to(device), torch.randn(200).to(device)
    return [x + y, x * y - 2, x / (y.abs() + 1), x.exp(), x.T.tanh(), x.relu(), x > y]


def matmul(device: str) -> list[Tensor]:
    products = []
    for m, k, n in [(2, 3, 4), (1024, 2048, 1536)]:
        a, b = torch.randn(m, k) / k**0.5, torch.randn(k, n)
        products.append(a.to(device) @ b.to(device))
    return products


def linear(device: str) -> list[Tensor]:
    return [nn.Linear(256, 128).to(device)(torch.randn(64, 256).to(device))]


def model(device: str) -> list[Tensor]:
    network = nn.Sequential(
        *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(8 * 7 * 7, 64), nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 10), nn.Softmax(1)),
    )
    return [network.to(device)(torch.randn(16, 3, 16, 16).to(device))]


def transfers(device: str) -> list[Tensor]:
    x = torch.randn(500, 400)
    there = x.to(device)
    return [there, x.T[::2].to(device), x.to(device, torch.float64), there.cpu().to(device)[:, 3]]


CHECKS: dict[str, Callable[[str], list[Tensor]]] = {
    "tensor creation": creation,
    "element-wise": elementwise,
    "matmul": matmul,
    "nn.Linear": linear,
    "model forward": model,
    "transfers": transfers,
}


def largest_error(check: Callable[[str], list[Tensor]]) -> float:
    """Raises AssertionError unless the results are on the device and agree with the CPU's."""
    torch.manual_seed(0)
    expected = check("cpu")
    torch.manual_seed(0)
    errors = []
    for result, reference in zip(check("cuda"), expected, strict=True):
        assert result.is_cuda, f"a result is on {result.device}"
        torch.testing.assert_close(result.cpu(), reference, rtol=1e-4, atol=1e-5)
        errors.append(float((result.cpu().double() - reference.double()).abs().max()))
    return max(errors)


def main() -> int:
    if not torch.cuda.is_available():
        print("device\tnone")
        return 1
    print(f"device\t{torch.cuda.get_device_name()}")
    # cuDNN's default is TF32, which keeps too few bits for this comparison.
    torch.backends.cudnn.allow_tf32 = False
    torch.set_grad_enabled(False)
    failed = False
    for name, check in CHECKS.items():
        try:
            print(f"{name}\tok, largest error {largest_error(check):.1e}", flush=True)
        except (AssertionError, RuntimeError) as error:
            print(f"{name}\tFAILED", flush=True)
            print(f"{name}: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
