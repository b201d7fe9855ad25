"""Hints about managed memory hold per page, and read back."""

import mmap

import numpy as np
import pytest
from memory.harness import library as codes
from memory.harness.gpu import noise, view
from numpy.testing import assert_array_equal

PAGE = mmap.PAGESIZE
CPU, NOWHERE = -1, -2  # cudaCpuDeviceId, cudaInvalidDeviceId


def location(gpu, device):
    return (gpu.cudaMemLocationTypeHost if device == CPU else gpu.cudaMemLocationTypeDevice, device)


def advise(gpu, pointer, size, advice, device):
    where = device if gpu.api == "runtime12" else location(gpu, device)
    gpu.cudaMemAdvise(pointer, size, getattr(gpu, f"cudaMemAdvise{advice}"), where)


def prefetch(gpu, pointer, size, device):
    where = [device] if gpu.api == "runtime12" else [location(gpu, device), 0]
    gpu.cudaMemPrefetchAsync(pointer, size, *where, None)


def query(gpu, pointer, size, name, count=1):
    values, attribute = np.zeros(count, np.int32), getattr(gpu, f"cudaMemRangeAttribute{name}")
    gpu.cudaMemRangeGetAttribute(values, values.nbytes, attribute, pointer, size)
    return values.tolist()


def test_hints_read_back_where_all_pages_of_a_range_agree(gpu):
    random = np.random.default_rng(2)
    values = noise(12 * PAGE)
    base = gpu.put(values, "managed")
    mixed = {"ReadMostly": 0, "PreferredLocation": NOWHERE, "LastPrefetchLocation": NOWHERE}
    models = {name: np.full(12, value) for name, value in mixed.items()}

    def random_range():
        first, last = sorted(random.integers(values.size, size=2).tolist())
        return (base + first, last - first + 1), slice(first // PAGE, last // PAGE + 1)

    for _ in range(200):
        (span, pages), device = random_range(), int(random.integers(-1, 2))
        name, setting = random.choice(list(models)), random.random() < 0.7
        if name == "LastPrefetchLocation":
            prefetch(gpu, *span, device)
            models[name][pages] = device
        else:
            advise(gpu, *span, ("Set" if setting else "Unset") + name, device)
            models[name][pages] = (
                (1 if name == "ReadMostly" else device) if setting else mixed[name]
            )
        span, pages = random_range()
        for name, model in models.items():
            found = set(model[pages])
            assert query(gpu, *span, name) == [found.pop() if len(found) == 1 else mixed[name]]
    assert_array_equal(view(base, values.size), values)


def test_accessors_are_listed_and_padded(gpu):
    base = gpu.put(noise(2 * PAGE), "managed")
    advise(gpu, base, 2 * PAGE, "SetAccessedBy", 3)
    advise(gpu, base, 2 * PAGE, "SetAccessedBy", CPU)
    advise(gpu, base + PAGE, PAGE, "UnsetAccessedBy", CPU)
    assert sorted(query(gpu, base, PAGE, "AccessedBy", 3)) == [NOWHERE, CPU, 3]
    assert query(gpu, base, 2 * PAGE, "AccessedBy", 2) == [3, NOWHERE]


@pytest.mark.parametrize("gpu", ["driver", "runtime13"], indirect=True)
def test_a_batch_prefetches_each_group_to_its_location(gpu):
    blocks, stream = [gpu.put(noise(8), "managed") for _ in range(3)], gpu.stream()
    places = [location(gpu, 4), location(gpu, CPU)]
    gpu.cudaMemPrefetchBatchAsync(blocks, [8] * 3, 3, places, [0, 2], 2, 0, stream)
    gpu.cudaStreamSynchronize(stream)
    assert [query(gpu, block, 8, "LastPrefetchLocation") for block in blocks] == [[4], [4], [CPU]]


@pytest.mark.parametrize("gpu", ["driver", "runtime13"], indirect=True)
def test_a_discard_spares_the_pages_outside_its_ranges(gpu):
    values, stream = noise(3 * PAGE), gpu.stream()
    base = gpu.put(values, "managed")
    gpu.cudaMemDiscardBatchAsync([base], [PAGE], 1, 0, stream)
    places = [location(gpu, 6)], [0], 1
    gpu.cudaMemDiscardAndPrefetchBatchAsync([base + 2 * PAGE], [PAGE], 1, *places, 0, stream)
    gpu.cudaStreamSynchronize(stream)
    assert_array_equal(view(base + PAGE, PAGE), values[PAGE : 2 * PAGE])
    assert query(gpu, base + 2 * PAGE, PAGE, "LastPrefetchLocation") == [6]
    with gpu.fails(codes.INVALID_VALUE):
        gpu.cudaMemDiscardBatchAsync([gpu.put(values)], [PAGE], 1, 0, stream)


@pytest.mark.parametrize("gpu", ["runtime12"], indirect=True)
def test_cuda_12s_calls_that_take_a_location(gpu):
    base, found = gpu.put(noise(8), "managed"), [np.zeros(1, np.int32), np.zeros(1, np.int32)]
    gpu.cudaMemAdvise_v2(base, 8, gpu.cudaMemAdviseSetPreferredLocation, location(gpu, 2))
    gpu.cudaMemPrefetchAsync_v2(base, 8, location(gpu, CPU), 0, None)
    names = ("PreferredLocation", "LastPrefetchLocation")
    attributes = [getattr(gpu, f"cudaMemRangeAttribute{name}") for name in names]
    gpu.cudaMemRangeGetAttributes(found, [4, 4], attributes, 2, base, 8)
    assert [value[0] for value in found] == [2, CPU]


def test_wrong_hints_are_refused(gpu):
    managed = gpu.put(noise(100), "managed")
    for span in ((gpu.put(noise(100)), 100), (noise(100), 100), (managed, 101), (managed, 0)):
        with gpu.fails(codes.INVALID_VALUE):
            advise(gpu, *span, "SetReadMostly", 0)
        with gpu.fails(codes.INVALID_VALUE):
            prefetch(gpu, *span, 0)
    with gpu.fails(codes.INVALID_DEVICE):
        prefetch(gpu, managed, 100, 8)
    with gpu.fails(codes.INVALID_VALUE):
        gpu.cudaMallocManaged.get(100, 0)
    gpu.cudaStreamAttachMemAsync(gpu.stream(), managed, 0, gpu.cudaMemAttachSingle)
    with gpu.fails(codes.INVALID_VALUE):
        gpu.cudaStreamAttachMemAsync(None, managed, 0, gpu.cudaMemAttachSingle)
    assert query(gpu, managed, 100, "ReadMostly") == [0]
