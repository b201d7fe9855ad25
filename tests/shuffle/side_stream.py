"""Prints whether work on a side stream has reached its reader, without and with wait_stream."""

import torch

side = torch.cuda.Stream()
pinned = torch.ones(64, 64).pin_memory()
ones = pinned.cuda()
producers = {
    "copy": lambda out: out.copy_(pinned, non_blocking=True),
    "matmul": lambda out: torch.mm(ones, ones, out=out),
}
for name, produce in producers.items():
    for waits in (False, True):
        result = torch.zeros(64, 64, device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            produce(result)
        if waits:
            torch.cuda.current_stream().wait_stream(side)
        print(name, (result * 2).max().item())
        torch.cuda.synchronize()
