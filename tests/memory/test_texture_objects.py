"""Creating, describing and destroying mipmapped arrays, texture objects and surface objects."""

import numpy as np
from memory.harness import library as codes
from memory.harness.boxes import create_array
from memory.harness.gpu import GIB, prints
from numpy.testing import assert_array_equal

INVALID_FILTER = 26

FETCH = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry fetch(.param .u64 texture, .param .u64 out) {
  .reg .u64 %texture, %out;
  .reg .u32 %i, %v<4>;
  mov.u32 %i, %tid.x;
  ld.param.u64 %texture, [texture];
  ld.param.u64 %out, [out];
  tex.1d.v4.u32.s32 {%v0, %v1, %v2, %v3}, [%texture, {%i}];
  mad.wide.u32 %out, %i, 4, %out;
  st.u32 [%out], %v0;
  ret;
}
"""


def words(gpu):
    return 32, 0, 0, 0, gpu.cudaChannelFormatKindUnsigned


def of_array(gpu, array):
    return {"resType": gpu.cudaResourceTypeArray, "res": {"array": [array]}}


def of_mipmap(gpu, mipmap):
    return {"resType": gpu.cudaResourceTypeMipmappedArray, "res": {"mipmap": [mipmap]}}


def of_line(gpu, pointer, size):
    return {"resType": gpu.cudaResourceTypeLinear, "res": {"linear": (pointer, words(gpu), size)}}


def of_rows(gpu, pointer, width, height, pitch):
    rows = pointer, words(gpu), width, height, pitch
    return {"resType": gpu.cudaResourceTypePitch2D, "res": {"pitch2D": rows}}


def create_mipmap(gpu, extent, levels, flags=0):
    return gpu.cudaMallocMipmappedArray.get([words(gpu)], extent, levels, flags)


def test_each_level_of_a_mipmap_halves_all_but_the_layers(runtime):
    for extent, flags, wanted, extents in (
        ((9, 0, 0), 0, 99, [(9, 0, 0), (4, 0, 0), (2, 0, 0), (1, 0, 0)]),
        ((5, 2, 8), 0, 99, [(5, 2, 8), (2, 1, 4), (1, 1, 2), (1, 1, 1)]),
        ((4, 2, 50), runtime.cudaArrayLayered, 99, [(4, 2, 50), (2, 1, 50), (1, 1, 50)]),
        ((8, 8, 6), runtime.cudaArrayCubemap, 2, [(8, 8, 6), (4, 4, 6)]),
        ((8, 8, 0), 0, 0, [(8, 8, 0)]),
    ):
        mipmap = create_mipmap(runtime, extent, wanted, flags)
        for number, expected in enumerate(extents):
            level = runtime.cudaGetMipmappedArrayLevel.get(mipmap, number)
            assert level == runtime.cu.cuMipmappedArrayGetLevel.get(mipmap, number)
            assert tuple(runtime.cudaArrayGetInfo.get(level)[1].values()) == expected
        with runtime.fails(codes.INVALID_VALUE):
            runtime.cudaGetMipmappedArrayLevel.get(mipmap, len(extents))


def test_a_mipmap_takes_and_returns_the_room_of_all_levels(runtime):
    mipmap = create_mipmap(runtime, (2048, 2048, 2048), 2)
    assert runtime.used() == 36 * GIB
    runtime.cudaMalloc.get(10 * GIB)
    with runtime.fails(codes.OUT_OF_MEMORY):  # Its first level fits.
        create_mipmap(runtime, (2048, 2048, 2048), 2)
    assert runtime.used() == 46 * GIB

    level = runtime.cudaGetMipmappedArrayLevel.get(mipmap, 1)
    with prints("mipmapped array"), runtime.fails(codes.INVALID_VALUE):
        runtime.cudaFreeArray(level)
    runtime.cudaFreeMipmappedArray(mipmap)
    assert runtime.used() == 10 * GIB
    for stale in (runtime.cudaArrayGetInfo.get, runtime.cu.cuArrayDestroy):
        with runtime.fails(codes.INVALID_HANDLE):
            stale(level)
    with runtime.fails(codes.INVALID_HANDLE):
        runtime.cu.cuMipmappedArrayDestroy(mipmap)


def test_both_apis_return_the_descriptions_of_a_texture(runtime):
    cu = runtime.cu
    mipmap = create_mipmap(
        runtime, (8, 8, 12), 3, runtime.cudaArrayLayered | runtime.cudaArrayCubemap
    )
    sampling = {
        "addressMode": [0, 2, 3],
        "filterMode": runtime.cudaFilterModeLinear,
        "readMode": runtime.cudaReadModeNormalizedFloat,
        "sRGB": 1,
        "borderColor": [0.25, 0.5, 0.75, 1],
        "normalizedCoords": 1,
        "maxAnisotropy": 4,
        "mipmapFilterMode": runtime.cudaFilterModeLinear,
        "mipmapLevelBias": 0.5,
        "minMipmapLevelClamp": 0.25,
        "maxMipmapLevelClamp": 1.5,
        "disableTrilinearOptimization": 1,
        "seamlessCubemap": 1,
    }
    view = {"format": runtime.cudaResViewFormatUnsignedChar4, "width": 8, "height": 8, "depth": 12}
    view |= {"firstMipmapLevel": 1, "lastMipmapLevel": 2, "firstLayer": 6, "lastLayer": 11}
    texture = runtime.cudaCreateTextureObject.get(of_mipmap(runtime, mipmap), sampling, view)

    assert runtime.cudaGetTextureObjectTextureDesc.get(texture) == sampling
    for get in (runtime.cudaGetTextureObjectResourceViewDesc, cu.cuTexObjectGetResourceViewDesc):
        assert get.get(texture).items() >= view.items()
    for get in (runtime.cudaGetTextureObjectResourceDesc, cu.cuTexObjectGetResourceDesc):
        assert list(get.get(texture)["res"]["mipmap"].values()) == [mipmap]
    found = cu.cuTexObjectGetTextureDesc.get(texture)
    flags = "SRGB NORMALIZED_COORDINATES DISABLE_TRILINEAR_OPTIMIZATION SEAMLESS_CUBEMAP"
    assert found["flags"] == sum(getattr(cu, f"CU_TRSF_{flag}") for flag in flags.split())
    assert all(found[name] == sampling[name] for name in found.keys() & sampling.keys())


def test_resources_in_memory_and_surfaces_come_back_as_given(runtime):
    pointer, channels = (
        runtime.cudaMalloc.get(4096),
        dict(zip("xyzwf", words(runtime), strict=True)),
    )
    for resource, name, rest in (
        (of_line(runtime, pointer, 400), "linear", [400]),
        (of_rows(runtime, pointer, 5, 7, 64), "pitch2D", [5, 7, 64]),
    ):
        texture = runtime.cudaCreateTextureObject.get(resource, {}, None)
        found = runtime.cudaGetTextureObjectResourceDesc.get(texture)
        assert found["resType"] == resource["resType"]
        assert list(found["res"][name].values()) == [pointer, channels, *rest]
        found = runtime.cu.cuTexObjectGetResourceDesc.get(texture)["res"][name]
        assert list(found.values()) == [pointer, runtime.cu.CU_AD_FORMAT_UNSIGNED_INT32, 1, *rest]
        with runtime.fails(codes.INVALID_VALUE):
            runtime.cudaGetTextureObjectResourceViewDesc.get(texture)

    array = create_array(runtime, 4, 4, flags=runtime.cudaArraySurfaceLoadStore)
    surface = runtime.cudaCreateSurfaceObject.get(of_array(runtime, array))
    for get in (runtime.cudaGetSurfaceObjectResourceDesc, runtime.cu.cuSurfObjectGetResourceDesc):
        assert list(get.get(surface)["res"]["array"].values()) == [array]


def test_a_wrong_description_is_refused_with_its_cause(runtime):
    pointer, host = runtime.cudaMalloc.get(4096), np.zeros(2048, np.uint8)
    array = of_array(runtime, create_array(runtime, 4, 4))
    view = {"width": 4, "height": 4}
    for cause, resource, sampling, resource_view in (
        ("multiple of 512", of_line(runtime, pointer + 4, 16), {}, None),
        ("not in one allocation", of_line(runtime, pointer, 4100), {}, None),
        ("not in one allocation", of_line(runtime, host.ctypes.data + 511 & ~511, 16), {}, None),
        ("not in one allocation", of_rows(runtime, pointer, 8, 65, 64), {}, None),
        ("elements, not 0", of_line(runtime, pointer, 3), {}, None),
        ("elements, not", of_line(runtime, pointer, 2**63), {}, None),
        ("pitch", of_rows(runtime, pointer, 8, 2, 48), {}, None),
        ("pitch", of_rows(runtime, pointer, 9, 2, 32), {}, None),
        ("not within", of_rows(runtime, pointer, 8, 0, 32), {}, None),
        ("only an array", of_line(runtime, pointer, 16), {}, view),
        ("needs a cubemap", array, {"seamlessCubemap": 1}, None),
        ("normalised", of_mipmap(runtime, create_mipmap(runtime, (4, 4, 0), 2)), {}, None),
        ("extent", array, {}, view | {"width": 5}),
        ("bytes", array, {}, view | {"format": runtime.cudaResViewFormatFloat4}),
        ("levels", array, {}, view | {"lastMipmapLevel": 1}),
        ("layers", array, {}, view | {"lastLayer": 1}),
    ):
        with prints(cause), runtime.fails(codes.INVALID_VALUE):
            runtime.cudaCreateTextureObject.get(resource, sampling, resource_view)
    with prints("returns floats"), runtime.fails(INVALID_FILTER):
        runtime.cudaCreateTextureObject.get(array, {"filterMode": 1}, None)
    with prints("block-compressed"), runtime.fails(codes.NOT_SUPPORTED):
        compressed = view | {"format": runtime.cudaResViewFormatUnsignedBlockCompressed1}
        runtime.cudaCreateTextureObject.get(array, {}, compressed)
    with prints("needs an array"), runtime.fails(codes.INVALID_VALUE):
        runtime.cudaCreateSurfaceObject.get(of_line(runtime, pointer, 16))
    with runtime.fails(codes.INVALID_HANDLE):
        runtime.cudaCreateTextureObject.get(of_array(runtime, pointer), {}, None)
    for arguments in ((None, {}), (array, None), ({"resType": 4}, {}), (array, {"readMode": 2})):
        with runtime.fails(codes.INVALID_VALUE):
            runtime.cudaCreateTextureObject.get(*arguments, None)


def test_objects_end_once_or_with_their_context(runtime):
    array = of_array(runtime, create_array(runtime, 4, 4))
    texture, survivor = (runtime.cudaCreateTextureObject.get(array, {}, None) for _ in range(2))
    surface = runtime.cudaCreateSurfaceObject.get(array)
    mipmap = create_mipmap(runtime, (4, 4, 0), 2)
    for destroy, own, other in (
        (runtime.cudaDestroyTextureObject, texture, surface),
        (runtime.cudaDestroySurfaceObject, surface, survivor),
    ):
        destroy(0)
        destroy(own)
        for wrong in (own, other):
            with prints("not a live"), runtime.fails(codes.INVALID_VALUE):
                destroy(wrong)
    runtime.cudaDeviceReset()
    with runtime.fails(codes.INVALID_VALUE):
        runtime.cudaGetTextureObjectTextureDesc.get(survivor)
    with runtime.fails(codes.INVALID_HANDLE):
        runtime.cudaGetMipmappedArrayLevel.get(mipmap, 0)


def test_a_queued_kernel_still_has_a_texture_that_is_then_destroyed(runtime):
    cu, values = runtime.cu, np.arange(100, 132, dtype=np.uint32)
    texture = runtime.cudaCreateTextureObject.get(
        of_line(runtime, runtime.put(values), 128), {}, None
    )
    out, stream = runtime.cudaMalloc.get(128), runtime.stream()
    function = cu.cuModuleGetFunction.get(cu.cuModuleLoadData.get(FETCH), b"fetch")
    arguments = [np.array(value, np.uint64) for value in (texture, out)]
    with runtime.holding(stream, briefly=True):
        cu.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, None)
        runtime.cudaDestroyTextureObject(texture)
    runtime.cudaStreamSynchronize(stream)
    assert_array_equal(runtime.read(out, 128).view(np.uint32), values)


def test_the_widest_linear_texture_is_the_one_that_the_card_reports(runtime):
    width = runtime.cudaDeviceGetTexture1DLinearMaxWidth.get([words(runtime)], 0)
    assert width == 2**28
    pointer = runtime.cudaMalloc.get(4 * width + 4)
    runtime.cudaCreateTextureObject.get(of_line(runtime, pointer, 4 * width), {}, None)
    with runtime.fails(codes.INVALID_VALUE):
        runtime.cudaCreateTextureObject.get(of_line(runtime, pointer, 4 * width + 4), {}, None)
