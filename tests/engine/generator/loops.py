"""Loops that the compiler treats specially: those that it peels, and those with register tiles."""

import contextlib

from engine.generator import flow
from engine.generator.arrays import some_array
from engine.generator.pointers import Pointer, bounded_index, element, load, store


@contextlib.contextmanager
def counted(body, trips, **changes):
    """A loop that all threads run `trips` times, and at least once. Yields its counter."""
    counter, top = body.let("r", "mov.u32", 0), body.new("L")
    body.label(top)
    with body.inside(**changes):
        body.uniforms.append(counter)
        yield counter
    body.emit("add.u32", counter, counter, 1)
    body.emit(f"@{body.let('p', 'setp.lt.u32', counter, trips)} bra", top)


def choose_steps(body):
    """Whether it is uniform; the first value, the step's opcode and operand, and the bound."""
    kernel = body.kernel
    width = body.let("r", "mov.u32", "%ntid.x")
    choice = body.rng.randrange(5)
    if choice == 0:
        return True, 0, ("add.u32", 1), body.scalar(0, 6)
    if choice == 1:
        return True, 1, ("shl.b32", 2), width
    if choice == 2:
        return True, 0, ("add.u32", width), body.scalar(1, 4 * kernel.block[0])
    if choice == 3:
        return False, body.tid[0], ("add.u32", width), body.scalar(1, 4 * kernel.block[0])
    # The first thread, whose trips the compiler counts, makes the fewest.
    more = body.below(body.pick(body.thread, body.let("r", "shr.u32", body.thread, 5)), 4)
    return False, 0, ("add.u32", 1), body.let("r", "add.u32", more, body.pick(0, 1, 2))


@flow.nesting
def short_loop(body):
    """Its trip count follows from the block's size, a parameter or the thread's index."""
    uniform, first, (opcode, step), bound = choose_steps(body)
    counter, top, end = body.let("r", "mov.u32", first), body.new("L"), body.new("L")
    changes = {} if uniform else {"whole_block": False, "member_mask": None, "leave": end}
    body.emit(f"@{body.let('p', 'setp.ge.u32', counter, bound)} bra", end)
    body.label(top)
    with body.inside(**changes):
        (body.uniforms if uniform else body.values["r"]).append(counter)
        if body.chance(0.5):
            index = body.let("r", "mad.lo.u32", body.below(counter, 16), body.thread, counter)
            load(body, element(body, Pointer(".global", body.source), index, 4), 4)
        if body.chance(0.3):
            body.emit(f"@{(body.uniform_condition if uniform else body.condition)()} bra", end)
        flow.statements(body, body.rng.randint(0, 2))
    body.emit(opcode, counter, counter, step)
    body.emit(f"@{body.let('p', 'setp.lt.u32', counter, bound)} bra", top)
    body.label(end)
    body.absorb(counter)
    index = body.let("r", "add.u32", counter, body.thread)
    load(body, element(body, Pointer(".global", body.source), index, 4), 4)


@flow.nesting
def register_tile(body):
    """An outer product accumulates in more vectors than the CPU has registers, as in a GEMM."""
    if body.place.repeats > 1:
        return
    kind, opcode = body.pick(("f", "fma.rn.f32"), ("r", "mad.lo.u32"), ("r", "dp4a.s32.s32"))
    height, width = body.pick((2, 2), (4, 2), (4, 4), (4, 4))
    sums = [body.let(kind, "mov.b32", body.index) for _ in range(height * width)]
    array = some_array(body)
    source = Pointer(".global", body.source)
    a, b = (element(body, source, bounded_index(body, 20_000), 4) for _ in range(2))

    def fetch(pointer, offset):
        word = body.let("r", f"ld{pointer.space}.u32", pointer.at(offset))
        return body.let("f", "cvt.rn.f32.s32", word) if kind == "f" else word

    with counted(body, body.scalar(2, 5)):
        own = array.slot(body, body.tid)
        for k in range(2):
            column = [fetch(a, 4 * (k * height + i)) for i in range(height)]
            row = [fetch(b, 4 * (k * width + j)) for j in range(width)]
            if array.size >= 4:  # A load must not be put off until after the store.
                row[0] = fetch(own, 0)
            for at, total in enumerate(sums):
                body.emit(opcode, total, column[at // width], row[at % width], total)
        if body.chance(0.4):
            body.emit(f"st{own.space}.u8", own.at(), body.thread)
        elif body.chance(0.2):
            store(body, own, array.size)
        for pointer in (a, b):
            body.emit("add.s64", pointer.register, pointer.register, 32)
    for total in sums:
        body.absorb(total)


STATEMENTS = {short_loop: 3, register_tile: 0.4}
