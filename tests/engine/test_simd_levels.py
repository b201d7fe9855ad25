"""Code built for one instruction set must stay out of reach of CPUs that lack it."""

import platform
import subprocess

import pytest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has several levels")
@pytest.mark.parametrize("level", ["avx2", "avx512"])
def test_a_level_shares_no_inline_function_with_the_rest(build_dir, level):
    objects = list(build_dir.glob(f"src/engine/CMakeFiles/softwarp_simd_{level}.dir/**/*.o"))
    assert objects
    symbols = subprocess.check_output(["nm", "--defined-only", "-C", *objects], text=True)
    weak = [line for line in symbols.splitlines() if " W " in line and f"::{level}::" not in line]
    assert weak == []
