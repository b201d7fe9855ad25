"""Every form of copy, on random boxes between all kinds of memory, against NumPy's slicing."""

import itertools

import numpy as np
import pytest
from memory.harness.boxes import (
    DEVICE_KINDS,
    ELEMENT,
    HOST_KINDS,
    Side,
    describe_3d,
    random_extent,
)

POINTER_KINDS = HOST_KINDS + DEVICE_KINDS
ALL_KINDS = (*POINTER_KINDS, "array")
STREAM_ORDER = 1  # CUmemcpySrcAccessOrder


def pairs(kinds):
    return list(itertools.product(kinds, repeat=2))


def check_copies(gpu, dimensions, kinds, copy, devices=(0, 0)):
    """`copy(to, source, call)` makes one copy, through call(library, function, *arguments)."""
    random = np.random.default_rng(dimensions)
    stream = gpu.stream()

    def synchronous(library, name, *arguments):
        getattr(library, name)(*arguments)

    def asynchronous(library, name, *arguments):
        getattr(library, f"{name}Async")(*arguments, stream)
        gpu.cudaStreamSynchronize(stream)

    calls = [synchronous, asynchronous] * max(2, 12 // len(kinds))
    for pair, call in itertools.product(kinds, calls):
        unit = ELEMENT if "array" in pair else 1
        extent = random_extent(random, dimensions, unit)
        sides = []
        for kind, device in zip(pair, devices, strict=True):
            gpu.use(device)
            sides.append(Side.random(gpu, random, kind, extent, dimensions, unit))
        to, source = sides
        copy(to, source, call)
        to.box[:] = source.box
        to.check()
        source.check()


def letter(side):
    return "A" if side.kind == "array" else "H" if side.kind in HOST_KINDS else "D"


def direction(gpu, to, source):
    ends = ["Host" if side.kind in HOST_KINDS else "Device" for side in (source, to)]
    return getattr(gpu, "cudaMemcpy{}To{}".format(*ends))


def test_driver_linear(driver):
    def copy(to, source, call):
        name = f"cuMemcpy{letter(source)}to{letter(to)}".replace("HtoH", "")
        ends = [(s.base, s.x) if s.kind == "array" else (s.first,) for s in (to, source)]
        arguments = (*ends[0], *ends[1], to.extent[0])
        if name.endswith(("AtoA", "AtoD", "DtoA")):  # These have no asynchronous form.
            getattr(driver.cu, name)(*arguments)
        else:
            call(driver.cu, name, *arguments)

    check_copies(driver, 1, pairs(ALL_KINDS), copy)


@pytest.mark.parametrize("inferred", [False, True])
def test_runtime_linear(runtime, inferred):
    def copy(to, source, call):
        kind = runtime.cudaMemcpyDefault if inferred else direction(runtime, to, source)
        call(runtime, "cudaMemcpy", to.first, source.first, to.extent[0], kind)

    check_copies(runtime, 1, pairs(POINTER_KINDS), copy)


def test_runtime_linear_with_arrays(runtime):
    def copy(to, source, call):
        ends = [(s.base, s.x, 0) if s.kind == "array" else (s.first,) for s in (to, source)]
        arguments = (*ends[0], *ends[1], to.extent[0], direction(runtime, to, source))
        if to.kind == source.kind:
            runtime.cudaMemcpyArrayToArray(*arguments)
        else:
            call(runtime, f"cudaMemcpy{'To' if to.kind == 'array' else 'From'}Array", *arguments)

    check_copies(runtime, 1, [pair for pair in pairs(ALL_KINDS) if "array" in pair], copy)


def driver_description(driver, to, source):
    extent = dict(zip(("WidthInBytes", "Height", "Depth"), to.extent, strict=True))
    return extent | describe_3d(to, "dst", driver.cu) | describe_3d(source, "src", driver.cu)


@pytest.mark.parametrize("unaligned", [False, True])
def test_driver_2d(driver, unaligned):
    def copy(to, source, call):
        fields = driver_description(driver, to, source)
        for name in ("Depth", "srcZ", "dstZ", "srcHeight", "dstHeight"):
            del fields[name]
        if unaligned:
            driver.cu.cuMemcpy2DUnaligned(fields)
        else:
            call(driver.cu, "cuMemcpy2D", fields)

    check_copies(driver, 2, pairs(ALL_KINDS), copy)


def test_runtime_2d(runtime):
    def copy(to, source, call):
        ends = [
            (s.base, s.x, s.y) if s.kind == "array" else (s.first, s.pitch) for s in (to, source)
        ]
        arguments = (*ends[0], *ends[1], *to.extent[:2], direction(runtime, to, source))
        if to.kind == source.kind == "array":
            runtime.cudaMemcpy2DArrayToArray(*arguments)
        else:
            suffix = "ToArray" if to.kind == "array" else "FromArray" * (source.kind == "array")
            call(runtime, f"cudaMemcpy2D{suffix}", *arguments)

    check_copies(runtime, 2, pairs(ALL_KINDS), copy)


def in_elements(to, source):
    unit = ELEMENT if "array" in (to.kind, source.kind) else 1
    return unit, (to.extent[0] // unit, *to.extent[1:])


def runtime_description(to, source):
    fields = {"extent": in_elements(to, source)[1]}
    for prefix, s in (("dst", to), ("src", source)):
        if s.kind == "array":
            fields |= {f"{prefix}Array": s.base, f"{prefix}Pos": (s.x // ELEMENT, s.y, s.z)}
        else:
            fields[f"{prefix}Ptr"] = (s.base, s.pitch, s.pitch, s.rows)
            fields[f"{prefix}Pos"] = (s.x, s.y, s.z)
    return fields


def test_3d(gpu):
    def copy(to, source, call):
        if gpu.is_driver:
            call(gpu.cu, "cuMemcpy3D", driver_description(gpu, to, source))
        else:
            kind = {"kind": direction(gpu, to, source)}
            call(gpu, "cudaMemcpy3D", runtime_description(to, source) | kind)

    check_copies(gpu, 3, pairs(ALL_KINDS), copy)


def test_linear_between_cards(gpu):
    def copy(to, source, call):
        owners = [gpu.context(device) if gpu.is_driver else device for device in (5, 0)]
        call(gpu, "cudaMemcpyPeer", to.first, owners[0], source.first, owners[1], to.extent[0])

    check_copies(gpu, 1, pairs(["device", "pool"]), copy, devices=(5, 0))


def test_3d_between_cards(gpu):
    def copy(to, source, call):
        if gpu.is_driver:
            owners = {"dstContext": gpu.context(5), "srcContext": gpu.context(0)}
            call(gpu.cu, "cuMemcpy3DPeer", driver_description(gpu, to, source) | owners)
        else:
            owners = {"dstDevice": 5, "srcDevice": 0}
            call(gpu, "cudaMemcpy3DPeer", runtime_description(to, source) | owners)

    check_copies(gpu, 3, pairs(["device", "array"]), copy, devices=(5, 0))


def random_batch(gpu, dimensions, kinds):
    random = np.random.default_rng(7)
    for pair in pairs(kinds):
        unit = ELEMENT if "array" in pair else 1
        extent = random_extent(random, dimensions, unit)
        yield [Side.random(gpu, random, kind, extent, dimensions, unit) for kind in pair]


def check_batch(gpu, stream, batch):
    gpu.cudaStreamSynchronize(stream)
    for to, source in batch:
        to.box[:] = source.box
        to.check()


def test_linear_batch(gpu):
    batch, stream = list(random_batch(gpu, 1, POINTER_KINDS)), gpu.stream()
    columns = zip(*((to.first, source.first, to.extent[0]) for to, source in batch), strict=True)
    orders = [{"srcAccessOrder": order} for order in (1, 2, 3)]
    groups = (orders, [0, 5, 20], 3)
    gpu.cudaMemcpyBatchAsync(*map(list, columns), len(batch), *groups, *gpu.fail_index(), stream)
    check_batch(gpu, stream, batch)


def batch_operation(gpu, to, source):
    unit, extent = in_elements(to, source)

    def operand(s):
        if s.kind == "array":
            place = {"array": s.base, "offset": (s.x // unit, s.y, s.z)}
            return {"type": gpu.cudaMemcpyOperandTypeArray, "op": {"array": place}}
        place = {"ptr": s.first, "rowLength": s.pitch // unit, "layerHeight": s.rows}
        return {"type": gpu.cudaMemcpyOperandTypePointer, "op": {"ptr": place}}

    sides = {"dst": operand(to), "src": operand(source)}
    return {**sides, "extent": extent, "srcAccessOrder": STREAM_ORDER}


def test_3d_batch(gpu):
    batch, stream = list(random_batch(gpu, 3, ALL_KINDS)), gpu.stream()
    operations = [batch_operation(gpu, *pair) for pair in batch]
    gpu.cudaMemcpy3DBatchAsync(len(batch), operations, *gpu.fail_index(), 0, stream)
    check_batch(gpu, stream, batch)


@pytest.mark.parametrize("gpu", ["driver", "runtime13"], indirect=True)
def test_single_copies_with_attributes(gpu):
    lines, boxes = list(random_batch(gpu, 1, POINTER_KINDS)), list(random_batch(gpu, 3, ALL_KINDS))
    stream, order = gpu.stream(), {"srcAccessOrder": STREAM_ORDER}
    for to, source in lines:
        gpu.cudaMemcpyWithAttributesAsync(to.first, source.first, to.extent[0], order, stream)
    for pair in boxes:
        gpu.cudaMemcpy3DWithAttributesAsync(batch_operation(gpu, *pair), 0, stream)
    check_batch(gpu, stream, lines + boxes)
