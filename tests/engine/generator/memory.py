"""Statements that access memory, never so that two threads race.

A kernel has three buffers. `source` is only read. `data` holds arrays in which each thread owns a
slot, as shared memory does; others read a slot only between barriers. `far` is 4 GiB long and only
read, so that both sides of an index that wraps are valid.
"""

from dataclasses import dataclass

from engine.generator.body import TYPES

SOURCE_BYTES = 1 << 17
FAR_BYTES = 1 << 32
LOCAL_BYTES = 64
CONSTANT_BYTES = 256
MAX_SHARED_BYTES = 40_000

# Bytes -> types, with the kind and number of their registers.
SHAPES = {
    1: [("u8", "r", 1), ("s8", "r", 1), ("s8", "q", 1), ("u8", "h", 1)],
    2: [("u16", "h", 1), ("s16", "r", 1), ("v2.u8", "h", 2)],
    4: [("u32", "r", 1), ("f32", "f", 1), ("s32", "q", 1), ("v2.u16", "h", 2), ("v4.u8", "h", 4)],
    8: [("u64", "q", 1), ("v2.u32", "r", 2), ("v2.f32", "f", 2), ("v4.u16", "h", 4)],
    16: [("v4.u32", "r", 4), ("v4.f32", "f", 4), ("v2.u64", "q", 2)],
}
COMMUTATIVE = ["add.u32", "add.u64", "min.s32", "max.u32", "max.s64", "min.u64", "xor.b32"]
COMMUTATIVE += ["or.b32", "and.b64", "inc.u32", "dec.u32", "add.f32", "add.f64"]


@dataclass
class Pointer:
    space: str  # With its dot, or empty for a generic address.
    register: str
    offset: int = 0

    def at(self, offset=0):
        return f"[{self.register}+{self.offset + offset}]"


def any_size(body):
    return body.pick(1, 2, 4, 4, 4, 4, 8, 8, 16)


def group(registers):
    return registers[0] if len(registers) == 1 else f"{{{', '.join(registers)}}}"


def widen(body, pointer):
    if pointer.register[1] == "q":
        return pointer.register
    return body.let("q", "cvt.u64.u32", pointer.register)


def generic(body, pointer):
    return Pointer(
        "", body.let("q", f"cvta{pointer.space}.u64", widen(body, pointer)), pointer.offset
    )


def element(body, base, index, size):
    """The address of base[index], for an index that is not negative, computed in any usual way."""
    if base.register[1] == "r":
        address = body.let("r", "mad.lo.u32", index, size, base.register)
    elif body.chance(0.6):
        scaled = body.let("q", body.pick("mul.wide.s32", "mul.wide.u32"), index, size)
        address = body.let("q", "add.s64", base.register, scaled)
    else:
        scaled = body.let("q", "shl.b64", body.derive("q", index), size.bit_length() - 1)
        address = body.let("q", "add.s64", scaled, base.register)
    return Pointer(base.space, address, base.offset)


def symbol(body, space, name):
    narrow = space == ".shared" and body.chance(0.6)
    return Pointer(
        space, body.let("r", "mov.u32", name) if narrow else body.let("q", "mov.u64", name)
    )


def part(body, pointer, size):
    """The operand, type and registers for all or part of `size` bytes."""
    if pointer.space and body.chance(0.2):
        pointer = generic(body, pointer)
    width = size if body.chance(0.7) else min(size, any_size(body))
    name, kind, count = body.rng.choice(SHAPES[width])
    ordered = count == 1 and pointer.space in (".global", ".shared") and body.chance(0.05)
    suffix = f"{'.volatile' if ordered else ''}{pointer.space}.{name}"
    return suffix, pointer.at(body.rng.randrange(0, size, width)), kind, count


def load(body, pointer, size, guard=None):
    suffix, address, kind, count = part(body, pointer, size)
    if guard is None and body.chance(0.15):
        guard = body.condition()
    if guard is None:
        results = [body.new(kind) for _ in range(count)]
    else:
        results = [body.let(kind, f"mov.{TYPES[kind]}", body.literal(kind)) for _ in range(count)]
    body.emit(f"{f'@{guard} ' if guard else ''}ld{suffix}", group(results), address)
    for result in results:
        body.keep(result)


def store(body, pointer, size):
    suffix, address, kind, count = part(body, pointer, size)
    values = [body.register(kind) for _ in range(count)]
    guard = f"@{body.condition()} " if body.chance(0.2) else ""
    body.emit(f"{guard}st{suffix}", address, group(values))


def fill(body, pointer, size):
    for offset in range(0, size, 4):
        body.emit(f"st{pointer.space}.u{8 * min(size, 4)}", pointer.at(offset), body.index)


def bounded_index(body, limit):
    """An index below `limit`: where it fits, a sum of multiples that needs no masking."""
    kernel = body.kernel
    terms = [*zip(body.tid, kernel.block, strict=True), (body.thread, kernel.threads)]
    terms += [(body.index, kernel.threads * kernel.blocks), (body.block, kernel.blocks)]
    terms += [(body.lane, 32), *((counter, 8) for counter in body.counters)]
    terms = body.rng.sample(terms, body.rng.randint(1, 3))
    scales = [body.pick(1, 1, 1, -1, 2, 3, 4, 16, 17, 32, kernel.block[0]) for _ in terms]
    reach = [scale * (count - 1) for scale, (_, count) in zip(scales, terms, strict=True)]
    spare = limit - sum(map(abs, reach))
    if spare <= 0 or body.chance(0.3):
        return body.below(body.pick(body.linear, body.uniform, body.word)(), limit)
    index = body.pick(0, spare - 1, body.rng.randrange(spare)) - sum(r for r in reach if r < 0)
    for scale, (register, _) in zip(scales, terms, strict=True):
        index = body.let("r", "mad.lo.s32", register, scale, index)
    return index


def read_source(body):
    size = any_size(body)
    base = Pointer(".global", body.source)
    load(body, element(body, base, bounded_index(body, SOURCE_BYTES // size), size), size)


def read_neighbours(body):
    """Several loads through one address, as in a stencil or an unrolled loop."""
    size, reach = any_size(body), body.pick(2, 40, 1000)
    index = bounded_index(body, SOURCE_BYTES // size - 2 * reach)
    middle = body.let("q", "add.u64", body.source, reach * size)
    pointer = element(body, Pointer(".global", middle), index, size)
    name, kind, count = body.rng.choice(SHAPES[size])
    for _ in range(body.rng.randint(2, 4)):
        results = [body.new(kind) for _ in range(count)]
        body.emit(
            f"ld.global.{name}", group(results), pointer.at(size * body.rng.randint(-reach, reach))
        )
        body.keep(body.rng.choice(results))


def walk(body):
    """A pointer steps through a row whose start and length may be data, as in a sparse matrix."""
    source = Pointer(".global", body.source)
    loaded = body.let(
        "r", "ld.global.u32", element(body, source, bounded_index(body, 9000), 4).at()
    )
    first = body.pick(body.below(loaded, 4096), body.below(loaded, 4096), bounded_index(body, 4096))
    pointer = element(body, source, first, 4)
    left = body.below(body.pick(loaded, loaded, body.uniform(), body.word()), 8)
    total = body.let("f", "mov.f32", body.operand("f"))
    top, end = body.new("L"), body.new("L")
    body.emit(f"@{body.let('p', 'setp.eq.u32', left, 0)} bra", end)
    body.label(top)
    column = body.let("r", "and.b32", body.let("r", "ld.global.u32", pointer.at()), 8191)
    factors = [
        body.let("f", "ld.global.f32", p.at(4)) for p in (pointer, element(body, source, column, 4))
    ]
    body.emit("fma.rn.f32", total, *factors, total)
    body.emit("add.s64", pointer.register, pointer.register, body.pick(4, 4, 128))
    body.emit("sub.u32", left, left, 1)
    body.emit(f"@{body.let('p', 'setp.ne.u32', left, 0)} bra", top)
    body.label(end)
    body.keep(total)
    body.keep(body.let("q", "sub.s64", pointer.register, body.source))


def read_uniform(body):
    index = body.below(body.uniform(), 1024)
    address = element(body, Pointer(".global", body.source), index, 4)
    body.uniforms.append(
        body.let("r", body.pick("ld.global.u32", "ld.global.nc.u32"), address.at())
    )
    body.keep(body.uniforms[-1])


def read_at_an_edge(body):
    """As `if (i < n) a[i]`: the lanes that sit out point before the buffer or after it."""
    size = any_size(body)
    count = SOURCE_BYTES // size
    start = body.pick(0, count) - body.rng.randint(1, body.kernel.threads)
    index = body.let("r", "add.s32", body.pick(body.thread, body.index, body.tid[0]), start)
    inside = body.let("p", "setp.lt.u32", index, count)
    load(body, element(body, Pointer(".global", body.source), index, size), size, inside)


def read_constant(body):
    size = any_size(body)
    index = bounded_index(body, CONSTANT_BYTES // size)
    load(body, element(body, symbol(body, ".const", "table"), index, size), size)


def access_local(body):
    size = any_size(body)
    index = bounded_index(body, LOCAL_BYTES // size)
    pointer = element(body, local_array(body), index, size)
    body.pick(load, store)(body, pointer, size)


def local_array(body):
    declaration = f".local .align 16 .b8 own[{LOCAL_BYTES}];"
    if declaration not in body.declarations:
        body.declarations.append(declaration)
        with body.at_start():
            fill(body, symbol(body, ".local", "own"), LOCAL_BYTES)
    return symbol(body, ".local", "own")


def read_across_a_wrap(body):
    """A 32-bit offset overflows between two lanes, whose addresses are then 4 GiB apart."""
    size, signed = any_size(body), body.chance(0.5)
    start = (1 << 31 if signed else 0) - size * body.rng.randint(1, body.kernel.threads)
    start = body.let("r", "add.u32", body.zero, hex(start % 2**32))
    offset = body.let("r", "mad.lo.u32", body.pick(body.thread, body.tid[0]), size, start)
    wide = body.let("q", "cvt.s64.s32" if signed else "cvt.u64.u32", offset)
    base = body.let("q", "add.u64", body.far, 1 << 31) if signed else body.far
    load(body, Pointer(".global", body.let("q", "add.u64", base, wide)), size)


class Array:
    """A slot for each thread, with the axes in any order, padded or reversed."""

    def __init__(self, body, space, size):
        self.space, self.size = space, size
        self.strides, self.first = [0, 0, 0], 0
        count = body.pick(1, 1, 1, 1, 2, 3)
        for axis in body.pick((0, 1, 2), (0, 1, 2), (1, 0, 2), (2, 1, 0)):
            extent = body.kernel.block[axis]
            self.strides[axis] = count
            if body.chance(0.1):
                self.strides[axis] = -count
                self.first += count * (extent - 1)
            count = count * extent + body.pick(0, 0, 0, 1)
        self.count = count
        if space == ".shared" and body.kernel.shared_bytes + count * size > MAX_SHARED_BYTES:
            self.space = ".global"
        if self.space == ".global":
            self.start = body.kernel.reserve_data(count * size * body.kernel.blocks)
        else:
            self.name = body.kernel.reserve_shared(count * size)
            with body.at_start():
                fill(body, self.slot(body, body.tid), size)

    def slot(self, body, coordinates):
        index = self.first
        if self.space == ".global":
            index = body.let("r", "mad.lo.s32", body.block, self.count, index)
            base = Pointer(".global", body.data, self.start)
        else:
            base = symbol(body, ".shared", self.name)
        for coordinate, stride in zip(coordinates, self.strides, strict=True):
            index = body.let("r", "mad.lo.s32", coordinate, stride, index)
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


def barrier(body):
    kernel = body.kernel
    if not kernel.exits and kernel.threads % 32 == 0 and body.chance(0.1):
        body.emit("bar.sync", 2, kernel.threads)
        return
    body.emit(body.pick("bar.sync", "barrier.sync"), body.pick(0, 0, 1))


def exchange(body):
    """Threads read each other's slots, as tiled kernels do."""
    if not body.place.whole_block:
        return
    array = some_array(body)
    store(body, array.slot(body, body.tid), array.size)
    barrier(body)
    for _ in range(body.rng.randint(1, 3)):
        coordinates = []
        for own, extent in zip(body.tid, body.kernel.block, strict=True):
            shifted = body.let("r", "add.u32", own, body.pick(1, 2, extent // 2))
            other = body.pick(shifted, body.uniform(), body.word(), *body.tid[:2])
            fixed = body.rng.randrange(extent)
            coordinates.append(body.pick(own, own, fixed, body.below(other, extent)))
        load(body, array.slot(body, coordinates), array.size)
    barrier(body)


def store_from_one_thread(body):
    start = body.kernel.reserve_data(4 * body.kernel.blocks)
    pointer = element(body, Pointer(".global", body.data, start), body.block, 4)
    chosen = body.let("p", "setp.eq.u32", body.thread, body.rng.randrange(body.kernel.threads))
    body.emit(f"@{chosen} st.global.u32", pointer.at(), body.register("r"))


def combine(body, base, operation):
    """An atomic on one of 16 cells that gives the same total in any order."""
    size = int(operation[-2:]) // 8
    kind = "r" if size == 4 else "q"
    if ".f" in operation:  # Sums of small whole numbers are exact.
        kind = "f" if size == 4 else "d"
        value = body.let(kind, f"cvt.rn.f{8 * size}.u32", body.below(body.register("r"), 2))
    else:
        value = 1000 if operation[:3] in ("inc", "dec") else body.operand(kind)
    pointer = element(body, base, bounded_index(body, 16), size)
    if body.chance(0.2):
        pointer = generic(body, pointer)
    guard = f"@{body.condition()} " if body.chance(0.3) else ""
    if body.chance(0.5):
        body.emit(f"{guard}red{pointer.space}.{operation}", pointer.at(), value)
    else:
        body.emit(f"{guard}atom{pointer.space}.{operation}", body.new(kind), pointer.at(), value)


def combine_globally(body):
    operation = body.rng.choice(COMMUTATIVE)
    start = body.kernel.reserve_data(128, zeroed=".f" in operation)
    combine(body, Pointer(".global", body.data, start), operation)


def combine_in_the_block(body):
    if not body.place.whole_block:
        return
    cells = symbol(body, ".shared", name := body.kernel.reserve_shared(128))
    with body.at_start():
        first = body.let("p", "setp.eq.u32", body.thread, 0)
        for offset in range(0, 128, 16):
            body.emit(f"@{first} st.shared.v2.u64", f"[{name}+{offset}]", "{0, 0}")
    barrier(body)
    combine(body, cells, body.rng.choice(COMMUTATIVE))
    barrier(body)
    load(body, element(body, cells, bounded_index(body, 16), 8), 8)


def atomic_on_own_slot(body):
    array = some_array(body)
    if array.size < 4:
        return
    bits, kind = (32, "r") if array.size == 4 else body.pick((32, "r"), (64, "q"))
    pointer = array.slot(body, body.tid)
    operation = body.pick("exch.b", "cas.b", "add.u", "min.s", "xor.b")
    operands = [body.operand(kind) for _ in range(2 if operation == "cas.b" else 1)]
    body.keep(body.let(kind, f"atom{pointer.space}.{operation}{bits}", pointer.at(), *operands))


# For any function, and for kernels alone.
STATEMENTS = {
    read_source: 4,
    read_neighbours: 1.5,
    walk: 1,
    read_uniform: 1,
    read_at_an_edge: 1,
    read_constant: 0.5,
    access_local: 2,
}
KERNEL_STATEMENTS = {
    read_across_a_wrap: 1,
    access_own_slot: 5,
    access_any_space: 0.7,
    exchange: 2,
    store_from_one_thread: 0.5,
    combine_globally: 1,
    combine_in_the_block: 0.4,
    atomic_on_own_slot: 0.5,
}
