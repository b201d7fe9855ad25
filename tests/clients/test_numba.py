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
