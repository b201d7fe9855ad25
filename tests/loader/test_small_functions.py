"""The jump that redirects a function never overwrites the code after it."""

import ctypes as c
import subprocess
from pathlib import Path

import pytest
from inside import command

SOURCE = Path(__file__).with_name("small_functions.c")
REDIRECTED = "8 42\n"  # The default number of cards, and what the next function returns.


@pytest.fixture
def build(tmp_path):
    def compile_it(size, *flags, padding=0, largest=256):
        macros = [f"-DSIZE={size}", f"-DPADDING={padding}", f"-DLARGEST={largest}"]
        subprocess.run(["cc", *macros, *flags, SOURCE, "-ldl", "-o", tmp_path / "out"], check=True)
        return tmp_path / "out"

    return compile_it


@pytest.mark.parametrize("size", [5, 6, 7, 12, 13, 16, 31, 32, 142, 200])
def test_a_function_is_patched_within_its_own_bytes(run, build, size):
    assert run(build(size)).stdout == REDIRECTED


def test_a_function_that_fits_a_whole_jump_needs_no_large_neighbour(run, build):
    assert run(build(13, largest=32)).stdout == REDIRECTED


def test_a_tiny_function_may_use_padding_that_the_symbols_show(run, build):
    assert run(build(1, padding=4)).stdout == REDIRECTED


@pytest.mark.parametrize(("size", "padding", "largest"), [(4, 0, 256), (1, 3, 256), (12, 0, 32)])
def test_a_function_without_room_is_refused_by_name(run, build, size, padding, largest):
    program = build(size, padding=padding, largest=largest)
    result = run(program, check=False)
    assert (result.returncode, result.stdout) == (127, "")
    assert f"cudaGetDeviceCount in {program}: its {size + padding} bytes" in result.stderr


def call_main_and_the_export(path):
    library, count = c.CDLL(path), c.c_int()
    library.main()
    library.cudaGetDeviceCount(c.byref(count))
    assert count.value == 8


@pytest.mark.parametrize("size", [1, 4, 5])
def test_a_stripped_librarys_tiny_export_is_redirected_by_its_symbol(run, build, size):
    library = build(size, "-shared", "-fPIC", "-s", "-Wl,-soname,libcudart.so.13")
    assert run(*command(call_main_and_the_export, library)).stdout == REDIRECTED
