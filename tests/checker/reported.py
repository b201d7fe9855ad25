"""Bugs from public reports, each written anew in a few lines, with the report's fix as `cured`.

A comment "<- NAME: KIND" marks the lines that the finding may name. Each case returns its result
and the right one. `python reported.py bugs` or `cured` runs them all.
"""

import sys

import torch
import triton
import triton.language as tl


def no_wait_stream(cured):
    """https://github.com/pytorch/pytorch/pull/192141

    A side stream reads an input that the default stream is still filling.
    """
    side = torch.cuda.Stream()
    x = torch.full((64,), 3.0, device="cuda")  # <- no_wait_stream: stream-race
    if cured:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = x + 1  # <- no_wait_stream: stream-race
    torch.cuda.synchronize()
    return y, torch.full((64,), 4.0)


def no_record_stream(cured):
    """https://github.com/meta-pytorch/torchrec/pull/4231

    A tensor is released while a side stream copies it to the host, and its block is reused.
    """
    side, stash = torch.cuda.Stream(), torch.zeros(64).pin_memory()
    x = torch.full((64,), 3.0, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        stash.copy_(x, non_blocking=True)  # <- no_record_stream: stream-race
    if cured:
        x.record_stream(side)
    x.untyped_storage().resize_(0)
    torch.full((64,), 9.0, device="cuda")  # <- no_record_stream: stream-race
    torch.cuda.synchronize()
    return stash, torch.full((64,), 3.0)


def early_read(cured):
    """https://github.com/pytorch/pytorch/issues/140296

    The host computes with the result of a non-blocking copy from the device.
    """
    x = torch.arange(64, device="cuda")
    on_host = x.to("cpu", non_blocking=True)  # <- early_read: host-race
    if cured:
        torch.cuda.synchronize()
    return on_host * 2, torch.arange(0, 128, 2)  # <- early_read: host-race


def early_reuse(cured):
    """https://github.com/pytorch/pytorch/issues/127612

    The host changes a pinned tensor that a non-blocking copy to the device has yet to read.
    """
    staging, x = torch.ones(64).pin_memory(), torch.zeros(64, device="cuda")
    x.copy_(staging, non_blocking=True)  # <- early_reuse: host-race
    if cured:
        torch.cuda.synchronize()
    staging[-1] = -1  # <- early_reuse: host-race
    return x, torch.ones(64)


def unset_bias(cured):
    """https://github.com/pytorch/torchtitan/pull/2450

    A model's own initialisation sets a layer's weight, and leaves its bias as allocated.
    """
    gate = torch.nn.Linear(8, 4, device="meta").to_empty(device="cuda")
    torch.nn.init.ones_(gate.weight)
    if cured:
        torch.nn.init.zeros_(gate.bias)
    scores = gate(torch.ones(2, 8, device="cuda")).detach().cpu()  # <- unset_bias: uninitialized
    return scores, torch.full((2, 4), 8.0)


@triton.jit
def fill_tiles(out, size, cured: tl.constexpr):
    index = tl.program_id(0) * 64 + tl.arange(0, 64)
    if cured:
        tl.store(out + index, 1.0, index < size)
    else:
        tl.store(out + index, 1.0)  # <- no_store_mask: out-of-bounds


def no_store_mask(cured):
    """https://github.com/Dao-AILab/flash-attention/pull/2822

    The last tile of a Triton kernel is stored whole, past the end of the output.
    """
    out = torch.empty(100, device="cuda")
    fill_tiles[(2,)](out, 100, cured)
    return out, torch.ones(100)


@triton.jit
def write_then_pick(scratch, target, out, cured: tl.constexpr):
    index = tl.arange(0, 128)
    tl.store(scratch + index, index + 1)  # <- no_debug_barrier: race
    if cured:
        tl.debug_barrier()
    tl.store(out, tl.load(scratch + target))  # <- no_debug_barrier: race


def no_debug_barrier(cured):
    """https://github.com/triton-lang/triton/issues/1097

    A Triton kernel stores a row, and reads back an element that another thread has stored.
    """
    scratch, out = torch.zeros(128, device="cuda"), torch.zeros(1, device="cuda")
    write_then_pick[(1,)](scratch, 99, out, cured)
    return out, torch.tensor([100.0])


@triton.jit
def copy_through_table(table, out):
    index = tl.arange(0, 64)
    source = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(out + index, tl.load(source + index))  # <- dangling_pointer: use-after-free


def dangling_pointer(cured):
    """https://github.com/pyg-team/pyg-lib/pull/290

    A grouped kernel gets the address of a contiguous copy, which is released before the launch.
    """
    x = torch.arange(64.0, device="cuda").view(8, 8).T
    table, out = torch.zeros(1, dtype=torch.int64, device="cuda"), torch.zeros(8, 8, device="cuda")
    copy = x.contiguous()
    table.fill_(copy.data_ptr())
    if not cured:
        del copy
    copy_through_table[(1,)](table, out)
    return out, torch.arange(64.0).view(8, 8).T


CASES = [
    *(no_wait_stream, no_record_stream, early_read, early_reuse, unset_bias),
    *(no_store_mask, no_debug_barrier, dangling_pointer),
]

if __name__ == "__main__":
    cured = {"bugs": False, "cured": True}[sys.argv[1]]
    for case in CASES:
        result, expected = case(cured)
        torch.cuda.synchronize()
        assert not cured or result.cpu().equal(expected), case.__name__
        print(case.__name__)
