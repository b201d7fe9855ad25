"""Statements on arrays in global or shared memory, in which each thread owns a slot."""

from engine.generator.barriers import barrier, split_barrier
from engine.generator.memory import local_array
from engine.generator.pointers import (
    Pointer,
    any_size,
    element,
    fill,
    generic,
    load,
    load_all,
    store,
    store_all,
    symbol,
)


class Array:
    """A slot of a few elements for each thread. The axes are in any order, padded or reversed.
    They are the block's own, or rows of a width that has nothing to do with the block."""

    def __init__(self, body, space, size):
        kernel = body.kernel
        self.space, self.size = space, size
        count = body.pick(1, 1, 1, 1, 2, 3, 4)
        self.offsets = range(0, count * size, size)
        extents, self.width = kernel.block, None
        if body.chance(0.25):
            self.width = body.pick(3, 4, 8, 12, 16, 20, 48)
            extents = (self.width, -(-kernel.threads // self.width), 1)
        order = body.pick((0, 1, 2), (0, 1, 2), (1, 0, 2), (2, 1, 0))
        self.strides, self.first = [0, 0, 0], 0
        for position, axis in enumerate((1, 0, 2) if kernel.by_columns else order):
            self.strides[axis] = count
            if position == 1 and body.chance(0.3):
                self.strides[axis] = kernel.parameter(count, count := count + 5)
            elif body.chance(0.1):
                self.strides[axis] = -count
                self.first += count * (extents[axis] - 1)
            count = count * extents[axis] + body.pick(0, 0, 0, 1)
        self.count = count
        if space == ".shared" and not kernel.has_shared_room(count * size):
            self.space = ".global"
        if self.space == ".global":
            self.start = kernel.reserve_data(count * size * kernel.blocks)
        else:
            self.variable = kernel.reserve_shared(count * size)
            with body.at_start():
                own = self.slot(body, body.tid)
                for offset in self.offsets:
                    fill(body, Pointer(own.space, own.register, own.offset + offset), size)

    def slot(self, body, coordinates):
        index = self.first
        if self.space == ".global":
            index = body.let("r", "mad.lo.s32", body.block, self.count, index)
            base = Pointer(".global", body.data, self.start)
        else:
            base = symbol(body, ".shared", *self.variable)
        if self.width:
            thread = body.flatten(coordinates, "%ntid", body.kernel.block)
            coordinates = [body.let("r", f"{op}.u32", thread, self.width) for op in ("rem", "div")]
        for coordinate, stride in zip(coordinates, self.strides, strict=False):
            factor = stride if isinstance(stride, int) else stride.read(body)
            index = body.let("r", "mad.lo.s32", coordinate, factor, index)
        return element(body, base, index, self.size)


def some_array(body):
    arrays = body.kernel.arrays
    if not arrays or body.chance(1 / len(arrays) - 0.1):
        arrays.append(Array(body, body.pick(".global", ".shared"), any_size(body)))
    return body.rng.choice(arrays)


def access_own_slot(body):
    array = some_array(body)
    pointer = array.slot(body, body.tid)
    for _ in range(body.pick(1, 1, 3)):
        body.pick(load, store)(body, pointer, array.size)


def access_own_record(body):
    """Consecutive stores or loads of neighbouring elements, or of the parts of one."""
    array = some_array(body)
    size = min(array.size, any_size(body))
    offsets = range(0, array.offsets.stop, size)[body.pick(0, 0, 1) :][:6] or [0]
    with body.only_if(body.condition() if body.chance(0.4) else None):
        pointer = array.slot(body, body.tid)
        store_all(body, pointer, offsets, size)
    if body.chance(0.7):
        pointer = array.slot(body, body.tid)
        load_all(body, [(pointer, offset) for offset in offsets], size)


def access_any_space(body):
    """One generic access whose lanes go to different spaces."""
    arrays = [some_array(body), some_array(body)]
    pointers = [*(array.slot(body, body.tid) for array in arrays), local_array(body)]
    address, *others = [
        body.let("q", "add.u64", generic(body, pointer).register, pointer.offset)
        for pointer in pointers
    ]
    for other in others:
        address = body.let("q", "selp.b64", address, other, body.condition())
    body.pick(load, store)(body, Pointer("", address), min(array.size for array in arrays))


def exchange(body):
    """Threads read each other's slots, as tiled kernels do."""
    if not body.place.whole_block:
        return
    array = some_array(body)
    store(body, array.slot(body, body.tid), array.size)
    body.pick(barrier, barrier, split_barrier)(body)
    for _ in range(body.rng.randint(1, 3)):
        coordinates = []
        for own, extent in zip(body.tid, body.kernel.block, strict=True):
            shifted = body.let("r", "add.u32", own, body.pick(1, 2, extent // 2))
            other = body.pick(shifted, body.uniform(), body.word(), *body.tid[:2])
            fixed = body.rng.randrange(extent)
            coordinates.append(body.pick(own, own, fixed, body.below(other, extent)))
        pointer = array.slot(body, coordinates)
        if body.chance(0.7):
            load(body, pointer, array.size)
        else:
            load_all(body, [(pointer, offset) for offset in array.offsets], array.size)
    barrier(body)


def reduce_by_tree(body):
    """Fewer threads work in each step, so whole warps are idle. It is a loop, or written out."""
    kernel = body.kernel
    if not body.place.whole_block or not kernel.has_shared_room(4 * kernel.threads):
        return
    variable = kernel.reserve_shared(4 * kernel.threads)
    cells = symbol(body, ".shared", *variable)
    with body.at_start():  # For the threads that exit early.
        fill(body, element(body, symbol(body, ".shared", *variable), body.thread, 4), 4)
    own = element(body, cells, body.thread, 4)
    body.emit("st.shared.u32", own.at(), body.register("r"))
    interleaved = body.chance(0.3)

    def step(distance):
        barrier(body)
        other = body.let("r", "add.u32", body.thread, distance)
        works = body.let("p", "setp.lt.u32", body.thread, distance)
        if interleaved:
            rest = body.let("r", "rem.u32", body.thread, body.let("r", "shl.b32", distance, 1))
            works = body.let("p", "setp.eq.u32", rest, 0)
        with body.only_if(body.let("p", "setp.lt.and.u32", other, kernel.threads, works)):
            pair = [own, element(body, cells, other, 4)]
            a, b = (body.let("r", "ld.shared.u32", pointer.at()) for pointer in pair)
            body.emit("st.shared.u32", own.at(), body.let("r", "mad.lo.u32", a, 3, b))

    half = 1 << max(kernel.threads - 1, 1).bit_length() - 1
    if body.chance(0.3):
        for shift in range(half.bit_length()):
            step(half >> shift)
    else:
        first = body.pick(body.scalar(half, half), body.let("r", "mov.u32", "%ntid.x"))
        distance, top = body.let("r", "mov.u32", first), body.new("L")
        body.label(top)
        step(distance)
        body.emit("shr.u32", distance, distance, 1)
        body.emit(f"@{body.let('p', 'setp.ne.u32', distance, 0)} bra", top)
    barrier(body)
    load(body, body.pick(cells, own), 4)
    barrier(body)


def swap_pairs(body):
    """A step of a sorting network: some of the threads rewrite their own cell and a partner's."""
    kernel, size, stride = body.kernel, body.pick(4, 4, 8), body.pick(1, 1, 2, 3, 4, 8)
    count = (kernel.threads + 64) * stride + 16
    if not body.place.whole_block or not kernel.has_shared_room(size * count):
        return
    variable = kernel.reserve_shared(size * count)
    skew = body.pick(0, 0, 1, 5, 8)

    def cell(thread):
        index = body.let("r", "mad.lo.u32", thread, stride, skew)
        return element(body, symbol(body, ".shared", *variable), index, size)

    with body.at_start():
        fill(body, cell(body.thread), size)
    for _ in range(body.pick(1, 2, 3)):
        barrier(body)
        partner = body.let("r", "xor.b32", body.thread, body.pick(1, 2, 4, 8, 16, 32))
        exists = body.let("p", "setp.lt.u32", partner, kernel.threads)
        with body.only_if(body.let("p", "setp.gt.and.u32", partner, body.thread, exists)):
            pair = [cell(body.thread), cell(partner)]
            values = [body.let("rq"[size // 8], f"ld.shared.b{8 * size}", p.at()) for p in pair]
            with body.only_if(body.condition() if body.chance(0.6) else None):
                for pointer, value in zip(pair, values[::-1], strict=True):
                    body.emit(f"st.shared.b{8 * size}", pointer.at(), value)
    barrier(body)
    load(body, cell(body.thread), size)
    barrier(body)


def store_from_one_thread(body):
    start = body.kernel.reserve_data(4 * body.kernel.blocks)
    pointer = element(body, Pointer(".global", body.data, start), body.block, 4)
    chosen = body.let("p", "setp.eq.u32", body.thread, body.rng.randrange(body.kernel.threads))
    body.emit(f"@{chosen} st.global.u32", pointer.at(), body.register("r"))


STATEMENTS = {
    access_own_slot: 5,
    access_own_record: 3,
    access_any_space: 0.7,
    exchange: 3,
    reduce_by_tree: 1,
    swap_pairs: 1,
    store_from_one_thread: 0.5,
}
