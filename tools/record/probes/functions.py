"""Attributes, occupancy and launch limits of kernels. `.maxnreg` pins their registers, so that the
answers do not follow the release of ptxas."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_void_p

from .driver import CudaError, driver, entry
from .formats import pack
from .probe import Array, Probe, Values, array, scalar

# CUfunction_attribute, in order.
ATTRIBUTES = """MAX_THREADS_PER_BLOCK SHARED_SIZE_BYTES CONST_SIZE_BYTES LOCAL_SIZE_BYTES NUM_REGS
    PTX_VERSION BINARY_VERSION CACHE_MODE_CA MAX_DYNAMIC_SHARED_SIZE_BYTES
    PREFERRED_SHARED_MEMORY_CARVEOUT CLUSTER_SIZE_MUST_BE_SET REQUIRED_CLUSTER_WIDTH
    REQUIRED_CLUSTER_HEIGHT REQUIRED_CLUSTER_DEPTH NON_PORTABLE_CLUSTER_SIZE_ALLOWED
    CLUSTER_SCHEDULING_POLICY_PREFERENCE""".split()  # noqa: SIM905
SHARED_OPTIN = 97  # CUdevice_attribute
BLOCKS = (1, 32, 33, 64, 96, 128, 192, 256, 257, 384, 385, 512, 640, 768, 896, 1024, 1025)
DYNAMIC_SHARED = (0, 1, 1024, 7000, 16384, 49152, 49153, 65536, 100000, 200000)
LIVE_WORDS = 288  # More than a thread has registers.


def high_pressure_kernel(registers: int) -> str:
    """A kernel that wants more than `registers` registers.

    Volatile accesses keep their order, so all of the words are live at once.
    """
    words = range(LIVE_WORDS)
    body = f".reg .b32 w<{LIVE_WORDS}>;\n"
    body += "".join(f"ld.volatile.global.b32 w{i}, [my_d+{4 * i}];\n" for i in words)
    body += "".join(f"st.volatile.global.b32 [my_d+{4 * i}], w{i};\n" for i in reversed(words))
    return entry(body, {"d": 0}, f".maxnreg {registers}")


def with_array(space: str, size: int) -> str:
    body = f""".{space} .align 4 .b8 cells[{size}]; .reg .b32 r, s;
        ld.global.u32 r, [my_d]; mov.u32 s, cells; add.u32 r, r, s;
        st.{space}.u32 [s], thread; bar.sync 0; ld.{space}.u32 r, [r]; st.global.u32 [my_d+4], r;"""
    return entry(body, {"d": 0})


def occupancy(kernel: c_void_p, block: int, shared: int) -> int:
    """Blocks on a multiprocessor, or the negated error."""
    blocks = c_int()
    function = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
    code = driver().status(function, byref(blocks), kernel, block, c_size_t(shared))
    return -code or blocks.value


def launch_status(kernel: c_void_p, block: int, shared: int) -> int:
    try:
        driver().launch(kernel, [bytes(4 * LIVE_WORDS)], 1, block, shared)
    except CudaError as error:
        return error.code
    return 0


def limits(kernel: c_void_p, sizes: tuple[int, ...], suffix: str = "") -> Values:
    def table(results: list[int], cases: list[tuple[int, int]]) -> dict[str, object]:
        operands = [Array("u32", pack("u32", column)) for column in zip(*cases)]
        return array(Array("s32", pack("s32", [r % 2**32 for r in results])), "bits", operands)

    every = [(block, shared) for shared in sizes for block in BLOCKS]
    tried = [(block, 0) for block in BLOCKS] + [(128, shared) for shared in sizes]
    return {
        f"occupancy{suffix}": table([occupancy(kernel, *case) for case in every], every),
        f"launch{suffix}": table([launch_status(kernel, *case) for case in tried], tried),
    }


def run(ptx: str, unpinned: str) -> Values:
    kernel, values = driver().load(ptx), {}
    for number, name in enumerate(ATTRIBUTES):
        value = c_int()
        if not driver().status("cuFuncGetAttribute", byref(value), number, kernel):
            values[name] = scalar(value.value, "note" if name == unpinned else "bits")
    grid, block = c_int(), c_int()
    outputs = byref(grid), byref(block)
    driver().call("cuOccupancyMaxPotentialBlockSize", *outputs, kernel, None, c_size_t(0), 0)
    values["cuOccupancyMaxPotentialBlockSize"] = scalar(f"{grid.value} blocks of {block.value}")
    values |= limits(kernel, DYNAMIC_SHARED)

    def set_attribute(name: str, value: int) -> int:
        return driver().status("cuFuncSetAttribute", kernel, ATTRIBUTES.index(name), value)

    most = driver().attribute(SHARED_OPTIN) - values["SHARED_SIZE_BYTES"]["scalar"]
    for label, size in (("too much", most + 1), ("the most", most)):
        values[f"opt in to {label}"] = scalar(set_attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES", size))
    values |= limits(kernel, (*DYNAMIC_SHARED, most, most + 1), " after opting in")
    values["prefer a quarter"] = scalar(set_attribute("PREFERRED_SHARED_MEMORY_CARVEOUT", 25))
    return values | limits(kernel, DYNAMIC_SHARED, " with a quarter")


def probes(sm: int) -> Iterator[Probe]:
    small = {
        "idle": entry("", {"d": 0}),
        "maxntid 256": entry("", {"d": 0}, ".maxntid 256, 1, 1"),
        "reqntid 128": entry("", {"d": 0}, ".reqntid 128, 1, 1"),
        "local 4000": with_array("local", 4000),
        **{f"shared {size}": with_array("shared", size) for size in (100, 20000, 49152)},
    }
    for name, ptx in small.items():
        yield Probe(name, functools.partial(run, ptx, "NUM_REGS"), ptx)
    for registers in (32, 40, 64, 72, 128, 168, 255):
        ptx = high_pressure_kernel(registers)
        yield Probe(f"{registers} registers", functools.partial(run, ptx, "LOCAL_SIZE_BYTES"), ptx)
