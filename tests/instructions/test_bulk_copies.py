"""cp.async.bulk, with and without a tensor map."""

from ctypes import c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest
from instructions.harness.driver import CudaError
from instructions.harness.gpu import random_words, words
from instructions.harness.matrices import wait_for
from numpy.testing import assert_array_equal

HEADER = ".shared .align 1024 .b32 tiles[1024]; .shared .b64 signal;"
DONE = "mbarrier::complete_tx::bytes"
SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
START = f"""mov.u32 %r8, tiles; mad.lo.u32 %r9, thread, 4, %r8; setp.eq.u32 %p1, thread, 0;
    ld.global.u32 %r1, [my_out]; st.shared.u32 [%r9], %r1;
    @%p1 mbarrier.init.shared.b64 [signal], 1; fence.proxy.async; {SYNC}"""
SHOW = f"ld.shared.u32 %r1, [%r9]; st.global.u32 [my_out], %r1; {SYNC}"
FLUSH = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
U32, F32, PACKED_U4 = 2, 7, 14  # CUtensorMapDataType


def expecting(count):
    return f"@%p1 mbarrier.arrive.expect_tx.shared.b64 _, [signal], {count};"


class Tensor:
    """An array on the card, with its map. Sizes are listed outermost first, as NumPy has them."""

    def __init__(self, gpu, array, box, *, kind=U32, steps=None, swizzle=0, nan=0, shift=0):
        self.driver, self.array = gpu.driver, array.copy()
        self.address = self.driver.allocate(array.nbytes)
        self.host = c_void_p(self.array.ctypes.data)
        self.driver.call("cuMemcpyHtoD_v2", self.address, self.host, c_size_t(array.nbytes))
        room = np.zeros(192, np.uint8)
        self.map = room[-room.ctypes.data % 64 :][:128]
        sizes = [array.shape[-1] * (8 if kind == PACKED_U4 else 1), *array.shape[-2::-1]]
        lists = [(c_uint64, sizes), (c_uint64, array.strides[-2::-1]), (c_uint32, box[::-1])]
        lists.append((c_uint32, (steps or [1] * len(box))[::-1]))
        self.driver.call(
            "cuTensorMapEncodeTiled",
            c_void_p(self.map.ctypes.data),
            *(kind, len(box), c_uint64(self.address.value + shift)),
            *((each * len(values))(*values) for each, values in lists),
            *(0, swizzle, 0, nan),
        )

    def read(self):
        self.driver.call("cuMemcpyDtoH_v2", self.host, self.address, c_size_t(self.array.nbytes))
        return self.array


def at(corner):
    return f"[map, {{{', '.join(map(str, corner[::-1]))}}}]"


def load_box(gpu, tensor, corner, count, received=None, before=""):
    body = f"""{START} {before} {expecting(received or 4 * count)}
        @%p1 cp.async.bulk.tensor.{len(corner)}d.shared::cluster.global.{DONE}
            [%r8], {at(corner)}, [signal]; {wait_for("signal")} {SHOW}"""
    return gpu.run(body, header=HEADER, block=count, out=words(count), map=tensor.map)


@pytest.mark.parametrize("waits", [True, False])
def test_bytes_land_when_they_are_waited_for(hopper, softwarp_only, waits):
    data = random_words(64)
    body = f"""{START} {expecting(256)}
        @%p1 cp.async.bulk.shared::cluster.global.{DONE} [%r8], [data], 256, [signal];
        {wait_for("signal") if waits else "bar.sync 0;"} {SHOW}"""
    assert_array_equal(
        hopper.run(body, header=HEADER, block=64, out=words(64), data=data), data * waits
    )


def test_a_multicast_reaches_the_blocks_of_its_mask(hopper):
    data = random_words(32)
    body = f"""{START} mov.u32 %r10, %ctaid.x; setp.eq.u32 %p2, index, 0; setp.eq.u32 %p3, %r10, 2;
        selp.u32 %r11, 0, 128, %p3; {expecting("%r11")} mov.u16 %h1, 11;
        @%p2 cp.async.bulk.shared::cluster.global.{DONE}.multicast::cluster
            [%r8], [data], 128, [signal], %h1; {wait_for("signal")} {SHOW}"""
    got = hopper.run(body, header=HEADER, grid=4, cluster=4, out=words(128), data=data)
    assert_array_equal(got.reshape(4, 32), [data, data, 0 * data, data])


@pytest.mark.parametrize(
    ("copy", "expected"),
    [
        ("cp.async.bulk.global.shared::cta.bulk_group", lambda old, new: new),
        ("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32", np.add),
        ("cp.reduce.async.bulk.global.shared::cta.bulk_group.max.u32", np.maximum),
    ],
)
@pytest.mark.parametrize("flush", [FLUSH, ""])
def test_stores_land_by_the_end_of_the_block(hopper, copy, expected, flush):
    old, new = random_words(2, 32)
    data = old.copy()
    hopper.run(
        f"{START} @%p1 {copy} [data], [%r8], 128; {flush}", header=HEADER, out=new, data=data
    )
    assert_array_equal(data, expected(old, new))


@pytest.mark.parametrize("rank", range(1, 6))
def test_a_box_is_cut_from_the_tensor_and_padded_with_zeros(hopper, rank):
    rng = np.random.default_rng(rank)
    array = random_words(*(3, 2, 4, 5, 12)[-rank:])
    box, steps = [2, 2, 3, 5, 8][-rank:], [1, 1, 1, 2, 1][-rank:]
    padded = np.pad(array, 8)
    for _ in range(4):
        corner = [*rng.integers(-1, 3, rank - 1), 4 * rng.integers(-1, 3)]
        cut = tuple(slice(c + 8, c + 8 + n, s) for c, n, s in zip(corner, box, steps, strict=True))
        got = load_box(hopper, Tensor(hopper, array, box, steps=steps), corner, padded[cut].size)
        assert_array_equal(got, padded[cut].ravel())


@pytest.mark.parametrize("swizzle", [1, 2, 3])
def test_swizzles_follow_the_manuals_tables(hopper, swizzle):
    array = random_words(16, 4 << swizzle)
    got = load_box(hopper, Tensor(hopper, array, array.shape, swizzle=swizzle), [0, 0], array.size)
    lines = array.reshape(-1, 8, 4)
    expected = [line[np.arange(8) ^ i % 2**swizzle] for i, line in enumerate(lines)]
    assert_array_equal(got, np.ravel(expected))


def test_nan_fills_if_asked(hopper):
    tensor = Tensor(hopper, np.ones(4, np.float32), [8], kind=F32, nan=1)
    assert_array_equal(load_box(hopper, tensor, [0], 8).view(np.float32), [1] * 4 + [np.nan] * 4)


def test_nibbles_are_padded_but_counted_without_it(gpu_for):
    gpu, array = gpu_for("120a"), random_words(2, 16)
    got = load_box(gpu, Tensor(gpu, array, [2, 128], kind=PACKED_U4), [0, 0], 64, received=128)
    assert_array_equal(got.reshape(-1, 4)[:, :2], array.reshape(-1, 2))


def test_a_kernel_can_change_a_map(hopper):
    array = random_words(8, 4)
    change = f"""@%p1 tensormap.replace.tile.global_dim.global.b1024.b32 [map], 1, 3;
        @%p1 tensormap.replace.tile.global_stride.global.b1024.b64 [map], 0, 32;
        fence.proxy.tensormap::generic.release.gpu; {SYNC}
        fence.proxy.tensormap::generic.acquire.gpu [map], 128;"""
    got = load_box(hopper, Tensor(hopper, array, [4, 4]), [0, 0], 16, before=change)
    assert_array_equal(got.reshape(4, 4), np.vstack([array[:6:2], [0] * 4]))


@pytest.mark.parametrize("reduces", [False, True])
def test_a_stored_box_is_clipped(hopper, reduces):
    array, box = np.float32(random_words(5, 12, below=99)), np.float32(random_words(4, 8, below=99))
    tensor = Tensor(hopper, array, box.shape, kind=F32)
    copy = (
        "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add"
        if reduces
        else ("cp.async.bulk.tensor.2d.global.shared::cta")
    )
    body = f"{START} @%p1 {copy}.bulk_group {at([2, 8])}, [%r8]; {FLUSH}"
    hopper.run(body, header=HEADER, out=box.ravel(), map=tensor.map)
    array[2:, 8:] = box[:3, :4] + array[2:, 8:] * reduces
    assert_array_equal(tensor.read(), array)


@pytest.mark.parametrize(
    ("shape", "box", "options", "code", "message"),
    [
        ((4, 6), [4, 4], {}, 1, "globalStrides"),
        ((4, 8), [4, 2], {}, 1, "multiple of 16 bytes"),
        ((4, 8), [257, 4], {}, 1, "from 1 to 256"),
        ((4, 16), [4, 16], {"swizzle": 1}, 1, "wider than the swizzle"),
        ((4, 8), [4, 4], {"shift": 4}, 1, "aligned to 16 bytes"),
        ((4, 8), [4, 4], {"nan": 1}, 1, "floating-point"),
        ((4, 16), [4, 128], {"kind": PACKED_U4}, 801, "compute capability 10.0"),
    ],
)
def test_a_bad_map_is_refused(hopper, softwarp_only, capfd, shape, box, options, code, message):
    with pytest.raises(CudaError) as caught:
        Tensor(hopper, words(*shape), box, **options)
    assert caught.value.code == code
    assert message in capfd.readouterr().err


@pytest.mark.parametrize(
    ("corner", "shift", "code", "message"),
    [
        ([0, 1], 0, 715, "multiple of 16 bytes"),
        ([0], 0, 715, "invalid tensor map for a copy of 1 dimensions"),
        ([0, 0], 2**40, 700, "no allocation"),
    ],
)
def test_a_bad_copy_faults(hopper, softwarp_only, capfd, corner, shift, code, message):
    with pytest.raises(CudaError) as caught:
        load_box(hopper, Tensor(hopper, words(4, 8), [4, 4], shift=shift), corner, 16)
    assert caught.value.code == code
    assert message in capfd.readouterr().err
