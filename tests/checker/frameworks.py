"""Pairs in PyTorch, CuPy, Triton and Numba. `python frameworks.py bugs` or `cured` runs them all.

A comment "<- NAME: KIND" marks a line that the finding must name.
"""

import sys
import threading
import time

import cupy
import torch
import torch.distributed as dist
import triton
import triton.language as tl
from numba import cuda


@triton.jit
def fill(out, size):
    index = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(out + index, 1.0, index < size)  # <- into_the_next_tensor: out-of-bounds


@triton.jit
def double(out, source):
    index = tl.arange(0, 128)
    values = tl.load(source + index)  # <- empty_in_a_kernel: uninitialized
    tl.store(out + index, 2 * values)


def into_the_next_tensor(cured):
    """The first tensor fills its block, so the overrun lands in a live neighbour."""
    first = torch.empty(128, device="cuda")  # <- into_the_next_tensor: out-of-bounds
    second = torch.zeros(128, device="cuda")
    fill[(2,)](first, 128 if cured else 129)  # <- into_the_next_tensor: out-of-bounds
    assert not cured or (first.sum().item(), second.sum().item()) == (128, 0)


def empty_in_a_kernel(cured):
    source = torch.empty(128, device="cuda")  # <- empty_in_a_kernel: uninitialized
    source[: 128 if cured else 127] = 1
    double[(1,)](torch.empty(128, device="cuda"), source)


def empty_in_a_sum(cured):
    out = torch.empty(200, device="cuda")  # <- empty_in_a_sum: uninitialized
    fill[(2 if cured else 1,)](out, 200)
    total = out.sum()  # <- empty_in_a_sum: uninitialized
    assert total.item() == 200 or not cured


def empty_through_a_copy(cured):
    """Copying unwritten elements is no error until they reach the host."""
    source = torch.empty(4, 6, device="cuda")
    source[:, :3] = 1
    copy = source.T.half()[: 3 if cured else 4].contiguous()
    assert copy.cpu().sum() == 12 or not cured  # <- empty_through_a_copy: uninitialized


def empty_in_a_gemm(cured):
    a = torch.ones(8, 8, device="cuda")
    c = torch.empty(8, 8, device="cuda")  # <- empty_in_a_gemm: uninitialized
    c.addmm_(a, a, beta=0 if cured else 1)  # <- empty_in_a_gemm: uninitialized


def gemm_on_a_side_stream(cured):
    side, a = torch.cuda.Stream(), torch.ones(8, 8, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        product = a @ a  # <- gemm_on_a_side_stream: stream-race
    if cured:
        torch.cuda.current_stream().wait_stream(side)
    assert product.sum().item() == 512 or not cured  # <- gemm_on_a_side_stream: stream-race


def collective_not_awaited(cured):
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    values, gathered = torch.ones(64, device="cuda"), torch.zeros(64, device="cuda")
    gather = dist.all_gather_into_tensor
    work = gather(gathered, values, async_op=True)  # <- collective_not_awaited: stream-race
    time.sleep(1.2)  # The process group's watchdog looks once a second.
    if cured:
        work.wait()
    gathered.mul_(2)  # <- collective_not_awaited: stream-race
    torch.cuda.synchronize()
    dist.destroy_process_group()


def replay_of_a_freed_input(cured):
    source, out = torch.ones(64, device="cuda"), torch.zeros(64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out.copy_(source * 2)
    if not cured:
        del source
    graph.replay()  # <- replay_of_a_freed_input: use-after-free
    torch.cuda.synchronize()


@cuda.jit
def count_up(out, size):
    i = cuda.grid(1)
    if i < size:
        out[i] = i  # <- past_a_cupy_array: out-of-bounds


def past_a_cupy_array(cured):
    arrays = []

    def allocate():
        arrays.append(cupy.zeros(100))  # <- past_a_cupy_array: out-of-bounds

    thread = threading.Thread(target=allocate)
    thread.start()
    thread.join()
    count_up[1, 128](arrays[0], 100 if cured else 101)  # <- past_a_cupy_array: out-of-bounds
    assert arrays[0].get().sum() == 4950


def empty_cupy_array(cured):
    cupy.ones(64).sum()  # The pool now has a block that has been written.
    array = (cupy.zeros if cured else cupy.empty)(64)  # <- empty_cupy_array: uninitialized
    assert (array + 1).get().sum() == 64 or not cured  # <- empty_cupy_array: uninitialized


CASES = [
    *(into_the_next_tensor, empty_in_a_kernel, empty_in_a_sum, empty_through_a_copy),
    *(empty_in_a_gemm, gemm_on_a_side_stream, collective_not_awaited, replay_of_a_freed_input),
    *(past_a_cupy_array, empty_cupy_array),
]

if __name__ == "__main__":
    for case in CASES:
        case({"bugs": False, "cured": True}[sys.argv[1]])
        torch.cuda.synchronize()
        print(case.__name__)
