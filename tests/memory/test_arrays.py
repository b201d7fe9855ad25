"""Creating, describing and destroying CUDA arrays."""

import numpy as np
from memory.harness import library as codes
from memory.harness.boxes import create_array
from memory.harness.gpu import GIB, noise, prints
from numpy.testing import assert_array_equal


def test_both_apis_describe_an_array_alike(runtime):
    cu = runtime.cu
    for bits, kind, form, count in (
        ((8, 8, 0, 0), "Signed", "SIGNED_INT8", 2),
        ((16, 16, 16, 16), "Float", "HALF", 4),
        ((32, 0, 0, 0), "Float", "FLOAT", 1),
        ((16, 0, 0, 0), "Unsigned", "UNSIGNED_INT16", 1),
    ):
        channels = [*bits, getattr(runtime, f"cudaChannelFormatKind{kind}")]
        flags = runtime.cudaArraySurfaceLoadStore
        array = runtime.cudaMallocArray.get([channels], 30, 20, flags)
        found, extent, found_flags = runtime.cudaArrayGetInfo.get(array)
        assert (list(found.values()), list(extent.values())) == (channels, [30, 20, 0])
        assert found_flags == flags
        assert runtime.cudaGetChannelDesc.get(array) == found
        form = getattr(cu, f"CU_AD_FORMAT_{form}")
        assert list(cu.cuArrayGetDescriptor.get(array).values()) == [30, 20, form, count]
        assert list(cu.cuArray3DGetDescriptor.get(array).values()) == [
            30,
            20,
            0,
            form,
            count,
            flags,
        ]


def test_the_drivers_2d_array_is_one_without_depth(driver):
    shape = [5, 7, driver.cu.CU_AD_FORMAT_FLOAT, 2]
    array = driver.cu.cuArrayCreate.get([shape])
    assert list(driver.cu.cuArray3DGetDescriptor.get(array).values()) == [5, 7, 0, *shape[2:], 0]


def test_an_array_takes_room_on_the_card_until_it_is_destroyed(gpu):
    array = create_array(gpu, 4096, 4096, 1024)
    assert gpu.used() == 64 * GIB
    with gpu.fails(codes.OUT_OF_MEMORY):
        create_array(gpu, 4096, 4096, 1024)
    gpu.cudaFreeArray(array)
    assert gpu.used() == 0
    with gpu.fails(codes.INVALID_HANDLE):
        gpu.cudaFreeArray(array)
    with gpu.fails(codes.INVALID_HANDLE):
        gpu.cu.cuMemcpyHtoA(array, 0, noise(4), 4)


def test_shapes_are_held_to_the_limits_of_their_kind(gpu):
    layered, cubemap = gpu.cudaArrayLayered, gpu.cudaArrayCubemap
    for right, wrong in (
        ((131072, 0, 0, 0), (131073, 0, 0, 0)),
        ((1, 65536, 0, 0), (1, 65537, 0, 0)),
        ((8, 0, 2048, layered), (8, 0, 2049, layered)),
        ((8, 1, 2, 0), (8, 0, 2, 0)),
        ((8, 8, 6, cubemap), (8, 9, 6, cubemap)),
        ((8, 8, 12, cubemap | layered), (8, 8, 13, cubemap | layered)),
    ):
        assert create_array(gpu, *right) != 0
        with gpu.fails(codes.INVALID_VALUE):
            create_array(gpu, *wrong)
    with prints("sparse"), gpu.fails(codes.NOT_SUPPORTED):
        create_array(gpu, 8, 8, 0, gpu.cudaArraySparse)


def test_irregular_channels_are_refused(runtime):
    for bits in ((8, 8, 8, 0), (8, 16, 0, 0), (0, 0, 0, 0), (24, 0, 0, 0), (8, 0, 8, 8)):
        with runtime.fails(codes.INVALID_CHANNELS):
            runtime.cudaMallocArray.get([(*bits, runtime.cudaChannelFormatKindSigned)], 8, 8, 0)


def test_a_linear_copy_runs_on_over_rows_but_not_past_the_end(runtime):
    array, kind = create_array(runtime, 4, 5), runtime.cudaMemcpyDefault
    model, values = noise(80, 1), noise(80, 2)
    runtime.cudaMemcpyToArray(array, 0, 0, model, 80, kind)
    runtime.cudaMemcpyToArray(array, 8, 1, values, 40, kind)
    model[24:64] = values[:40]
    with runtime.fails(codes.INVALID_VALUE):
        runtime.cudaMemcpyToArray(array, 8, 1, values, 60, kind)
    with runtime.fails(codes.INVALID_DIRECTION):
        runtime.cudaMemcpyToArray(array, 0, 0, values, 4, runtime.cudaMemcpyDeviceToHost)
    runtime.cudaMemcpy2DFromArray(found := np.empty_like(model), 16, array, 0, 0, 16, 5, kind)
    assert_array_equal(found, model)
