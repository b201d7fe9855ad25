"""The compiler prints a kernel's IR, and what the analyses find in it."""

import re
import subprocess

import numpy as np
import pytest
from instructions.conftest import JIT_LEVELS
from instructions.harness.gpu import words

pytestmark = pytest.mark.skipif(not JIT_LEVELS, reason="the compiler needs AVX2")

# Threads 0 to 4 skip the addition, and meet the others again at the store.
KERNEL = """
.entry k(.param .u64 out) {
  .reg .pred p; .reg .b32 x, v; .reg .b64 a;
  ld.param.u64 a, [out];
  mov.u32 x, %tid.x;
  mad.wide.u32 a, x, 8, a;
  mov.u32 v, 7;
  setp.lt.u32 p, x, 5;
  @p bra JOIN;
  add.rz.ftz.f32 v, v, 0f40000000;
JOIN:
  st.volatile.global.u32 [a+4], v;
  ret;
}
"""

# out[min(y * pitch + x + blockIdx.y, blockIdx.x)], with a pitch that is known only at the launch.
PITCHED = """
.entry k(.param .u64 out, .param .u32 pitch_param) {
  .reg .b32 x, y, pitch, last, i; .reg .b64 a;
  ld.param.u64 a, [out]; ld.param.u32 pitch, [pitch_param];
  mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 last, %ctaid.x;
  mad.lo.u32 i, y, pitch, x;
  mov.u32 y, %ctaid.y; add.u32 i, i, y;
  min.u32 i, i, last;
  mad.wide.u32 a, i, 4, a;
  st.global.u32 [a], i;
  ret;
}
"""


@pytest.fixture
def listing(any_gpu, use_tier, build_dir, tmp_path, monkeypatch):
    """listing(option, ...) is what the compiler prints, without the registers' numbers. A kernel
    in the cache makes no request, so each test has its own kernel or block size."""
    use_tier(f"jit-{JIT_LEVELS[0]}")
    request = tmp_path / "request"
    monkeypatch.setenv("SOFTWARP_JIT_REQUEST", str(request))

    def print_stage(option, text=KERNEL, block=64, *scalars):
        any_gpu.driver.launch(any_gpu.load(text), "k", [words(128), *scalars], 1, block)
        command = [build_dir / "lib/softwarp/compiler", option]
        output = subprocess.check_output(command, input=request.read_bytes()).decode()
        return [" ".join(re.sub(r"(%[a-z]+)\d+", r"\1", x).split()) for x in output.splitlines()]

    return print_stage


def test_the_ir_shows_blocks_operands_and_modifiers(listing):
    lines = listing("--ir", block=32)
    assert lines[0] == "b0 (entry):"
    assert "%rd = Load.param.b64 [0]" in lines
    assert "%r = Special ThreadX" in lines
    assert "Branch %p, b2, b1" in lines
    assert "%r = FloatAdd.rz.ftz %r, 0x40000000" in lines
    assert lines[-3:] == ["b2:", "Store.ordered.global.b32 [%rd+4], %r", "Exit"]


def test_the_analysis_shows_shapes_and_divergence(listing):
    lines = listing("--analysis")
    assert lines[0] == "b0 (entry): ; starts region 0; converged"
    assert "%r = Special ThreadX ; thread" in lines
    assert "%rd = Add %rd, %rd ; block-uniform + 8*thread" in lines
    assert "Branch %p, b2, b1 ; diverges" in lines
    assert "b1: ; lanes may wait at b2; 59 threads at most" in lines
    assert "%r = FloatAdd.rz.ftz %r, 0x40000000 ; block-uniform, masked write" in lines
    assert "b2: ; converged" in lines


def test_the_analysis_shows_a_specialised_pitch_and_a_guessed_clamp(listing):
    lines = listing("--analysis", PITCHED, (16, 2), np.uint32(20))
    offsets = " ".join(str(20 * y + x) for y in range(2) for x in range(16))
    assert "%r = Load.param.b32 [0+8] ; 20" in lines
    assert f"%r = Mad %r, %r, %r ; {{{offsets}}}" in lines
    assert f"%r = MinU %r, %r ; block-uniform in [0, 65534] + {{{offsets}}}, guessed" in lines
