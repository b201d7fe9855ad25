"""Statements with atomics and reductions, whose results do not depend on the order of threads."""

from engine.generator.arrays import some_array
from engine.generator.barriers import barrier
from engine.generator.body import FULL_WARP
from engine.generator.pointers import Pointer, bounded_index, element, generic, load, store, symbol

COMMUTATIVE = ["add.u32", "add.u64", "min.s32", "max.u32", "max.s64", "min.u64", "xor.b32"]
COMMUTATIVE += ["or.b32", "and.b64", "inc.u32", "dec.u32", "add.f32", "add.f64"]


def combine(body, base, operation, index=None):
    """An atomic on one of 16 cells that gives the same total in any order."""
    size = int(operation[-2:]) // 8
    kind = "r" if size == 4 else "q"
    if ".f" in operation:  # Sums of small whole numbers are exact.
        kind = "f" if size == 4 else "d"
        value = body.let(kind, f"cvt.rn.f{8 * size}.u32", body.below(body.register("r"), 2))
    else:
        value = 1000 if operation[:3] in ("inc", "dec") else body.operand(kind)
    pointer = element(body, base, index or bounded_index(body, 16), size)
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
    name, start = body.kernel.reserve_shared(128)
    cells = symbol(body, ".shared", name, start)
    with body.at_start():
        first = body.let("p", "setp.eq.u32", body.thread, 0)
        for offset in range(start, start + 128, 16):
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


def private_cells(body, owner, owners, size, *, zeroed=False):
    start = body.kernel.reserve_data(size * owners, zeroed=zeroed)
    return element(body, Pointer(".global", body.data, start), owner, size)


def reduce_into_own_cell(body):
    """A thread's reductions, loads and stores of one cell take effect in program order."""
    size = body.pick(4, 4, 8)
    cell = private_cells(body, body.index, body.kernel.total, size)
    operations = [op for op in COMMUTATIVE if op.endswith(str(8 * size)) and op != "add.f64"]
    for _ in range(body.rng.randint(1, 3)):
        for operation in body.rng.choices(operations, k=body.pick(1, 1, 3)):
            kind = "f" if ".f" in operation else "r" if size == 4 else "q"
            body.emit(f"red.global.{operation}", cell.at(), body.register(kind))
        if body.chance(0.2):
            kind = "r" if size == 4 else "q"
            body.keep(body.let(kind, f"atom.global.add.u{8 * size}", cell.at(), 1))
        else:
            body.pick(load, load, store)(body, cell, size)


def reduce_into_the_groups_cells(body):
    """A block or a warp reduces into global cells of its own, then reads or overwrites them."""
    kernel = body.kernel
    owner, owners, member = body.block, kernel.blocks, body.thread
    if body.place.member_mask == FULL_WARP and not kernel.exits and body.chance(0.3):
        warp = body.let("r", "shr.u32", body.thread, 5)
        owner, owners = body.let("r", "mad.lo.u32", body.block, 32, warp), 32 * kernel.blocks
        member, wait = body.lane, lambda body: body.emit("bar.warp.sync", FULL_WARP)
    elif body.place.whole_block:
        wait = barrier
    else:
        return
    operation = body.rng.choice(COMMUTATIVE)
    cells = private_cells(body, owner, owners, 128, zeroed=".f" in operation)
    for _ in range(body.pick(1, 2)):
        combine(body, cells, operation, body.pick(None, body.zero))
        wait(body)
        if body.chance(0.7):
            load(body, element(body, cells, body.pick(bounded_index(body, 16), body.zero), 8), 8)
        else:
            first = body.let("p", "setp.eq.u32", member, 0)
            body.emit(f"@{first} st.global.u64", cells.at(), 0)
        wait(body)


def read_total_in_the_last_block(body):
    """The block that takes the last ticket sees the reductions of all, as after __threadfence()."""
    kernel = body.kernel
    if body.place.depth or kernel.exits:
        return
    cells = Pointer(".global", body.data, kernel.reserve_data(16, zeroed=True))
    body.emit("red.global.add.u32", cells.at(), body.register("r"))
    body.emit("membar.gl")
    barrier(body)
    with body.only_if(body.let("p", "setp.eq.u32", body.thread, 0)):
        body.emit("membar.gl")
        ticket = body.let("r", "atom.global.add.u32", cells.at(4), 1)
        with body.only_if(body.let("p", "setp.eq.u32", ticket, kernel.blocks - 1)):
            body.emit("membar.gl")
            total = body.let("r", body.pick("ld.global.u32", "ld.volatile.global.u32"), cells.at())
            body.emit("st.global.u32", cells.at(8), total)


STATEMENTS = {
    combine_globally: 1,
    combine_in_the_block: 0.4,
    atomic_on_own_slot: 0.5,
    reduce_into_own_cell: 0.7,
    reduce_into_the_groups_cells: 0.7,
    read_total_in_the_last_block: 0.3,
}
