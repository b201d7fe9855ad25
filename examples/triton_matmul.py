"""An autotuned Triton kernel on the tensor cores, compared with PyTorch on the CPU.

softwarp run --gpu h100 python triton_matmul.py
"""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"side": 64}), triton.Config({"side": 32})], key=["n"])
@triton.jit
def multiply(a: tl.tensor, b: tl.tensor, c: tl.tensor, n: int, side: tl.constexpr) -> None:
    """c = a b, for square matrices."""
    steps = tl.arange(0, side)
    rows = tl.program_id(0) * side + steps[:, None]
    columns = tl.program_id(1) * side + steps[None, :]
    total = tl.zeros((side, side), tl.float32)
    for start in range(0, n, side):
        across, down = start + steps[None, :], start + steps[:, None]
        left = tl.load(a + rows * n + across, (rows < n) & (across < n), other=0)
        right = tl.load(b + down * n + columns, (down < n) & (columns < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, (rows < n) & (columns < n))


def main() -> None:
    n = 144
    a, b = torch.randn(2, n, n, dtype=torch.float16)
    c = torch.empty(n, n, device="cuda")
    multiply[lambda chosen: (triton.cdiv(n, chosen["side"]),) * 2](a.cuda(), b.cuda(), c, n)
    torch.testing.assert_close(c.cpu(), a.float() @ b.float(), rtol=0, atol=1e-3)
    print(f"{torch.cuda.get_device_name()}: the product is right")


if __name__ == "__main__":
    main()
