"""The compiler prints a kernel's IR, and what the analyses find in it."""

import re
import subprocess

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

# y * pitch + x, with a pitch that is known only at run time.
PITCHED = """
.entry k(.param .u64 out) {
  .reg .b32 x, y, pitch, i; .reg .b64 a;
  ld.param.u64 a, [out];
  mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 pitch, %ctaid.x;
  mad.lo.u32 i, y, pitch, x;
  st.global.u32 [a], i;
  ret;
}
"""


@pytest.fixture
def listing(any_gpu, use_tier, build_dir, tmp_path, monkeypatch):
    """listing(option, text, block) is what the compiler prints, without the registers' numbers."""
    use_tier(f"jit-{JIT_LEVELS[0]}")
    request = tmp_path / "request"
    monkeypatch.setenv("SOFTWARP_JIT_REQUEST", str(request))

    def print_stage(option, text=KERNEL, block=64):
        any_gpu.driver.launch(any_gpu.load(text), "k", [words(128)], 1, block)
        command = [build_dir / "lib/softwarp/compiler", option]
        output = subprocess.check_output(command, input=request.read_bytes()).decode()
        return [" ".join(re.sub(r"(%[a-z]+)\d+", r"\1", x).split()) for x in output.splitlines()]

    return print_stage


def test_the_ir_shows_blocks_operands_and_modifiers(listing):
    lines = listing("--ir")
    assert lines[0] == "b0 (entry):"
    assert "%rd = Load.param.b64 [0]" in lines
    assert "%r = Special ThreadX" in lines
    assert "Branch %p, b2, b1" in lines
    assert "%r = FloatAdd.rz.ftz %r, 0x40000000" in lines
    assert lines[-3:] == ["b2:", "Store.ordered.global.b32 [%rd+4], %r", "Exit"]


def test_the_analysis_shows_shapes_and_divergence(listing):
    lines = listing("--analysis")
    # The two warps' first threads are 0 and 32.
    assert "%r = Special ThreadX ; 32n + lane in [0, 63]" in lines
    assert "%rd = MulWideU %r, 8 ; base + 8*zext(32n + lane in [0, 63])" in lines
    assert "Branch %p, b2, b1 ; diverges" in lines
    assert "b1: ; lanes may wait at b2" in lines
    assert "%r = FloatAdd.rz.ftz %r, 0x40000000 ; varying, masked write" in lines
    assert "b2: ; converged" in lines


def test_a_narrow_block_gives_each_row_its_own_base(listing):
    lines = listing("--analysis", PITCHED, (16, 4))
    assert "%r = Special BlockX ; uniform" in lines
    assert "%r = Mad %r, %r, %r ; n[row] + (lane%16)" in lines
