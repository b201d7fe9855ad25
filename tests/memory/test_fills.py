"""Every form of memset, on random boxes, against NumPy's slicing."""

import itertools

import numpy as np
import pytest
from memory.harness import library as codes
from memory.harness.boxes import DEVICE_KINDS, Side, random_extent
from memory.harness.gpu import noise
from numpy.testing import assert_array_equal


def check_fills(gpu, library, name, dimensions, unit, arguments):
    random = np.random.default_rng(dimensions)
    stream, element = gpu.stream(), np.dtype(f"<u{unit}")
    kinds = (*DEVICE_KINDS, "pinned", "registered")
    for kind, asynchronous, turn in itertools.product(kinds, (False, True), range(4)):
        side = Side.random(
            gpu, random, kind, random_extent(random, dimensions, unit), dimensions, unit
        )
        value = int(random.integers(1 << 8 * unit)) if turn else 0
        if asynchronous:
            getattr(library, f"{name}Async")(*arguments(side, value), stream)
            gpu.cudaStreamSynchronize(stream)
        else:
            getattr(library, name)(*arguments(side, value))
        side.box[:] = np.full(side.extent[0] // unit, value, element).view(np.uint8)
        side.check()


@pytest.mark.parametrize("unit", [1, 2, 4])
def test_driver_forms(driver, unit):
    def line(side, value):
        return side.first, value, side.extent[0] // unit

    def rectangle(side, value):
        return side.first, side.pitch, value, side.extent[0] // unit, side.extent[1]

    check_fills(driver, driver.cu, f"cuMemsetD{8 * unit}", 1, unit, line)
    check_fills(driver, driver.cu, f"cuMemsetD2D{8 * unit}", 2, unit, rectangle)


def test_runtime_forms_store_the_low_byte(runtime):
    forms = {
        "cudaMemset": lambda s, value: (s.first, value - 256, s.extent[0]),
        "cudaMemset2D": lambda s, value: (s.first, s.pitch, value + 512, *s.extent[:2]),
        "cudaMemset3D": lambda s, value: ((s.first, s.pitch, s.pitch, s.rows), value, s.extent),
    }
    for dimensions, (name, arguments) in enumerate(forms.items(), 1):
        check_fills(runtime, runtime, name, dimensions, 1, arguments)


def test_a_long_pattern_reaches_its_last_element(driver):
    count = 100_003
    pointer = driver.put(np.zeros(count + 1, np.uint32))
    driver.cu.cuMemsetD32(pointer, 0x01020304, count)
    assert_array_equal(driver.read(pointer, 4 * count + 4).view("<u4"), [0x01020304] * count + [0])


def test_a_wrong_memset_writes_nothing(driver):
    cu, pointer, host = driver.cu, driver.put(noise(1000)), noise(1000)
    for function, *arguments in (
        (cu.cuMemsetD8, pointer + 1, 0, 1000),
        (cu.cuMemsetD8, host, 0, 8),
        (cu.cuMemsetD8, 0, 0, 8),
        (cu.cuMemsetD16, pointer + 1, 0, 8),
        (cu.cuMemsetD32, pointer + 2, 0, 8),
        (cu.cuMemsetD32, pointer, 0, (1 << 62) + 1),
        (cu.cuMemsetD2D8, pointer, 9, 0, 10, 2),
        (cu.cuMemsetD2D8, pointer, 100, 0, 1, 11),
        (cu.cuMemsetD2D32, pointer, 18, 0, 2, 2),
        (driver.runtime.cudaMemset3D, (pointer, 10, 10, 4), 0, (10, 5, 2)),
        (driver.runtime.cudaMemset3D, (pointer, 10, 10, 10), 0, (10, 10, 11)),
    ):
        with driver.fails(codes.INVALID_VALUE):
            function(*arguments)
    cu.cuMemsetD8(0, 0, 0)
    assert_array_equal(driver.read(pointer, 1000), noise(1000))
    assert_array_equal(host, noise(1000))
