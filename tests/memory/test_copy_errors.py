"""A wrong copy gets CUDA's error, writes nothing, and leaves the context usable."""

import mmap

import numpy as np
from memory.harness import library as codes
from memory.harness.boxes import create_array
from memory.harness.gpu import address, map_pages, noise, prints, protect, resident_bytes
from numpy.testing import assert_array_equal

SIZE = 1000
OLD, NEW = noise(SIZE, 1), noise(SIZE, 2)
HUGE = (1 << 64) - 1
PROT_NONE = 0


def test_a_copy_succeeds_exactly_when_both_ranges_fit(gpu):
    random = np.random.default_rng(3)
    for kind in ("device", "managed", "pool", "pinned"):
        to, source, model = gpu.put(OLD, kind), gpu.put(NEW, kind), OLD.copy()
        for _ in range(100):
            at, start = random.integers(SIZE, size=2).tolist()
            room = SIZE - max(at, start)
            size = [room - 1, room, room + 1, room + 512, HUGE - at, HUGE][random.integers(6)]
            if size <= room:
                gpu.copy(to + at, source + start, size)
                model[at : at + size] = NEW[start : start + size]
            else:
                with gpu.fails(codes.INVALID_VALUE):
                    gpu.copy(to + at, source + start, size)
            assert_array_equal(gpu.read(to, SIZE), model)


def test_an_overrun_is_reported_with_its_sizes(gpu):
    device = gpu.put(OLD)
    phrases = ("destination", "991 bytes", "offset 10", "1000 bytes")
    with prints(*phrases), gpu.fails(codes.INVALID_VALUE):
        gpu.copy(device + 10, NEW, 991)


def test_wild_and_freed_pointers_are_refused(gpu):
    device, freed, stream = gpu.put(OLD), gpu.put(OLD), gpu.stream()
    gpu.cudaFree(freed)
    for wrong in (0, 8, 0xDEAD0000, 1 << 47, HUGE - 3, freed, device - 1):
        for ends in ((wrong, device), (device, wrong), (wrong, NEW)):
            with gpu.fails(codes.INVALID_VALUE):
                gpu.copy(*ends, 8)
            with gpu.fails(codes.INVALID_VALUE):
                gpu.copy_async(*ends, 8, stream)
    gpu.copy(0, 0, 0)
    assert_array_equal(gpu.read(device, SIZE), OLD)


def test_protected_host_pages_are_refused(gpu):
    pages = map_pages(3)
    values = noise(pages.size)
    device = gpu.put(values)
    protect(pages[1], mmap.PROT_READ)
    protect(pages[2], PROT_NONE)
    with prints("destination", "writable"), gpu.fails(codes.INVALID_VALUE):
        gpu.copy(pages, device, mmap.PAGESIZE + 1)
    with prints("source", "readable"), gpu.fails(codes.INVALID_VALUE):
        gpu.copy(device, pages, 2 * mmap.PAGESIZE + 1)
    assert not pages[:2].any()
    assert_array_equal(gpu.read(device, pages.size), values)
    gpu.copy(device, pages[1], mmap.PAGESIZE)
    assert not gpu.read(device, mmap.PAGESIZE).any()


def test_a_strided_copy_needs_and_commits_only_its_rows(runtime):
    rows = map_pages(64 * 256).reshape(64, 256, -1)
    protect(rows[7, 1:], PROT_NONE)
    device, kind = runtime.put(noise((64, 8))), runtime.cudaMemcpyDeviceToHost
    before = resident_bytes()
    runtime.cudaMemcpy2D(rows, rows[0].size, device, 8, 8, 64, kind)
    assert_array_equal(rows[:, 0, :8], noise((64, 8)))
    assert resident_bytes() - before < rows.size // 4
    protect(rows[63, 0], mmap.PROT_READ)
    with runtime.fails(codes.INVALID_VALUE):
        runtime.cudaMemcpy2D(rows, rows[0].size, device, 8, 8, 64, kind)


def test_a_wrong_direction_is_refused(runtime):
    device, host = runtime.put(OLD), NEW.copy()
    for ends, kind in (((host, device), "HostToDevice"), ((device, host), "DeviceToHost")):
        with prints("direction"), runtime.fails(codes.INVALID_VALUE):
            runtime.cudaMemcpy(*ends, SIZE, getattr(runtime, f"cudaMemcpy{kind}"))
    with runtime.fails(codes.INVALID_DIRECTION):
        runtime.cudaMemcpy(device, host, SIZE, 5)
    with runtime.fails(codes.INVALID_DIRECTION):
        runtime.cudaGetLastError()
    runtime.cudaGetLastError()
    assert_array_equal(runtime.read(device, SIZE), OLD)
    assert_array_equal(host, NEW)


def test_wrong_rectangles_are_refused(runtime):
    device, kind = runtime.put(OLD), runtime.cudaMemcpyHostToDevice
    for code, pitch, width, height in (
        (codes.INVALID_PITCH, 9, 10, 2),
        (codes.INVALID_PITCH, 1 << 31, 10, 2),
        (codes.INVALID_VALUE, 100, 1, 11),
        (codes.INVALID_VALUE, 16, 10, (1 << 60) + 1),
    ):
        with runtime.fails(code):
            runtime.cudaMemcpy2D(device, pitch, NEW, 10, width, height, kind)
    assert_array_equal(runtime.read(device, SIZE), OLD)
    runtime.cudaMemcpy2D(device, 110, NEW, 10, 10, 10, kind)  # The last row needs no padding.
    assert_array_equal(runtime.read(device + 990, 10), NEW[90:100])


def test_wrong_boxes_are_refused(runtime):
    device, neighbour = runtime.put(OLD), runtime.put(OLD)
    array = create_array(runtime, 4, 4, 4)
    right = {"dstPtr": (device, 10, 10, 10), "srcPtr": (NEW, 10, 10, 10), "extent": (2, 2, 2)}
    right["kind"] = runtime.cudaMemcpyDefault
    for change in (
        {"dstPos": (9, 0, 0)},
        {"dstPos": (0, 9, 0)},
        {"dstPos": (0, 0, 9)},
        {"dstPos": (0, 0, 11)},
        {"dstPos": (0, 0, HUGE)},
        {"dstArray": array},
        {"dstPtr": (None, 10, 10, 10)},
        {"dstPtr": (None, 0, 0, 0), "dstArray": array, "dstPos": (0, 3, 0)},
    ):
        with runtime.fails(codes.INVALID_VALUE):
            runtime.cudaMemcpy3D(right | change)
    with runtime.fails(codes.INVALID_VALUE):
        runtime.cudaMemcpy3D(None)
    for pointer in (device, neighbour):
        assert_array_equal(runtime.read(pointer, SIZE), OLD)
    runtime.cudaMemcpy3D(right)


def test_wrong_streams_and_devices_are_refused(runtime):
    device = runtime.put(OLD)
    with runtime.fails(codes.INVALID_HANDLE):
        runtime.copy_async(device, NEW, SIZE, address(NEW))
    with runtime.fails(codes.INVALID_DEVICE):
        runtime.cudaMemcpyPeer(device, 8, runtime.put(NEW), 0, SIZE)
    assert_array_equal(runtime.read(device, SIZE), OLD)


def test_a_batch_with_one_wrong_copy_does_none(gpu):
    to, stream, failed = [gpu.put(OLD), gpu.put(OLD)], gpu.stream(), gpu.fail_index()
    order = [{"srcAccessOrder": gpu.cudaMemcpySrcAccessOrderStream}]
    for sizes, groups, target in (
        ([8, 8], (order, [1], 1), stream),
        ([8, 8], ([{"srcAccessOrder": 0}], [0], 1), stream),
        ([8, 8], (order, [0], 1), None),
        ([8, SIZE + 1], (order, [0], 1), stream),
    ):
        with gpu.fails(codes.INVALID_VALUE):
            gpu.cudaMemcpyBatchAsync(to, [NEW, NEW], sizes, 2, *groups, *failed, target)
    assert all(index[0] == 1 for index in failed)
    gpu.cudaDeviceSynchronize()
    assert_array_equal(gpu.read(to[0], SIZE), OLD)
