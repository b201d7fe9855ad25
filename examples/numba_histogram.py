"""A Numba kernel with shared memory and atomics, compared with NumPy.

softwarp run python numba_histogram.py
"""

import numpy as np
from numba import cuda
from numpy.typing import NDArray

BINS = 64


@cuda.jit
def count(values: NDArray[np.int32], bins: NDArray[np.int32]) -> None:
    own = cuda.shared.array(BINS, np.int32)
    own[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(own, values[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(bins, cuda.threadIdx.x, own[cuda.threadIdx.x])


def main() -> None:
    values = np.random.default_rng(0).integers(BINS, size=100_000, dtype=np.int32)
    bins = cuda.to_device(np.zeros(BINS, np.int32))
    count[512, BINS](cuda.to_device(values), bins)
    np.testing.assert_array_equal(bins.copy_to_host(), np.bincount(values))
    print(f"All {BINS} bins are right")


if __name__ == "__main__":
    main()
