"""CuPy's arrays, reductions, matmuls, FFTs, random numbers and a kernel, beside NumPy.

softwarp run python cupy_arrays.py
"""

import cupy as cp
import numpy as np

CUBE = """
extern "C" __global__ void cube(double* x, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] *= x[i] * x[i];
}
"""


def main() -> None:
    x = cp.random.standard_normal((30, 40))
    on_host = x.get()
    cubes = x.copy()
    cp.RawKernel(CUBE, "cube")((10,), (128,), (cubes, np.int32(x.size)))
    for name, found, expected in [
        ("arithmetic", cp.tanh(x) + 1, np.tanh(on_host) + 1),
        ("sum", x.sum(axis=0), on_host.sum(axis=0)),
        ("sort", cp.sort(x.ravel()), np.sort(on_host.ravel())),
        ("matmul", x @ x.T, on_host @ on_host.T),
        ("fft", cp.fft.rfft2(x), np.fft.rfft2(on_host)),
        ("kernel", cubes, on_host**3),
    ]:
        np.testing.assert_allclose(found.get(), expected, atol=1e-10)
        print(f"{name} is right")


if __name__ == "__main__":
    main()
