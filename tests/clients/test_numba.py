"""What Numba needs beyond ordinary kernels."""

import numpy as np
from inside import command


def pass_rows_between_blocks():
    from numba import cuda

    @cuda.jit
    def reverse_rows(rows):
        column, grid = cuda.grid(1), cuda.cg.this_grid()
        for row in range(1, rows.shape[0]):
            rows[row, column] = rows[row - 1, rows.shape[1] - 1 - column] + 1
            grid.sync()

    expected = np.tile(np.arange(240, dtype=np.int32), (9, 1))
    rows = cuda.to_device(expected)
    for row in range(1, 9):
        expected[row] = expected[row - 1, ::-1] + 1
    reverse_rows[5, 48](rows)
    np.testing.assert_array_equal(rows.copy_to_host(), expected)


def test_a_grid_synchronises_through_the_device_runtime(run):
    run(*command(pass_rows_between_blocks))


def call_a_function_directly_and_through_another():
    from numba import cuda

    @cuda.jit(device=True, opt=False)
    def inner(x):
        return x + 1

    @cuda.jit(device=True, opt=False)
    def outer(x):
        return 10 * inner(x)

    @cuda.jit(debug=True, opt=False)
    def kernel(out, x):
        out[0] = outer(x) + inner(x)

    out = cuda.device_array(1, np.int64)
    kernel[1, 1](out, 2)
    assert out[0] == 33


def test_a_debug_build_may_link_one_unit_twice(run):
    run(*command(call_a_function_directly_and_through_another))
