"""cuMemCreate, cuMemMap and their relatives."""

import os
import random

import numpy as np
import pytest
from inside import BARE_A100
from memory.harness import library as codes
from memory.harness.gpu import CARD, GIB, MIB, Gpu, noise, prints
from memory.harness.peer import Descriptor, Peer
from numpy.testing import assert_array_equal

UNIT = 2 * MIB
NONE, READ, WRITE = 0, 1, 3
POSIX_DESCRIPTOR, FABRIC = 1, 8


def on(device):
    return {"type": 1, "id": device}


def wish(device=0, handles=0):
    return {"type": 1, "requestedHandleTypes": handles, "location": on(device)}


def create(gpu, size=UNIT, device=0, handles=0):
    return gpu.cu.cuMemCreate.get(size, wish(device, handles), 0)


def reserve(gpu, size, hint=0):
    return gpu.cu.cuMemAddressReserve.get(size, 0, hint, 0)


def grant(gpu, pointer, size, access=WRITE, device=0):
    gpu.cu.cuMemSetAccess(pointer, size, {"location": on(device), "flags": access}, 1)


def map_at(gpu, pointer, handle, size=UNIT):
    gpu.cu.cuMemMap(pointer, size, 0, handle, 0)
    grant(gpu, pointer, size)
    return pointer


def attribute(gpu, name, pointer, dtype=np.uint64):
    value = np.zeros(1, dtype)
    gpu.cu.cuPointerGetAttribute(value, getattr(gpu.cu, f"CU_POINTER_ATTRIBUTE_{name}"), pointer)
    return int(value[0])


def test_kernels_and_copies_span_mappings_on_several_cards(driver):
    cu = driver.cu
    assert cu.cuMemGetAllocationGranularity.get(wish(), 0) == UNIT
    start = reserve(driver, 4 * UNIT)
    handles = [create(driver, device=device) for device in range(3)]
    for index in (2, 0, 1):
        cu.cuMemMap(start + index * UNIT, UNIT, 0, handles[index], 0)
    grant(driver, start, 3 * UNIT)
    values = noise(3 * UNIT)
    driver.copy(start, values, values.size)
    driver.increment(start + UNIT - 50, start + 2 * UNIT - 50, 100)
    values[UNIT - 50 :][:100] = values[2 * UNIT - 50 :][:100] + 1
    assert_array_equal(driver.read(start, values.size), values)

    inside = start + UNIT + 8
    assert cu.cuMemGetAddressRange.get(inside) == [start + UNIT, UNIT]
    assert attribute(driver, "DEVICE_ORDINAL", inside, np.int32) == 1
    assert attribute(driver, "RANGE_START_ADDR", inside) == start
    assert attribute(driver, "RANGE_SIZE", inside) == 4 * UNIT
    assert cu.cuMemRetainAllocationHandle.get(inside) == handles[1]
    assert cu.cuMemGetAllocationPropertiesFromHandle.get(handles[1])["location"]["id"] == 1
    assert [cu.cuMemGetAccess.get(on(device), inside) for device in (0, 1)] == [WRITE, NONE]


def test_memory_counts_while_a_handle_or_a_mapping_holds_it(driver):
    start = reserve(driver, 4 * CARD)
    handle = create(driver, 70 * GIB)
    with driver.fails(codes.OUT_OF_MEMORY):
        create(driver, 20 * GIB)
    map_at(driver, start, handle, 70 * GIB)
    driver.cu.cuMemRelease(handle)
    assert driver.used() == 70 * GIB
    driver.cu.cuMemUnmap(start, 70 * GIB)
    assert driver.used() == 0
    driver.cu.cuMemAddressFree(start, 4 * CARD)


def test_a_hint_lets_a_buffer_grow_in_place(driver):
    start = reserve(driver, UNIT)
    assert reserve(driver, UNIT, start + UNIT) == start + UNIT
    assert reserve(driver, UNIT, start) != start
    assert driver.cu.cuMemAddressReserve.get(UNIT, GIB, 0, 0) % GIB == 0


def test_contents_follow_handles_through_any_mappings(driver):
    """The model: each slot shows the bytes of the handle that is mapped there."""
    choose = random.Random(11)
    start = reserve(driver, 8 * UNIT)
    contents, slots = {}, {}
    for step in range(400):
        slot = choose.randrange(8)
        pointer = start + slot * UNIT
        if slot not in slots:
            if len(contents) < 3 or choose.random() < 0.5:
                contents[create(driver)] = None
            slots[slot] = choose.choice(list(contents)[-4:])
            map_at(driver, pointer, slots[slot])
        elif choose.random() < 0.5:
            driver.cu.cuMemUnmap(pointer, UNIT)
            del slots[slot]
        else:
            contents[slots[slot]] = noise(16, step)
            driver.copy(pointer + UNIT - 16, contents[slots[slot]], 16)
        for slot in range(8):
            last = start + (slot + 1) * UNIT - 16
            if slot not in slots or slot + 1 not in slots:
                with driver.fails(codes.INVALID_VALUE):
                    driver.cu.cuMemcpyDtoH(np.empty(32, np.uint8), last, 32)
            else:
                driver.read(last, 32)
            if slot in slots and contents[slots[slot]] is not None:
                assert_array_equal(driver.read(last, 16), contents[slots[slot]])


@pytest.mark.parametrize("state", ["no access", "read-only", "unmapped", "another card's access"])
def test_a_kernel_faults_on_what_it_may_not_write(driver, state):
    pointer = map_at(driver, reserve(driver, UNIT), create(driver))
    if state == "unmapped":
        driver.cu.cuMemUnmap(pointer, UNIT)
    else:
        grant(driver, pointer, UNIT, READ if state == "read-only" else NONE)
        grant(driver, pointer, UNIT, WRITE if state == "another card's access" else NONE, device=1)
    driver.increment(pointer, driver.put(noise(4)), 4)
    with driver.fails(codes.ILLEGAL_ADDRESS):
        driver.cudaDeviceSynchronize()


def test_wrong_calls_are_refused_and_change_nothing(driver):
    os.environ["SOFTWARP_GPU"] = f"{BARE_A100},t4"
    cu = driver.cu
    start, handle = reserve(driver, 4 * UNIT), create(driver, 2 * UNIT)
    cu.cuMemMap(start, 2 * UNIT, 0, handle, 0)
    mistakes = [
        ("cuMemSetAccess", lambda: driver.read(start, 1)),
        ("not a multiple", lambda: create(driver, UNIT + 4096)),
        ("reserved and unmapped", lambda: map_at(driver, start + UNIT, handle)),
        ("reserved and unmapped", lambda: map_at(driver, start + 3 * UNIT, handle, 2 * UNIT)),
        ("a handle that has", lambda: map_at(driver, start, handle, 4 * UNIT)),
        ("not a live handle", lambda: cu.cuMemRelease(handle + 16)),
        ("whole mappings", lambda: cu.cuMemUnmap(start, UNIT)),
        ("whole mappings", lambda: cu.cuMemUnmap(start, 3 * UNIT)),
        ("unmap it first", lambda: cu.cuMemAddressFree(start, 4 * UNIT)),
        ("no reservation", lambda: cu.cuMemAddressFree(start, UNIT)),
        ("cuMemUnmap ends", lambda: cu.cuMemFree(start)),
        ("requestedHandleTypes", lambda: export(driver, handle)),
        ("descriptor 2 is not", lambda: cu.cuMemImportFromShareableHandle.get(2, POSIX_DESCRIPTOR)),
    ]
    for phrase, mistake in mistakes:
        with prints(phrase), driver.fails(codes.INVALID_VALUE):
            mistake()
    with prints("no peer"), driver.fails(codes.INVALID_DEVICE):
        grant(driver, start, 2 * UNIT, device=1)
    with driver.fails(codes.NOT_SUPPORTED):
        create(driver, handles=FABRIC)
    assert driver.used() == 2 * UNIT
    cu.cuMemUnmap(start, 2 * UNIT)


def export(gpu, handle):
    descriptor = np.zeros(1, np.int32)
    gpu.cu.cuMemExportToShareableHandle(descriptor, handle, POSIX_DESCRIPTOR, 0)
    return Descriptor(descriptor[0])


def import_and_increment(gpu, descriptor):
    handle = gpu.cu.cuMemImportFromShareableHandle.get(descriptor, POSIX_DESCRIPTOR)
    os.close(descriptor)
    pointer = map_at(gpu, reserve(gpu, UNIT), handle)
    gpu.cu.cuMemRelease(handle)
    gpu.increment(pointer, pointer, 64)
    gpu.cudaDeviceSynchronize()
    return pointer


def test_exported_memory_counts_once_and_lasts_while_any_process_holds_it(driver):
    first, second = Peer(driver), Peer(driver)
    handle = create(driver, handles=POSIX_DESCRIPTOR)
    pointer = map_at(driver, reserve(driver, UNIT), handle)
    driver.copy(pointer, noise(64), 64)
    descriptor = export(driver, handle)
    first(import_and_increment, descriptor)
    theirs = second(import_and_increment, descriptor)
    assert_array_equal(driver.read(pointer, 64), noise(64) + 2)
    assert driver.used() == UNIT

    driver.cu.cuMemUnmap(pointer, UNIT)
    driver.cu.cuMemRelease(handle)
    first.kill()
    assert driver.used() == UNIT
    assert_array_equal(second(Gpu.read, theirs, 64), noise(64) + 2)
    second.kill()
    assert driver.used() == 0

    assert_array_equal(driver.read(import_and_increment(driver, descriptor), 64), noise(64) + 3)
    assert driver.used() == UNIT
