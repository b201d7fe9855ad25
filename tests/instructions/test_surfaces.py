"""suld, sust, sured and suq."""

import numpy as np
import pytest
from instructions.harness.driver import CudaError
from instructions.harness.textures import (
    FORMATS,
    Objects,
    Sampling,
    address,
    bits,
    random_texels,
    run_on,
)
from numpy.testing import assert_array_equal

ILLEGAL_ADDRESS, MISALIGNED = 700, 716
GEOMETRIES = ["1d", "2d", "3d", "a1d", "a2d"]
VECTORS = [(n, size) for n in (1, 2, 4) for size in (1, 2, 4, 8) if n * size <= 16]


@pytest.fixture
def objects(any_gpu):
    return Objects(any_gpu.driver)


def inputs_for(geometry, x, y, z):
    return {"a1d": [z, x, y, y], "a2d": [z, x, y, y]}.get(geometry, [x, y, z, z])


def places(texels, margin=0):
    """x, y and z of each texel, and of those up to `margin` outside, in the axes that it has."""
    axes = [np.arange(-margin, n + margin) if n > 1 else [0] for n in texels.shape[:3]]
    return np.reshape(np.meshgrid(*axes, indexing="ij"), (3, -1))[::-1]


def registers(count, size):
    """(the vector, PTX that fills it from %r8 to %r11, PTX that moves it to %r16 to %r19)"""
    names = [f"%{ {1: 'h', 2: 'h', 4: 'r2', 8: 'rd1'}[size] }{i}" for i in range(count)]
    scratch = ".local .align 16 .b8 scratch[16];"
    fill = "st.local.v4.b32 [scratch], {%r8, %r9, %r10, %r11};"
    drain = "st.local.v4.b32 [scratch], {0, 0, 0, 0};"
    for i, name in enumerate(names):
        fill += f"ld.local.b{8 * size} {name}, [scratch+{i * size}];"
        drain += f"st.local.b{8 * size} [scratch+{i * size}], {name};"
    drain += "ld.local.v4.b32 {%r16, %r17, %r18, %r19}, [scratch]"
    return f"{{{', '.join(names)}}}", scratch + fill, scratch + drain


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_every_vector_is_loaded_and_stored_at_a_byte_offset(any_gpu, objects, geometry):
    for count, size in VECTORS:
        channel = min(count * size, 4)
        old = random_texels(geometry, f"u{channel}", count * size // channel)
        new = random_texels(geometry, f"u{channel}", count * size // channel, seed=1)
        surface, array = objects.surface(geometry, old)
        x, y, z = places(old)
        inputs = inputs_for(geometry, x * count * size, y, z)
        vector, fill, drain = registers(count, size)
        form = f"b.{geometry}{f'.v{count}' if count > 1 else ''}.b{8 * size}.trap"

        text = f"suld.{form} {vector}, {address(geometry)}; {drain}"
        found = run_on(any_gpu, surface, text, inputs).view(np.uint8)
        assert_array_equal(found[:, : count * size], old.reshape(len(x), -1).view(np.uint8))

        data = np.full((len(x), 16), 0xAA, np.uint8)
        data[:, : count * size] = new.reshape(len(x), -1).view(np.uint8)
        text = f"{fill} sust.{form} {address(geometry)}, {vector}"
        run_on(any_gpu, surface, text, [*inputs, *data.view(np.uint32).T])
        assert_array_equal(objects.copy(array, old, download=True), new)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_outside_the_surface_accesses_are_clamped_or_dropped(any_gpu, objects, geometry):
    texels = random_texels(geometry, "u4", 1)
    surface, array = objects.surface(geometry, texels)
    x, y, z = places(texels, margin=1)
    if geometry[0] == "a":
        z = z % 2**32  # A layer's number has no sign.
    near = tuple(np.clip(i, 0, n - 1) for i, n in zip((z, y, x), texels.shape, strict=False))
    inside = (near[0] == z) & (near[1] == y) & (near[2] == x)
    inputs, place = inputs_for(geometry, 4 * x, y, z), address(geometry)

    text = f"""suld.b.{geometry}.b32.clamp {{%r16}}, {place};
               mov.b32 %r17, 5; suld.b.{geometry}.b32.zero {{%r17}}, {place}"""
    found = run_on(any_gpu, surface, text, inputs)
    assert_array_equal(found[:, 0], texels[near][:, 0])
    assert_array_equal(found[:, 1], np.where(inside, texels[near][:, 0], 0))

    outside = [column[~inside] for column in inputs]
    for boundary in ("zero", "clamp"):
        run_on(any_gpu, surface, f"sust.b.{geometry}.b32.{boundary} {place}, {{%r16}}", outside)
        if boundary == "clamp":
            texels[tuple(i[~inside] for i in near)] = 0
        assert_array_equal(objects.copy(array, texels.copy(), download=True), texels)


@pytest.mark.parametrize("dtype", FORMATS)
def test_a_formatted_store_converts_to_the_surfaces_format(any_gpu, objects, dtype):
    for channels in (1, 2, 4):
        texels = random_texels("2d", dtype, channels)
        surface, array = objects.surface("2d", texels)
        x, y, _ = places(texels)
        values = random_texels("2d", dtype[0] + "4", seed=2).reshape(-1, 4)
        expected = values
        if dtype[0] != "f":
            values >>= np.arange(len(x), dtype=values.dtype)[:, None] % 32
            expected = np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max)
        text = "sust.p.2d.v4.b32.trap [%rd8, {%r4, %r5}], {%r6, %r7, %r8, %r9}"
        run_on(any_gpu, surface, text, [x, y, *values.T])
        found = objects.copy(array, texels, download=True).reshape(-1, channels)
        assert_array_equal(found, expected[:, :channels].astype(dtype))


@pytest.mark.parametrize(
    ("form", "dtype", "function"),
    [
        ("b.add.2d.u32", "u4", np.add),
        ("b.add.2d.u64", "u8", np.add),
        ("b.min.2d.s32", "i4", np.minimum),
        ("b.min.2d.u64", "u8", np.minimum),
        ("b.max.2d.u32", "u4", np.maximum),
        ("b.max.2d.s64", "i8", np.maximum),
        ("b.and.2d.b32", "u4", np.bitwise_and),
        ("b.or.2d.b32", "u4", np.bitwise_or),
        ("p.add.2d.b32", "i4", np.add),
        ("p.min.2d.b32", "i4", np.minimum),
        ("p.min.2d.b32", "u4", np.minimum),
        ("p.max.2d.b64", "i8", np.maximum),
    ],
)
def test_reductions(any_gpu, objects, form, dtype, function):
    size = int(dtype[1])
    texels = random_texels("2d", dtype[0] + "4", size // 4)
    surface, array = objects.surface("2d", texels)
    rng = np.random.default_rng(3)
    x, y = rng.integers(6, size=(2, 150))
    words = rng.integers(2**32, size=(150, size // 4), dtype=np.uint32)
    text = f"mov.b64 %rd1, {{%r6, %r7}}; sured.{form}.trap [%rd8, {{%r4, %r5}}], "
    scale = size if form[0] == "b" else 1
    inputs = [x * scale, y, words[:, 0], words[:, -1]]
    run_on(any_gpu, surface, text + ("%rd1" if size == 8 else "%r6"), inputs)
    function.at(texels.view(dtype)[0, :, :, 0], (y, x), words.view(dtype)[:, 0])
    assert_array_equal(objects.copy(array, texels.copy(), download=True), texels)


def test_queries(any_gpu, objects):
    def ask(geometry, *queries):
        surface, _ = objects.surface(geometry, random_texels(geometry))
        text = ";".join(f"suq.{query}.b32 %r{16 + i}, [%rd8]" for i, query in enumerate(queries))
        return run_on(any_gpu, surface, text, [[0]])[0, : len(queries)].tolist()

    assert ask("3d", "width", "height", "depth", "array_size") == [7, 6, 5, 0]
    assert ask("a2d", "array_size", "memory_layout") == [5, 0]


@pytest.mark.usefixtures("softwarp_only")
@pytest.mark.parametrize(
    "text",
    [
        "suld.b.3d.b32.trap {%r16}, PLACE",
        "sust.b.3d.b32.trap PLACE, {%r16}",
        "sured.b.add.3d.u32.trap PLACE, 1",
    ],
)
@pytest.mark.parametrize(
    ("place", "code", "cause"),
    [
        ((28, 0, 0), ILLEGAL_ADDRESS, "(28, 0, 0) is outside the surface of 28 bytes x 6 x 5"),
        ((-4, 0, 0), ILLEGAL_ADDRESS, "outside the surface"),
        ((0, 6, 0), ILLEGAL_ADDRESS, "outside the surface"),
        ((0, 0, -(2**31)), ILLEGAL_ADDRESS, "outside the surface"),
        ((3, 0, 0), MISALIGNED, "x counts bytes"),
    ],
)
def test_a_bad_access_faults_and_names_its_thread(
    any_gpu, objects, capfd, text, place, code, cause
):
    surface, _ = objects.surface("3d", random_texels("3d", "u4", 1))
    inputs = np.zeros((4, 40), int)
    inputs[:3, 37] = place
    with pytest.raises(CudaError) as caught:
        run_on(any_gpu, surface, text.replace("PLACE", address("3d")), bits(inputs))
    assert caught.value.code == code
    message = capfd.readouterr().err
    assert cause in message
    assert "thread (37,0,0)" in message


@pytest.mark.usefixtures("softwarp_only")
def test_a_texture_is_no_surface(any_gpu, objects, capfd):
    texture = objects.texture("1d", random_texels("1d"), Sampling())
    with pytest.raises(CudaError) as caught:
        run_on(any_gpu, texture, "sust.b.1d.b32.zero [%rd8, {%r4}], {%r4}", [[0]])
    assert caught.value.code == ILLEGAL_ADDRESS
    assert "not a live surface object" in capfd.readouterr().err
