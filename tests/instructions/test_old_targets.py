"""PTX from before version 2.3, which drivers still compile."""

import numpy as np
import pytest
from instructions.harness.driver import CudaError
from numpy.testing import assert_array_equal

NOT_SUPPORTED = 801
SUBNORMAL = 1e-40


def run(gpu, target, body, values):
    """Each thread has its value in %f1, and stores %f2 over it."""
    ptx = f"""
        .version {"2.0" if target == "sm_20" else "1.4"}
        .target {target}
        .entry old(.param .u64 values) {{
          .reg .u16 %h; .reg .u64 %rd<3>; .reg .f32 %f<3>; .reg .f64 %d; .reg .pred %p;
          ld.param.u64 %rd1, [values]; mov.u16 %h, %tid.x; cvt.u64.u16 %rd2, %h;
          mul.lo.u64 %rd2, %rd2, 4; add.u64 %rd1, %rd1, %rd2; ld.global.f32 %f1, [%rd1+0];
          {body};
          st.global.f32 [%rd1+0], %f2; exit;
        }}"""
    values = np.float32(values)
    gpu.driver.launch(gpu.driver.load(ptx), "old", [values], block=len(values))
    return values


@pytest.mark.parametrize(
    ("body", "flushed", "kept"),
    [
        ("add.f32 %f2, %f1, %f1", [0, 6], [2 * np.float32(SUBNORMAL), 6]),
        ("neg.f32 %f2, %f1", [0, -3], [-SUBNORMAL, -3]),
        ("cvt.rpi.f32.f32 %f2, %f1", [0, 3], [1, 3]),
        ("setp.gt.f32 %p, %f1, 0f00000000; selp.f32 %f2, 1.0, 0.0, %p", [0, 1], [1, 1]),
        ("mov.f32 %f2, %f1", [SUBNORMAL, 3], [SUBNORMAL, 3]),
    ],
)
def test_f32_arithmetic_flushes_subnormals_before_sm_20(any_gpu, body, flushed, kept):
    assert_array_equal(run(any_gpu, "sm_10", body, [SUBNORMAL, 3]), np.float32(flushed))
    assert_array_equal(run(any_gpu, "sm_20", body, [SUBNORMAL, 3]), np.float32(kept))


@pytest.mark.usefixtures("softwarp_only")
def test_f64_needs_sm_13(any_gpu, capfd):
    body = "cvt.f64.f32 %d, %f1; add.f64 %d, %d, %d; cvt.rn.f32.f64 %f2, %d"
    assert_array_equal(run(any_gpu, "sm_13", body, [1.5]), [3])
    with pytest.raises(CudaError) as caught:
        run(any_gpu, "sm_10, map_f64_to_f32", body, [1.5])
    assert caught.value.code == NOT_SUPPORTED
    assert "before sm_13" in capfd.readouterr().err


@pytest.mark.usefixtures("softwarp_only")
def test_32_bit_addresses_are_refused_by_name(any_gpu, capfd):
    with pytest.raises(CudaError) as caught:
        any_gpu.driver.load(".version 7.0\n.target sm_70\n.address_size 32\n")
    assert caught.value.code == NOT_SUPPORTED
    assert "32-bit addresses" in capfd.readouterr().err
