"""tex, tld4 and txq. Coordinates are short binary fractions, so that scaling them is exact."""

import contextlib
import itertools
from ctypes import c_uint64
from dataclasses import replace

import numpy as np
import pytest
from instructions.harness import sampling as reference
from instructions.harness.driver import CudaError
from instructions.harness.textures import (
    BORDER,
    CLAMP,
    FORMATS,
    MIRROR,
    WRAP,
    Objects,
    Sampling,
    address,
    bits,
    packed,
    random_texels,
    run_on,
)
from numpy.testing import assert_allclose, assert_array_equal

THREADS = 500
RESULT = "{%r16, %r17, %r18, %r19}"
COLOUR = (0.25, -0.5, 0.75, 1)
MODES = [
    (WRAP, MIRROR, BORDER),
    (MIRROR, BORDER, CLAMP),
    (BORDER, CLAMP, WRAP),
    (CLAMP, WRAP, MIRROR),
]
ILLEGAL_ADDRESS, ILLEGAL_INSTRUCTION, NOT_SUPPORTED = 700, 715, 801


@pytest.fixture
def objects(gpu):
    return Objects(gpu.driver)


def fractions(seed, low, high, count=3, steps=4096):
    rng = np.random.default_rng(seed)
    return list(rng.integers(low * steps, high * steps, (count, THREADS)) / steps)


def integers(seed, low, high, count=3):
    return list(np.random.default_rng(seed).integers(low, high, (count, THREADS)))


def directions(seed):
    """Their major axes are powers of two, so that the projection is exact too."""
    (face,), (u, v) = integers(seed, 0, 6, 1), fractions(seed + 1, 1 / 1024, 1, 2, 1024)
    return [axis * 4 for axis in reference.direction(face, u, v)]


def inputs_for(geometry, seed, low, high):
    """The instruction's first four inputs, then the coordinates and the slice that they mean."""
    (layer,) = integers(seed, 0, 7, 1)
    given = directions(seed) if "cube" in geometry else fractions(seed, low, high)
    inputs = [layer, *given] if geometry[0] == "a" else [*given, layer]
    if "cube" not in geometry:
        return inputs, given[: int(geometry[-2])], layer if geometry[0] == "a" else 0
    face, *coordinates = reference.project(*given)
    return inputs, coordinates, face + (6 * np.minimum(layer, 2) if geometry == "acube" else 0)


def tex(gpu, texture, geometry, inputs, form="v4.f32.f32", mipmap="", rest=""):
    text = f"tex{mipmap}.{geometry}.{form} {RESULT}, {address(geometry)}{rest}"
    return run_on(gpu, texture, text, inputs)


def assert_close(words, expected):
    assert_allclose(words.view(np.float32)[:, : expected.shape[1]], expected, atol=1e-6, rtol=0)


def mipmap_of(geometry, count=4):
    shapes = [(8 >> i if geometry == "3d" else 5, 4 >> i or 1, 13 >> i) for i in range(count)]
    return [random_texels(geometry, shape=shape, seed=i) for i, shape in enumerate(shapes)]


@pytest.mark.parametrize("geometry", ["1d", "2d", "3d", "a1d", "a2d"])
def test_every_address_mode_and_filter(gpu, objects, geometry):
    texels = random_texels(geometry)
    for modes, linear, normalized in itertools.product(MODES, (False, True), (False, True)):
        sampling = Sampling(modes, linear, normalized, border=COLOUR)
        inputs, at, layer = inputs_for(geometry, 1, *((-2.5, 2.5) if normalized else (-2, 9)))
        found = tex(gpu, objects.texture(geometry, texels, sampling), geometry, inputs)
        assert_close(found, reference.fetch(texels, sampling, at, layer))


def test_the_guides_table_lookup_has_weights_of_eight_bits(gpu, objects):
    texture = objects.texture("1d", np.float32([0, 256]).reshape(1, 1, 2, 1), Sampling(linear=True))
    x = 0.5 + np.array([0, 0.4, 0.6, 1, 100.49, 100.51, 255.4, 255.6]) / 256
    found = tex(gpu, texture, "1d", [x]).view(np.float32)
    assert_array_equal(found[:, 0], [0, 0, 1, 1, 100, 101, 255, 256])


@pytest.mark.parametrize("dtype", FORMATS)
def test_every_format_in_both_read_modes(gpu, objects, dtype):
    for channels, as_integer in itertools.product((1, 2, 4), (False, True)):
        texels = random_texels("2d", dtype, channels)
        floats = dtype[0] == "f" or (dtype[1] != "4" and not as_integer)
        if dtype[0] != "f":
            texels[0, 0, :2, 0] = np.iinfo(dtype).min, np.iinfo(dtype).max
        sampling = Sampling(as_integer=as_integer)
        y, x = np.indices((6, 7)).reshape(2, -1) + 0.5
        form = f"v4.{'f' if floats else dtype[0].replace('i', 's')}32.f32"
        found = tex(gpu, objects.texture("2d", texels, sampling), "2d", [x, y], form)
        expected = reference.fetch(texels, sampling, [x, y])
        assert_array_equal(found[:, :channels], bits(expected if floats else expected.astype(int)))
        assert (
            found[:, channels:] == bits(np.array([0, 0, 0, 1], "f4" if floats else int))[channels:]
        ).all()


@pytest.mark.parametrize(
    ("dtype", "srgb"), [("u1", False), ("i2", False), ("f2", False), ("u1", True)]
)
def test_texels_are_converted_before_they_are_filtered(gpu, objects, dtype, srgb):
    texels, sampling = random_texels("2d", dtype), Sampling(linear=True, srgb=srgb)
    inputs, at, _ = inputs_for("2d", 2, 0, 7)
    found = tex(gpu, objects.texture("2d", texels, sampling), "2d", inputs)
    assert_close(found, reference.fetch(texels, sampling, at))


def test_an_integer_texture_has_an_integer_border(gpu, objects):
    sampling = Sampling((BORDER,) * 3, as_integer=True, border=(7, 8, 9, 200))
    texture = objects.texture("1d", random_texels("1d", "u1"), sampling)
    assert_array_equal(tex(gpu, texture, "1d", [[-0.5, 7.0]], "v4.u32.f32"), [sampling.border] * 2)


def test_linear_memory_is_indexed_and_reads_as_zero_outside(gpu, objects):
    texels = random_texels("1d", "i2", shape=(1, 1, 300))
    (x,) = integers(3, -50, 350, 1)
    x[:2] = -(2**31), 2**31 - 1
    texture = objects.linear(texels, Sampling((WRAP,) * 3, as_integer=True))
    expected = np.where(((x >= 0) & (x < 300))[:, None], texels[0, 0, x % 300], 0)
    assert_array_equal(tex(gpu, texture, "1d", [x], "v4.s32.s32"), bits(expected))


def test_integer_coordinates_name_one_texel_of_one_level(gpu, objects):
    levels = mipmap_of("3d", 2)
    texture = objects.mipmapped("3d", levels, Sampling(linear=True, normalized=True))
    x, y, z, level = integers(4, 0, 2, 4)
    found = tex(gpu, texture, "3d", [x + 4, y, z + 2, level], "v4.f32.s32", ".level", ", %r7")
    assert_close(found, np.where(level[:, None], *(t[z + 2, y, x + 4] for t in levels[::-1])))


def test_pitched_memory_is_sampled_like_an_array(gpu, objects):
    texels = random_texels("2d", channels=2)
    sampling = Sampling((WRAP, MIRROR, CLAMP), linear=True, normalized=True)
    inputs, at, _ = inputs_for("2d", 5, -2, 2)
    found = tex(gpu, objects.pitched(texels, sampling, 96), "2d", inputs)
    assert_close(found, reference.fetch(texels, sampling, at))


@pytest.mark.parametrize("geometry", ["cube", "acube"])
def test_cubemaps(gpu, objects, geometry):
    texels = random_texels(geometry)
    inputs, at, face = inputs_for(geometry, 6, 0, 1)
    for linear, mode in itertools.product((False, True), (CLAMP, WRAP)):
        sampling = Sampling((mode,) * 3, linear, normalized=True)
        found = tex(gpu, objects.texture(geometry, texels, sampling), geometry, inputs)
        assert_close(found, reference.fetch(texels, sampling, at, face))


@pytest.mark.parametrize("size", [1, 2, 7])
def test_seamless_filtering_crosses_edges_and_corners(gpu, objects, size):
    texels = random_texels("cube", shape=(0, 0, size))
    inputs, at, face = inputs_for("cube", 7, 0, 1)
    sampling = Sampling((BORDER,) * 3, linear=True, normalized=True, seamless=True)
    found = tex(gpu, objects.texture("cube", texels, sampling), "cube", inputs)
    assert_close(found, reference.fetch_seamlessly(texels, face, *at))


@pytest.mark.parametrize("geometry", ["1d", "2d", "3d", "a1d", "a2d", "cube", "acube"])
def test_explicit_levels_are_biased_clamped_and_blended(gpu, objects, geometry):
    levels = mipmap_of(geometry)
    inputs, at, layer = inputs_for(geometry, 8, -1, 2)
    (level,) = fractions(9, -1, 5, 1, 256)
    plain = Sampling((WRAP, MIRROR, CLAMP), linear=True, normalized=True)
    for changes in (
        {},
        {"blend": True},
        {"blend": True, "bias": 0.75, "lowest": 0.5, "highest": 2.25},
    ):
        sampling = replace(plain, **changes)
        texture = objects.mipmapped(geometry, levels, sampling)
        found = tex(gpu, texture, geometry, [*inputs, level], mipmap=".level", rest=", %r8")
        fetched = [reference.fetch(texels, sampling, at, layer) for texels in levels]
        assert_close(found, reference.blend_levels(fetched, sampling, level))


@pytest.mark.parametrize("geometry", ["1d", "a2d", "3d", "cube"])
def test_the_longer_gradient_chooses_the_level(gpu, objects, geometry):
    """Each level holds its own number, so a fetch returns the level of detail."""
    levels = [np.full_like(texels, i) for i, texels in enumerate(mipmap_of(geometry))]
    texture = objects.mipmapped(geometry, levels, Sampling(normalized=True, blend=True))
    inputs, at, _ = inputs_for(geometry, 10, 0, 1)
    gradients = np.array(fractions(11, -0.5, 0.5, 6)).reshape(2, 3, -1)
    vectors = [[8 + 3 * i + axis % 3 for axis in range(4)] for i in range(2)]
    length = {"1d": 1, "a2d": 2}.get(geometry, 4)
    rest = "".join(f", {{{', '.join(f'%r{r}' for r in v[:length])}}}" for v in vectors)
    found = tex(
        gpu, texture, geometry, [*inputs, *gradients.reshape(6, -1)], mipmap=".grad", rest=rest
    )

    if geometry == "cube":
        moved = [reference.project(*(inputs[:3] + 1e-7 * each))[1:] for each in gradients]
        gradients = (np.array(moved) - at) / 1e-7
    sizes = np.reshape(levels[0].shape[2::-1][: len(at)], (-1, 1))
    expected = np.log2(np.linalg.norm(gradients[:, : len(at)] * sizes, axis=1).max(axis=0))
    assert_allclose(found.view(np.float32)[:, 0], np.clip(expected, 0, 3), atol=1 / 256)


def test_anisotropic_filtering_is_refused_where_it_would_matter(gpu, objects, softwarp_only, capfd):
    texels = np.full((1, 8, 8, 4), 7, np.float32)
    texture = objects.mipmapped("2d", [texels], Sampling(normalized=True, anisotropy=8))

    def fetch(dx, dy):
        inputs = [[0.5], [0.5], [dx], [0.0], [0.0], [dy]]
        text = f"tex.grad.2d.v4.f32.f32 {RESULT}, {address('2d')}, {{%r6, %r7}}, {{%r8, %r9}}"
        return run_on(gpu, texture, text, inputs).view(np.float32)

    assert fetch(0.25, 0.25).tolist() == [[7] * 4]
    with pytest.raises(CudaError) as caught:
        fetch(0.5, 0.125)
    assert caught.value.code == 801  # CUDA_ERROR_NOT_SUPPORTED
    assert "anisotropic filtering" in capfd.readouterr().err


def test_offsets_move_by_whole_texels(gpu, objects):
    texels, offsets = random_texels("3d"), integers(12, -8, 8)
    inputs, at, _ = inputs_for("3d", 13, -1, 2)
    for modes in MODES:
        sampling = Sampling(modes, linear=True, normalized=True, border=COLOUR)
        texture = objects.texture("3d", texels, sampling)
        found = tex(gpu, texture, "3d", inputs + offsets, rest=", {%r8, %r9, %r10, %r10}")
        assert_close(found, reference.fetch(texels, sampling, at, 0, offsets))


@pytest.mark.parametrize("geometry", ["2d", "a2d", "cube"])
def test_gather_returns_one_channel_counter_clockwise_from_the_lower_left(gpu, objects, geometry):
    texels, sampling = random_texels(geometry), Sampling(MODES[3], normalized=True)
    inputs, at, layer = inputs_for(geometry, 14, -1, 2)
    texture = objects.texture(geometry, texels, sampling)
    corners = reference.footprint(texels, replace(sampling, linear=True), at, layer)
    upper_left, lower_left, upper_right, lower_right = (values for values, _ in corners)
    expected = np.stack([lower_left, lower_right, upper_right, upper_left], axis=1)
    for channel, name in enumerate("rgba"):
        text = f"tld4.{name}.{geometry}.v4.f32.f32 {RESULT}, {address(geometry)}"
        assert_close(run_on(gpu, texture, text, inputs), expected[..., channel])


def test_half_results_and_the_residency_predicate(gpu, objects):
    texels = random_texels("1d")
    texture, x = objects.texture("1d", texels, Sampling()), np.arange(7.0)
    for text in (
        "tex.1d.v2.f16x2.f32 {%r16, %r17}|%p1, [%rd8, {%r4}]",
        """tex.1d.v4.f16.f32 {%h0, %h1, %h2, %h3}|%p1, [%rd8, {%r4}];
           mov.b32 %r16, {%h0, %h1}; mov.b32 %r17, {%h2, %h3}""",
    ):
        found = run_on(gpu, texture, f"{text}; selp.b32 %r18, 1, 0, %p1", [x])
        assert_array_equal(found.view(np.float16)[:, :4], texels[0, 0].astype(np.float16))
        assert found[:, 2].all()


def test_lanes_may_differ_in_their_texture_and_results_may_replace_operands(gpu, objects):
    tables = [random_texels("2d", seed=seed) for seed in range(40)]
    textures = np.array([objects.texture("2d", texels, Sampling()) for texels in tables])
    which, x, y = integers(15, 0, 40, 1)[0], *integers(16, 0, 6, 2)
    text = f"""mov.b32 %r17, %r4; mov.b32 %r16, %r5; setp.ne.u32 %p1, lane, 3;
        @%p1 tex.2d.v4.f32.f32 {RESULT}, [%rd8, {{%r17, %r16}}]"""
    found = run_on(gpu, textures[which], text, [x + 0.5, y + 0.5])
    expected = np.array(tables)[which, 0, y, x]
    expected[3::32] = np.stack([y + 0.5, x + 0.5, 0 * x, 0 * x], axis=1)[3::32]
    assert_close(found, expected)


def test_a_view_changes_format_levels_and_layers(gpu, objects):
    levels = mipmap_of("a2d")
    signed_4x32 = 0x12
    view = packed("4Q4I", signed_4x32, 13, 4, 5, 1, 2, 2, 3)
    texture = objects.mipmapped("a2d", levels, Sampling(normalized=True), view)
    layer, level = np.indices((3, 3)).reshape(2, -1)
    inputs = [layer, *np.zeros((3, 9)), level.astype(float)]
    found = tex(gpu, texture, "a2d", inputs, "v4.s32.f32", ".level", ", %r8")
    expected = [
        levels[min(1 + i, 2)][min(2 + z, 3), 0, 0] for z, i in zip(layer, level, strict=True)
    ]
    assert_array_equal(found, bits(expected))


@pytest.mark.parametrize("geometry", ["3d", "acube"])
def test_wild_coordinates_stay_within_the_texture(gpu, objects, geometry):
    levels = [np.full_like(texels, 0.5) for texels in mipmap_of(geometry)]
    inputs = integers(17, 0, 2**32, 5)
    for column in inputs:
        column[::3] = np.random.default_rng(column).choice(
            bits([np.nan, np.inf, -np.inf, 0, 3e38]), 167
        )
    for modes in MODES:
        seamless = geometry == "acube" and modes == MODES[0]
        sampling = Sampling(modes, True, True, seamless=seamless, border=(0.5,) * 4, blend=True)
        texture = objects.mipmapped(geometry, levels, sampling)
        found = tex(gpu, texture, geometry, inputs, mipmap=".level", rest=", %r8")
        assert_close(found, np.full((THREADS, 4), 0.5))


def test_queries(gpu, objects):
    def ask(texture, *queries):
        text = ";".join(
            f"txq.{query}.b32 %r{16 + i}, [%rd8]{', %r4' if 'level.' in query else ''}"
            for i, query in enumerate(queries)
        )
        return run_on(gpu, texture, text, [[2]])[0, : len(queries)].tolist()

    volume = objects.mipmapped("3d", mipmap_of("3d"), Sampling(linear=True, normalized=True))
    assert ask(volume, "width", "height", "depth", "array_size") == [13, 4, 8, 0]
    assert ask(volume, "level.width", "level.height", "level.depth") == [3, 1, 2]
    assert ask(volume, "num_mipmap_levels", "normalized_coords", "filter_mode") == [4, 1, 1]
    cubes = objects.texture("acube", random_texels("acube"), Sampling())
    assert ask(cubes, "array_size", "normalized_coords", "filter_mode", "num_samples") == [
        3,
        0,
        0,
        0,
    ]


@pytest.mark.usefixtures("softwarp_only")
@pytest.mark.parametrize(
    "case", ["zero", "pointer", "surface", "destroyed", "freed", "foreign", "flat"]
)
def test_a_wrong_texture_faults(any_gpu, capfd, case):
    driver, texels = any_gpu.driver, random_texels("2d")
    objects = Objects(driver)
    surface, array = objects.surface("2d", texels)
    texture = objects.create(packed("2Q", 0, array.value), Sampling())
    if case == "destroyed":
        driver.call("cuTexObjectDestroy", c_uint64(texture))
    if case == "freed":
        large = objects.array("2d", random_texels("2d", shape=(1, 512, 512)))
        texture = objects.create(packed("2Q", 0, large.value), Sampling())
        driver.call("cuArrayDestroy", large)
    wrong = {"zero": 0, "pointer": objects.upload(texels), "surface": surface}.get(case, texture)
    context = driver.context() if case == "foreign" else contextlib.nullcontext()
    with context, pytest.raises(CudaError) as caught:
        tex(any_gpu, np.uint64(wrong), "cube" if case == "flat" else "3d", [[1.0]] * 4)
    assert caught.value.code == (ILLEGAL_INSTRUCTION if case == "flat" else ILLEGAL_ADDRESS)
    cause = {"freed": "has been freed", "flat": "not a cubemap"}.get(
        case, "not a live texture object"
    )
    assert cause in capfd.readouterr().err


@pytest.mark.usefixtures("softwarp_only")
@pytest.mark.parametrize(
    ("text", "name"),
    [
        (f"tex.2d.v4.f32.f32 {RESULT}, [%rd8, {{%r4, %r4}}], %r4", "depth comparison"),
        (f"tex.2dms.v4.f32.s32 {RESULT}, [%rd8, {{%r4, %r4, %r4, %r4}}]", "tex.2dms"),
        ("txq.channel_order.b32 %r16, [%rd8]", "txq.channel_order"),
    ],
)
def test_what_no_cuda_texture_has_is_refused_by_name(any_gpu, capfd, text, name):
    with pytest.raises(CudaError) as caught:
        run_on(any_gpu, np.uint64(0), text, [[0]])
    assert caught.value.code == NOT_SUPPORTED
    assert name in capfd.readouterr().err


@pytest.mark.usefixtures("softwarp_only")
def test_a_texture_reference_is_refused_by_name(any_gpu, capfd):
    with pytest.raises(CudaError) as caught:
        any_gpu.run(f"tex.1d.v4.f32.s32 {RESULT}, [old, {{lane}}];", header=".global .texref old;")
    assert caught.value.code == NOT_SUPPORTED
    assert "texture or surface reference 'old'" in capfd.readouterr().err
