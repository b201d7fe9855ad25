"""A 64 MB all-reduce through NCCL, against PyTorch's gloo backend on CPU tensors."""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing
from host import peak_memory_growth
from results import Row, Table

BYTES = 64_000_000
ROUNDS = 21


def seconds(action: Callable[[], object], group: dist.ProcessGroup) -> float:
    """The time that the slowest rank takes."""
    dist.barrier(group)
    began = time.perf_counter()
    action()
    torch.cuda.synchronize()
    taken = torch.tensor(time.perf_counter() - began)
    dist.all_reduce(taken, dist.ReduceOp.MAX, group)
    return taken.item()


def work(rank: int, size: int, folder: str) -> None:
    torch.cuda.set_device(rank)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
    cpus, cards = dist.group.WORLD, dist.new_group(backend="nccl")
    assert isinstance(cpus, dist.ProcessGroup)
    rows: list[Row] = []
    for dtype in (torch.float32, torch.bfloat16):
        on_cpu = torch.ones(BYTES // dtype.itemsize, dtype=dtype)
        on_card = on_cpu.cuda()
        ours = partial(dist.all_reduce, on_card, group=cards)
        theirs = partial(dist.all_reduce, on_cpu, group=cpus)
        extra = peak_memory_growth(partial(seconds, ours, cpus))
        seconds(theirs, cpus)
        pairs = [(seconds(ours, cpus), seconds(theirs, cpus)) for _ in range(ROUNDS)]
        assert torch.equal(on_card.cpu(), on_cpu)

        row: Row = {
            "Ranks": f"{size}, {str(dtype).removeprefix('torch.')}",
            "ms": statistics.median(a for a, _ in pairs) * 1e3,
            "x gloo": statistics.median(a / b for a, b in pairs),
        }
        if not rows:  # Only the first all-reduce loads the library and connects.
            row["Extra buffers"] = extra / BYTES
        rows.append(row)
    if rank == 0:
        Path(folder, "rows.json").write_text(json.dumps(rows))
    dist.destroy_process_group()


def main() -> None:
    os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    rows = []
    for size in (2, 4):
        with tempfile.TemporaryDirectory() as folder:
            vars(torch.multiprocessing)["spawn"](work, (size, folder), size)
            rows += json.loads(Path(folder, "rows.json").read_text())
    Table(rows).print_json()


if __name__ == "__main__":
    main()
