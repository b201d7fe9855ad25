"""Special registers."""

from itertools import product

import numpy as np
from instructions.harness.gpu import words

MULTIPROCESSOR_COUNT = 16  # CUdevice_attribute


def read(gpu, names, threads, **shape):
    moves = (f"mov.u32 %r1, {n}; st.global.u32 [my_out+{4 * i}], %r1;" for i, n in enumerate(names))
    return gpu.run("".join(moves), out=words(threads, len(names)), **shape).tolist()


def positions(extent):
    return [position[::-1] for position in product(*map(range, extent[::-1]))]


def test_positions_in_three_dimensions(gpu):
    grid, block = (3, 2, 4), (5, 3, 7)
    names = [f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]
    expected = [
        [*tid, *block, *ctaid, *grid, thread % 32]
        for ctaid in positions(grid)
        for thread, tid in enumerate(positions(block))
    ]
    assert read(gpu, [*names, "%laneid"], len(expected), grid=grid, block=block) == expected


def test_lane_masks(gpu):
    names = [f"%lanemask_{relation}" for relation in ("eq", "lt", "le", "gt", "ge")]
    for thread, row in enumerate(read(gpu, [*names, "WARP_SZ"], 40, block=40)):
        own = 1 << thread % 32
        assert row == [own, own - 1, 2 * own - 1, 2**32 - 2 * own, 2**32 - own, 32]


def test_warp_and_multiprocessor_numbers_stay_in_range(gpu):
    rows = read(gpu, ["%warpid", "%nwarpid", "%smid", "%nsmid"], 300 * 96, grid=300, block=96)
    warp, warps, multiprocessor, multiprocessors = np.array(rows).T
    assert (warp < warps).all()
    assert len(set(warp[:96])) == 3
    assert (multiprocessor < multiprocessors).all()
    assert (multiprocessors >= gpu.driver.attribute(MULTIPROCESSOR_COUNT)).all()


def test_shared_memory_sizes(gpu):
    body = """
        .shared .u32 fixed[64]; st.volatile.shared.u32 [fixed], 1;
        mov.u32 %r1, %dynamic_smem_size; mov.u32 %r2, %total_smem_size;
        st.global.v2.u32 [out], {%r1, %r2};"""
    dynamic, total = gpu.run(body, block=1, shared=1000, out=words(2))
    assert dynamic == 1000
    assert 1256 <= total <= 4096  # A multiple of the card's allocation unit.


def test_clocks_advance(gpu):
    body = """
        mov.u64 %rd1, %clock64; mov.u64 %rd2, %globaltimer; mov.u32 %r1, %clock;
      wait:
        mov.u64 %rd4, %globaltimer; sub.u64 %rd4, %rd4, %rd2;
        setp.lt.u64 %p1, %rd4, 100000; @%p1 bra wait;
        mov.u64 %rd3, %clock64; sub.u64 %rd3, %rd3, %rd1;
        mov.u32 %r2, %clock; sub.u32 %r2, %r2, %r1; cvt.u64.u32 %rd5, %r2;
        st.global.v2.u64 [out], {%rd3, %rd5};"""
    assert (gpu.run(body, block=1, out=np.zeros(2, np.int64)) > 0).all()
