"""When a copy happens and whether its call waits, per CUDA's "API synchronization behavior"."""

import pytest
from memory.harness.gpu import MIB, noise, view
from numpy.testing import assert_array_equal

OLD, NEW = noise(256, 1), noise(256, 2)


def test_a_pageable_source_is_staged_before_the_call_returns(gpu):
    device, source, stream = gpu.put(OLD), NEW.copy(), gpu.stream()
    with gpu.holding(stream):
        gpu.copy_async(device, source, 256, stream)
        source[:] = 0
        assert_array_equal(gpu.read(device, 256), OLD)
    gpu.cudaStreamSynchronize(stream)
    assert_array_equal(gpu.read(device, 256), NEW)


def test_a_strided_pageable_source_is_staged_too(runtime):
    device, source, stream = runtime.put(OLD), noise((16, 40)), runtime.stream()
    with runtime.holding(stream):
        kind = runtime.cudaMemcpyHostToDevice
        runtime.cudaMemcpy2DAsync(device, 16, source, 40, 16, 16, kind, stream)
        source[:] = 0
    runtime.cudaStreamSynchronize(stream)
    assert_array_equal(runtime.read(device, (16, 16)), noise((16, 40))[:, :16])


def test_a_large_pageable_source_is_read_in_stream_order_before_the_call_returns(gpu):
    size = 3 * MIB
    device, source, stream = gpu.cudaMalloc.get(size), noise(size), gpu.stream()
    with gpu.holding(stream, briefly=True):
        gpu.cudaMemsetAsync(device, 1, size, stream)
        gpu.copy_async(device, source, size, stream)
        source[:] = 0
    gpu.cudaStreamSynchronize(stream)
    assert_array_equal(gpu.read(device, size), noise(size))


def test_pinned_memory_is_read_and_written_when_the_stream_gets_there(gpu):
    source, result = gpu.put(OLD, "pinned"), gpu.put(OLD, "registered")
    device, stream = gpu.put(OLD), gpu.stream()
    with gpu.holding(stream):
        gpu.copy_async(device, source, 256, stream)
        gpu.copy_async(result, device, 256, stream)
        view(source, 256)[:] = NEW
        assert_array_equal(view(result, 256), OLD)
    gpu.cudaStreamSynchronize(stream)
    assert_array_equal(view(result, 256), NEW)


def test_a_pageable_destination_is_complete_when_the_call_returns(gpu):
    device, result, stream = gpu.put(OLD), OLD.copy(), gpu.stream()
    with gpu.holding(stream, briefly=True):
        gpu.cudaMemsetAsync(device, 5, 256, stream)
        gpu.copy_async(result, device, 256, stream)
        assert (result == 5).all()


def test_a_plain_copy_or_memset_within_the_card_does_not_wait(gpu):
    to, source = gpu.put(OLD), gpu.put(NEW)
    with gpu.holding(None):
        gpu.cudaMemset(source, 3, 1)
        gpu.copy(to, source, 256)
    assert_array_equal(gpu.read(to, 256), [3, *NEW[1:]])


@pytest.mark.parametrize("kind", ["pinned", "managed"])
def test_a_plain_copy_or_memset_to_what_the_host_sees_waits(gpu, kind):
    to, source = gpu.put(OLD, kind), gpu.put(NEW)
    with gpu.holding(None, briefly=True):
        gpu.copy(to, source, 256)
        assert_array_equal(view(to, 256), NEW)
    with gpu.holding(None, briefly=True):
        gpu.cudaMemset(to, 3, 256)
        assert (view(to, 256) == 3).all()


@pytest.mark.parametrize("busy", [0, 1, 2])
def test_a_peer_copy_follows_the_work_of_both_cards_and_the_current_one(runtime, busy):
    pointers = []
    for device in (0, 1):
        runtime.use(device)
        pointers.append(runtime.put(OLD))
    source, to = pointers
    pinned = runtime.put(NEW, "pinned")
    runtime.use(busy)
    stream = runtime.stream()
    with runtime.holding(stream, briefly=True):
        runtime.copy_async(source, pinned, 256, stream)
        runtime.use(2)
        runtime.cudaMemcpyPeer(to, 1, source, 0, 256)
        runtime.use(1)
        assert_array_equal(runtime.read(to, 256), NEW)


def test_a_batch_reads_its_sources_when_their_attributes_say(gpu):
    to = [gpu.put(OLD), gpu.put(OLD)]
    sources, stream = [NEW.copy(), gpu.put(NEW, "pinned")], gpu.stream()
    orders = [gpu.cudaMemcpySrcAccessOrderDuringApiCall, gpu.cudaMemcpySrcAccessOrderStream]
    groups = [{"srcAccessOrder": order} for order in orders], [0, 1], 2
    with gpu.holding(stream):
        gpu.cudaMemcpyBatchAsync(to, sources, [256, 256], 2, *groups, *gpu.fail_index(), stream)
        sources[0][:] = view(sources[1], 256)[:] = 9
    gpu.cudaStreamSynchronize(stream)
    assert_array_equal(gpu.read(to[0], 256), NEW)
    assert (gpu.read(to[1], 256) == 9).all()
