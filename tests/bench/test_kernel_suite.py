"""The kernel benchmark's figures follow from the times, and OpenCL gets the same kernels."""

import pytest

SECONDS = {
    "a": {"Softwarp": 1, "native": 1, "Intel": 200},
    "b": {"Softwarp": 9, "native": 1, "Intel": 4.5},
    "c": {"Softwarp": 6, "native": 2},
}


def test_the_table_ends_with_geometric_means_of_the_ratios_that_exist(bench):
    a, b, c, means = bench("kernel_suite").rows(SECONDS)
    assert (a["x Intel"], b["x native"], b["ms"]) == (0.005, 9, 9000)
    assert "x Intel" not in c
    assert (means["x native"], means["x Intel"]) == pytest.approx((3, 0.1))


def test_the_summary_has_the_worst_kernels_and_the_spreads_of_whole_families(bench, monkeypatch):
    suite = bench("kernel_suite")
    families = {"sum": dict.fromkeys("ab"), "scan": dict.fromkeys("cd")}
    monkeypatch.setattr(suite, "FAMILIES", families)
    assert list(suite.summary(SECONDS)) == [
        "Against native: 3.00 x in geometric mean, and 9.00 x at worst (`b`).",
        "Against Intel: 0.10 x in geometric mean, and 2.00 x at worst (`b`).",
        "Slowest over fastest spelling of the sum: 9.00 on Softwarp, 44.4 on Intel.",
    ]


def test_cuda_becomes_opencl_as_it_is_usually_written(bench):
    cuda = """#include <cuda_fp16.h>
extern "C" __global__ void k(const float* in,
                             int n) {
  use(blockIdx.y * blockDim.y + threadIdx.y, blockIdx.x * blockDim.x + threadIdx.y, gridDim.z);
}"""
    assert bench("opencl").translate(cuda).splitlines() == [
        "kernel void k(global const float* in, int n) {",
        "  use(get_global_id(1), get_group_id(0) * get_local_size(0) + get_local_id(1), "
        "get_num_groups(2));",
        "}",
    ]
