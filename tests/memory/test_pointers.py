"""What programs can ask about a pointer."""

import numpy as np
from memory.harness import library as codes
from memory.harness.gpu import noise

NOWHERE = -2  # cudaInvalidDeviceId


def describe(runtime, pointer):
    found = runtime.cudaPointerGetAttributes.get(pointer)
    return [found[name] for name in ("type", "device", "devicePointer", "hostPointer")]


def attribute(cu, pointer, name, dtype=np.uint64):
    # The second element shows a store that is too wide.
    value = np.full(2, 77, dtype)
    cu.cuPointerGetAttribute(value, getattr(cu, f"CU_POINTER_ATTRIBUTE_{name}"), pointer)
    assert value[1] == 77
    return value[0]


def test_the_runtime_tells_the_kinds_apart(runtime):
    runtime.use(2)
    for kind, name, device, on_device, on_host in (
        ("device", "Device", 2, True, False),
        ("pool", "Device", 2, True, False),
        ("managed", "Managed", 2, True, True),
        ("pinned", "Host", 2, True, True),
        ("registered", "Host", 2, True, True),
        ("pageable", "Unregistered", NOWHERE, False, True),
    ):
        pointer = runtime.put(noise(100), kind) + 99
        expected = [getattr(runtime, f"cudaMemoryType{name}"), device]
        assert describe(runtime, pointer) == [*expected, pointer * on_device, pointer * on_host]


def test_a_freed_pointer_is_unregistered(runtime):
    runtime.cudaFree(pointer := runtime.put(noise(8)))
    assert describe(runtime, pointer) == [runtime.cudaMemoryTypeUnregistered, NOWHERE, 0, 0]


def test_another_cards_pointer_has_a_device_address_only_with_peer_access(runtime):
    pointer = runtime.put(noise(8))
    runtime.use(1)
    assert describe(runtime, pointer)[1:3] == [0, 0]
    runtime.enable_peer(0)
    assert describe(runtime, pointer)[1:3] == [0, pointer]


def test_the_drivers_attributes(driver):
    cu = driver.cu
    driver.use(3)
    identifiers = set()
    for kind in ("device", "managed", "pinned", "registered", "pool"):
        start = driver.put(noise(100), kind)
        inner = start + 50
        memory_type = "HOST" if kind in ("pinned", "registered") else "DEVICE"
        words = {"MEMORY_TYPE": getattr(cu, f"CU_MEMORYTYPE_{memory_type}"), "DEVICE_ORDINAL": 3}
        words["IS_MANAGED"] = kind == "managed"
        wide = {"DEVICE_POINTER": inner, "RANGE_START_ADDR": start, "RANGE_SIZE": 100}
        if kind == "pool":
            wide["MEMPOOL_HANDLE"] = cu.cuDeviceGetDefaultMemPool.get(3)
        else:
            wide["CONTEXT"] = driver.context(3)
        assert {name: attribute(cu, inner, name, np.uint32) for name in words} == words
        assert {name: attribute(cu, inner, name) for name in wide} == wide
        assert cu.cuMemGetAddressRange.get(inner) == [start, 100]
        identifiers.add(attribute(cu, inner, "BUFFER_ID"))
    assert len(identifiers) == 5


def test_an_unknown_pointer_fails_one_query_and_nulls_the_other(driver):
    cu, pageable = driver.cu, noise(8)
    with driver.fails(codes.INVALID_VALUE):
        attribute(cu, pageable, "MEMORY_TYPE", np.uint32)
    with driver.fails(codes.INVALID_VALUE):
        attribute(cu, driver.put(pageable), "HOST_POINTER")
    with driver.fails(codes.NOT_FOUND):
        cu.cuMemGetAddressRange.get(pageable)
    values = [np.ones(1, np.uint32), np.ones(1, np.uint64)]
    names = [cu.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, cu.CU_POINTER_ATTRIBUTE_CONTEXT]
    cu.cuPointerGetAttributes(2, names, values, pageable)
    assert [value[0] for value in values] == [0, 0]


def test_sync_memops_makes_a_memset_wait(driver):
    cu, pointer = driver.cu, driver.put(noise(8))
    cu.cuPointerSetAttribute(np.ones(1, np.uint32), cu.CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, pointer)
    assert attribute(cu, pointer, "SYNC_MEMOPS", np.uint32) == 1
    with driver.holding(None, briefly=True):
        driver.cudaMemset(pointer, 1, 8)
        cu.cuStreamQuery(None)
