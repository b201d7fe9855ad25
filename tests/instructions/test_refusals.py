"""Malformed PTX is refused with a position, and an unsupported instruction by its name."""

import re

import numpy as np
import pytest
from instructions.harness.driver import CudaError
from instructions.harness.gpu import entry, words
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.usefixtures("softwarp_only")

INVALID_PTX, UNSUPPORTED_VERSION, NOT_SUPPORTED = 218, 222, 801
LINE = 137

MALFORMED = {
    "missing operand": "add.u32 r, r;",
    "extra operand": "add.u32 r, r, r, r;",
    "missing comma": "add.u32 r, r r;",
    "missing type": "add r, r, r;",
    "undeclared register": "add.u32 r, r, nowhere;",
    "register past its range": "add.u32 r, r, many4;",
    "register of the wrong size": "add.u32 r, r, wide;",
    "literal as destination": "add.u32 1, r, r;",
    "guard that is not a predicate": "@r add.u32 r, r, r;",
    "undefined label": "bra nowhere;",
    "label defined twice": "twice: twice: ret;",
    "undeclared function": "call nowhere;",
    "unclosed bracket": "ld.global.u32 r, [wide;",
    "short vector": "ld.global.v4.u32 {r, r}, [wide];",
    "bad number": "mov.u32 r, 0x;",
    "short float": "mov.f32 r, 0f3F80;",
    "division by zero": "mov.u32 r, 1 / 0;",
    "stray character": "mov.u32 r, `;",
    "deep nesting": f"mov.u32 r, {'(' * 100000}1;",
}


def refusal(gpu, ptx):
    with pytest.raises(CudaError) as caught:
        gpu.driver.load(ptx)
    return caught.value.code


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_statement_is_refused_with_its_line(any_gpu, capfd, name):
    start = any_gpu.preamble + ".entry k() { .reg .b32 r, many<4>; .reg .b64 wide;"
    ptx = start + "\n" * (LINE - 1 - start.count("\n")) + MALFORMED[name] + "\nret;\n}\n"
    assert refusal(any_gpu, ptx) == INVALID_PTX
    assert re.search(rf"\b{LINE}\b", capfd.readouterr().err)


def test_text_cut_off_anywhere_in_a_kernel_is_refused_with_a_position(any_gpu, capfd):
    kernel = entry("k", '/* note */ .pragma "nounroll"; st.u32 [out], 1;', {"out": words(1)})
    for length in range(3, len(kernel) - 1, 7):
        assert refusal(any_gpu, any_gpu.preamble + kernel[:length]) == INVALID_PTX, kernel[:length]
        assert re.search(r"(:|line )\d+", capfd.readouterr().err)


def test_damaged_text_loads_or_is_refused_and_never_crashes(any_gpu):
    ptx = any_gpu.preamble + entry("k", "st.u32 [out], 1;", {"out": words(1)})
    rng = np.random.default_rng(0)
    codes = set()
    for _ in range(400):
        at = rng.integers(len(any_gpu.preamble), len(ptx))
        damaged = ptx[:at] + rng.choice(list('{}[]()<>;,.%@!|-"09x ')) + ptx[at + rng.integers(4) :]
        try:
            any_gpu.driver.load(damaged)
        except CudaError as error:
            codes.add(error.code)
    assert codes == {INVALID_PTX}


def test_a_version_from_the_future_is_refused(any_gpu):
    assert (
        refusal(any_gpu, ".version 99.0\n.target sm_80\n.address_size 64\n") == UNSUPPORTED_VERSION
    )


def test_an_unsupported_instruction_fails_only_its_own_launch(any_gpu, capfd):
    out = words(32)
    good = entry("good", "st.global.u32 [my_out], lane;", {"out": out})
    bad = entry(
        "bad",
        "multimem.ld_reduce.add.u32 %r1, [my_out]; st.global.u32 [my_out], %r1;",
        {"out": out},
    )
    module = any_gpu.load(bad + good, sm=90)

    with pytest.raises(CudaError) as caught:
        any_gpu.driver.launch(module, "bad", [out])
    assert (caught.value.function, caught.value.code) == ("cuLaunchKernel", NOT_SUPPORTED)
    message = capfd.readouterr().err
    assert "multimem" in message
    assert "bad" in message

    any_gpu.driver.launch(module, "good", [out])
    assert_array_equal(out, np.arange(32))
