"""Statements that read constant data, or access a thread's local memory.

A kernel has three buffers. `source` is only read. `data` holds arrays in which each thread owns a
slot, as shared memory does; others read a slot only between barriers. `far` is 4 GiB long and only
read, so that both sides of an index that wraps are valid.
"""

from engine.generator.pointers import (
    SHAPES,
    Pointer,
    any_size,
    bounded_index,
    element,
    fill,
    group,
    load,
    load_all,
    store,
    symbol,
)

SOURCE_BYTES = 1 << 17
FAR_BYTES = 1 << 32
LOCAL_BYTES = 64
CONSTANT_BYTES = 256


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


def lane_pattern(body):
    """An index below 2048 that depends on the thread alone: rows, broadcasts, strides, swizzles."""
    thread = body.pick(body.thread, body.thread, body.tid[0], body.lane)
    if body.chance(0.2):
        thread = body.let("r", "xor.b32", thread, body.pick(1, 3, 5, 16, 31))
    width = body.pick(2, 3, 4, 5, 8, 12, 16, 20, 32, 48)
    row, column = (body.let("r", opcode, thread, width) for opcode in ("div.u32", "rem.u32"))
    if body.chance(0.3):
        row, column = body.tid[1], body.tid[0]
    row = body.let("r", "mul.lo.s32", row, body.pick(0, 1, width, width + 1, 2 * width, -width, 67))
    index = body.let("r", "mad.lo.s32", column, body.pick(0, 1, 1, 1, -1, 2, 3, 4), row)
    return body.let("r", "and.b32", body.let("r", "add.s32", index, 700), 2047)


def read_records(body):
    """Neighbouring elements of each lane, in any order and through one address or two."""
    size, length = any_size(body), body.pick(1, 1, 2, 3, 4, 6, 8)
    length = min(length, 32 // size)
    accesses = []
    for _ in range(body.pick(1, 1, 2)):
        index = body.pick(lane_pattern(body), lane_pattern(body), bounded_index(body, 2048))
        start = body.below(body.uniform(), 1024)
        index = body.let("r", "mad.lo.u32", index, body.pick(1, length, length), start)
        pointer = element(body, Pointer(".global", body.source), index, size)
        fields = body.pick(range(length), body.rng.choices(range(length + 1), k=length))
        accesses += [(pointer, size * field) for field in fields]
    load_all(body, accesses, size)


def read_columns(body):
    """a[x * pitch + y], which is contiguous along threadIdx.y."""
    size = body.pick(1, 2, 4, 4, 8)
    (x, width), (y, height) = body.coordinate(0), body.coordinate(1)
    most = min((SOURCE_BYTES // size - height - 2) // width, 2 * height + 3)
    index = body.let("r", "mad.lo.u32", x, body.scalar(most // 2, most), y)
    pointer = element(body, Pointer(".global", body.source), index, size)
    load_all(body, [(pointer, size * k) for k in range(body.pick(1, 1, 3))], size)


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
    source, reach = body.ramp()
    start = body.pick(0, count) - body.rng.randint(1, reach)
    index = body.let("r", "add.s32", source, body.pick(start, body.scalar(start, start)))
    inside = body.let("p", "setp.lt.u32", index, body.scalar(count, count))
    pointer = element(body, Pointer(".global", body.source), index, size)
    if body.chance(0.5):
        load(body, pointer, size, inside)
        return
    with body.only_if(inside):
        load(body, pointer, size)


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


STATEMENTS = {
    read_source: 4,
    read_neighbours: 1.5,
    read_records: 3,
    read_columns: 1,
    walk: 1,
    read_uniform: 1,
    read_at_an_edge: 2,
    read_constant: 0.5,
    access_local: 2,
}
