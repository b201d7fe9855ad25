"""How a program gets compiled code: the switch, the cache, and a compiler that fails or lingers.

Each test has an installation of its own, whose compiler is a shell script.
"""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from engine.installation import (
    LINGERS,
    Adder,
    heat_until_the_compiler_runs,
    open_driver,
    print_addends,
    wait_for_the_end_of,
)
from instructions.conftest import JIT_LEVELS

pytestmark = pytest.mark.skipif(not JIT_LEVELS, reason="the compiler needs AVX2")


def use_two_block_shapes():
    adder = Adder(open_driver(), 1)
    assert [adder.run(block=block) for block in (64, 48, 64, 48)] == [{1}] * 4


def run_until_the_addend_changes():
    adder = Adder(open_driver(), 1)
    assert adder.run() == {1}
    while (addends := adder.run(grid=2000)) != {2}:
        assert addends in ({1}, {1, 2})


def fork_while_compiling():
    adder = heat_until_the_compiler_runs()
    if (child := os.fork()) == 0:
        sys.exit(3)
    assert os.wait() == (child, 3 << 8)
    with pytest.raises(ChildProcessError):
        os.wait()
    os.kill(int(Path("pid").read_text()), 0)
    assert adder.run() == {1}


def unload_while_compiling():
    adder = heat_until_the_compiler_runs()
    adder.driver.call("cuModuleUnload", adder.module)


def compile_on_both_sides_of_a_fork():
    ctypes.CDLL("lib/libcuda.so.1")
    children = []
    while len(children) < 3 and (child := os.fork()):
        children.append(child)
    assert Adder(open_driver(), 1).run() == {1}
    if child:
        assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]


def run_what_triton_compiles():
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    @triton.jit
    def scale(values, factor: tl.constexpr):
        at = values + tl.program_id(0) * 256 + tl.arange(0, 256)
        tl.store(at, tl.load(at) * factor)

    driver = open_driver()
    for factor in (3, 5):  # Triton's LLVM works both before ours and after it.
        signature = {"values": "*i32", "factor": "constexpr"}
        source = triton.compiler.ASTSource(scale, signature, {"factor": factor})
        ptx = triton.compile(source, GPUTarget("cuda", 80, 32)).asm["ptx"]
        values = np.arange(1024, dtype=np.int32)
        scratch = [np.uint64(0)] * (ptx.count(".param .u64") - 1)
        driver.launch(driver.load(ptx), "scale", [values, *scratch], 4, 128)
        assert values.tolist() == [factor * i for i in range(1024)]
    assert "libLLVM" not in Path("/proc/self/maps").read_text()


def test_results_come_from_compiled_code_exactly_when_the_engine_says_so(installation):
    installation.set_compiler(f"{installation.real} | tee adds_two")
    assert installation.run(print_addends, 2) == ("{2}", "")
    installation.set_compiler("cat adds_two")
    assert installation.run(run_until_the_addend_changes, engine="auto") == ("", "")
    assert installation.run(print_addends, 1, engine="jit") == ("{2}", "")
    assert installation.run(print_addends, 1, engine="interpreter") == ("{1}", "")


def test_a_short_kernel_starts_no_compiler(installation):
    assert installation.run(print_addends, 1, engine="auto") == ("{1}", "")
    assert installation.compilations() == 0


def test_each_kernel_shape_and_compiler_is_compiled_once(installation):
    for _ in range(2):
        assert installation.run(print_addends, 1, 2) == ("{1} {2}", "")
        assert installation.compilations() == 2
    installation.run(use_two_block_shapes)
    assert installation.compilations() == 3
    installation.set_compiler(f"exec {installation.real}")
    installation.run(print_addends, 1)
    assert installation.compilations() == 4


def test_a_damaged_entry_is_rebuilt(installation):
    installation.run(print_addends, 1)
    (path,) = installation.cache.iterdir()
    path.write_bytes(path.read_bytes()[:-100] + bytes(range(100)))
    for _ in range(2):
        assert installation.run(print_addends, 1) == ("{1}", "")
        assert installation.compilations() == 2


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"SOFTWARP_CACHE_DIR": "/dev/null/cache"}, "cannot use /dev/null/cache: Not a directory"),
        ({"SOFTWARP_CACHE_SIZE": "big"}, "SOFTWARP_CACHE_SIZE: invalid value 'big'"),
    ],
)
def test_kernels_compile_without_a_cache(installation, variables, cause):
    output, errors = installation.run(print_addends, 1, 2, **variables)
    assert (output, installation.compilations()) == ("{1} {2}", 2)
    (line,) = errors.splitlines()
    assert line.startswith(f"softwarp: compiled kernels are not kept: {cause}")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "compiler: No such file or directory"),
        ("printf half; kill -SEGV $$", "compiler was ended by signal 11"),
        ("echo out of registers >&2; exit 1", ": out of registers"),
        ("true", "compiler wrote no code"),
        ("echo '#' >> $0; printf code", "compiler has changed since the program started"),
    ],
)
def test_the_interpreter_goes_on_when_the_compiler_fails(installation, script, cause):
    installation.set_compiler(script)
    if script is None:
        installation.compiler.unlink()
    output, errors = installation.run(print_addends, 1, 2)
    assert output == "{1} {2}"
    (line,) = errors.splitlines()
    assert line.startswith("softwarp: kernel 'add' stays in the interpreter")
    assert line.endswith(cause)
    assert not installation.cache.exists()


@pytest.mark.parametrize(
    "program", [heat_until_the_compiler_runs, fork_while_compiling, unload_while_compiling]
)
def test_a_compiler_that_lingers_neither_holds_up_a_program_nor_outlives_it(installation, program):
    installation.set_compiler(LINGERS)
    assert installation.run(program, engine="auto", PYTHONWARNINGS="ignore") == ("", "")
    wait_for_the_end_of(installation.folder / "pid")


@pytest.mark.parametrize("program", [heat_until_the_compiler_runs, unload_while_compiling])
def test_a_compilation_under_way_at_exit_reaches_the_cache(installation, program):
    # The wait at exit is short, so the code is made beforehand, and the host's speed has no say.
    installation.set_compiler(f"{installation.real} | tee code")
    installation.run(print_addends, 1)
    installation.set_compiler("touch pid; sleep 0.3; cat code")
    assert installation.run(program, engine="auto") == ("", "")
    assert installation.run(print_addends, 1) == ("{1}", "")
    assert installation.compilations() == 2


def test_forked_processes_fill_one_cache_together(installation):
    assert installation.run(compile_on_both_sides_of_a_fork, PYTHONWARNINGS="ignore") == ("", "")
    assert len(list(installation.cache.iterdir())) == 1


def test_tritons_llvm_shares_the_process(installation):
    assert installation.run(run_what_triton_compiles, PYTHONWARNINGS="ignore") == ("", "")
    assert installation.compilations() == 2
