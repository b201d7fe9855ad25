"""A divergent loop along each thread's own row: gathers, their bounds checks and their faults."""

from functools import reduce

import numpy as np
import pytest
from instructions.harness.driver import CudaError
from instructions.harness.gpu import words
from numpy.testing import assert_array_equal

ROWS, COLUMNS = 500, 128

# Odd rows start with one element on its own, as an unrolled loop's remainder does.
ROW_SUMS = """
    ld.global.u32 %r1, [my_starts]; ld.global.u32 %r2, [my_starts+4]; mov.u32 %r3, 7;
    setp.ge.u32 %p1, %r1, %r2; @%p1 bra done;
    sub.u32 %r4, %r2, %r1; and.b32 %r4, %r4, 1; setp.eq.u32 %p1, %r4, 0; @%p1 bra pairs;
    mad.wide.u32 %rd1, %r1, 4, offsets; ld.global.u32 %r4, [%rd1];
    cvt.u64.u32 %rd2, %r4; add.u64 %rd2, x, %rd2; ld.global.u32 %r5, [%rd2];
    mad.lo.u32 %r3, %r3, 3, %r5; add.u32 %r1, %r1, 1;
    setp.ge.u32 %p1, %r1, %r2; @%p1 bra done;
    pairs:
    mad.wide.u32 %rd1, %r1, 4, offsets; ld.global.u32 %r4, [%rd1]; ld.global.u32 %r6, [%rd1+4];
    cvt.u64.u32 %rd2, %r4; add.u64 %rd2, x, %rd2; ld.global.u32 %r5, [%rd2];
    cvt.u64.u32 %rd3, %r6; add.u64 %rd3, x, %rd3; ld.global.u32 %r7, [%rd3];
    mad.lo.u32 %r3, %r3, 3, %r5; mad.lo.u32 %r3, %r3, 3, %r7;
    add.u32 %r1, %r1, 2; setp.lt.u32 %p1, %r1, %r2; @%p1 bra pairs;
    done: st.global.u32 [my_out], %r3;"""


def matrix():
    rng = np.random.default_rng(0)
    starts = np.cumulative_sum(rng.integers(0, 12, ROWS), include_initial=True).astype(np.uint32)
    offsets = rng.integers(COLUMNS, size=starts[-1], dtype=np.uint32) * 4
    return {
        "starts": starts,
        "offsets": offsets,
        "x": rng.integers(99, size=COLUMNS, dtype=np.uint32),
    }


def test_each_row_gets_its_own_elements_in_order(gpu):
    arrays = matrix()
    expected = []
    for row in np.split(arrays["x"][arrays["offsets"] // 4], arrays["starts"][1:-1]):
        total = 7
        for value in row.tolist():
            total = total * 3 + value
        expected.append(total)
    assert_array_equal(gpu.run(ROW_SUMS, grid=5, block=100, out=words(ROWS), **arrays), expected)


@pytest.mark.parametrize(("offset", "code"), [(2**31, 700), (6, 716)])
def test_the_fault_is_that_of_the_earliest_iteration(gpu, capfd, offset, code):
    arrays = matrix()
    starts = arrays["starts"]
    # In one warp of the one block, a lower lane goes wrong later in its row than a higher one.
    lower, higher = [row for row in range(320, 352) if starts[row + 1] - starts[row] in (6, 8, 10)][
        :2
    ]
    arrays["offsets"][[starts[lower] + 4, starts[higher]]] = offset
    with pytest.raises(CudaError) as caught:
        gpu.run(ROW_SUMS, block=ROWS, out=words(ROWS), **arrays)
    assert caught.value.code == code
    assert f"thread ({higher},0,0)" in capfd.readouterr().err


def walk(shift=0, displacement=0):
    """A pointer steps along the row. Each element indexes x, as seen from `shift` bytes into it."""
    return f"""
    ld.global.u32 %r1, [my_starts]; ld.global.u32 %r2, [my_counts]; mov.u32 %r3, 7;
    add.s64 %rd4, x, {shift}; mad.wide.s32 %rd1, %r1, 1, columns;
    setp.eq.u32 %p1, %r2, 0; @%p1 bra done;
    again:
    ld.global.u32 %r4, [%rd1]; mul.wide.s32 %rd2, %r4, 4; add.s64 %rd3, %rd4, %rd2;
    ld.global.u32 %r5, [%rd3+{displacement}]; mad.lo.u32 %r3, %r3, 3, %r5;
    add.s64 %rd1, %rd1, 4; add.s32 %r2, %r2, -1; setp.ne.u32 %p1, %r2, 0; @%p1 bra again;
    done: st.global.u32 [my_out], %r3;"""


def walked_matrix(origin=0):
    arrays = matrix()
    return {
        "starts": arrays["starts"].astype(np.int32) * 4,
        "counts": np.diff(arrays["starts"]),
        "columns": arrays["offsets"].astype(np.int32) // 4 - origin,
        "x": arrays["x"],
    }


@pytest.mark.parametrize(("shift", "displacement"), [(0, 0), (256, 0), (0, -4), (-6, 2), (4, 8)])
def test_an_index_may_count_from_anywhere(gpu, shift, displacement):
    origin = (shift + displacement) // 4
    arrays = walked_matrix(origin)
    rows = np.split(arrays["x"][arrays["columns"] + origin], arrays["starts"][1:-1] // 4)
    expected = [reduce(lambda total, value: total * 3 + value, row.tolist(), 7) for row in rows]
    got = gpu.run(walk(shift, displacement), grid=5, block=100, out=words(ROWS), **arrays)
    assert_array_equal(got, expected)


@pytest.mark.parametrize(
    ("array", "value", "code"),
    [
        ("starts", 6, 716),
        ("starts", -(2**31), 700),
        ("counts", 2**32 - 1, 700),
        ("columns", -(2**29), 700),
        ("columns", 2**29, 700),
    ],
)
def test_a_walk_that_goes_astray_faults(gpu, array, value, code):
    arrays = walked_matrix()
    row = 400 + np.flatnonzero(arrays["counts"][400:])[0]
    arrays[array][arrays["starts"][row] // 4 if array == "columns" else row] = value
    with pytest.raises(CudaError) as caught:
        gpu.run(walk(), block=ROWS, out=words(ROWS), **arrays)
    assert caught.value.code == code
