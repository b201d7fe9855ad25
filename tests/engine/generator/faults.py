"""Statements that fault, in one warp of one block, so that only one message is right."""

from engine.generator import arrays, memory
from engine.generator.pointers import Pointer, element, generic, load, load_all, store_all


def faulty_threads(body, threads):
    """True in the `threads` threads, aligned in their warp, around a random one."""
    block = body.let("p", "setp.eq.u32", body.block, body.rng.randrange(body.kernel.blocks))
    first = body.rng.randrange(body.kernel.threads) & -threads
    own = body.let("r", "and.b32", body.thread, -threads)
    return body.let("p", "setp.eq.and.u32", own, first, block)


def access(body, pointer, size, guard):
    if pointer.space != ".local" and size == 4 and body.chance(0.2):
        body.emit(f"{guard}red{pointer.space}.add.u32", pointer.at(), body.zero)
    elif body.chance(0.5):
        body.emit(f"{guard}st{pointer.space}.u{8 * size}", pointer.at(), 0)
    else:
        value = body.let("q", "mov.b64", 0)
        body.emit(f"{guard}ld{pointer.space}.u{8 * size}", value, pointer.at())
        body.absorb(value)


def stray(body):
    """An access that all threads make, and that goes astray in a few."""
    array = arrays.some_array(body)
    pointer, size = array.slot(body, body.tid), min(array.size, 8)
    if body.chance(0.3):
        pointer, size = memory.local_array(body), 4
    if body.chance(0.3):
        pointer = generic(body, pointer)
    kind = pointer.register[1]
    bits = 32 if kind == "r" else 64
    distance = 1 << 20 if pointer.space in (".shared", ".local") else 1 << 45
    error = body.pick(distance, -distance, size // 2 or distance)
    error = body.let(kind, f"selp.s{bits}", error, 0, faulty_threads(body, body.pick(1, 1, 4, 32)))
    pointer.register = body.let(kind, f"add.s{bits}", pointer.register, error)
    if pointer.space:
        access(body, pointer, size, "")
    else:
        load(body, pointer, size)


def overrun(body):
    """One warp's consecutive addresses run off the end of memory."""
    size = body.pick(1, 4, 4, 8)
    inside = size * body.rng.randrange(32)
    end = body.let("q", "add.u64", body.far, memory.FAR_BYTES - inside)
    pointer = element(body, Pointer(".global", end), body.lane, size)
    value = body.let("q", "mov.b64", 0)
    body.emit(f"@{faulty_threads(body, 32)} ld.global.u{8 * size}", value, pointer.at())
    body.absorb(value)


def overrun_at_the_grids_end(body):
    """A missing bounds check: only the last few threads of the last block are outside."""
    kernel, size = body.kernel, body.pick(1, 4, 8, 16)
    inside = kernel.total - body.rng.randint(1, (kernel.threads - 1) % 32 + 1)
    index = body.let("r", "mad.lo.u32", body.block, kernel.threads, body.thread)
    start = body.let("q", "add.u64", body.far, memory.FAR_BYTES - size * inside)
    pointer = element(body, Pointer(".global", start), index, size)
    load_all(body, [(pointer, -size * k) for k in range(body.pick(0, 2), -1, -1)], size)


def fault_in_a_batch(body):
    """Of consecutive accesses, several go wrong, each in other lanes or in another way."""
    size = body.pick(2, 4, 4, 8)
    with body.only_if(faulty_threads(body, 32)):
        end = body.let("q", "add.u64", body.far, memory.FAR_BYTES - size * body.pick(1, 2, 3, 9))
        index = body.let("r", "mul.lo.u32", body.lane, body.pick(0, 1, 4))
        pointer = element(body, Pointer(".global", end), index, size)
        if body.chance(0.3):
            store_all(body, pointer, range(0, 10 * size, size), size)
            return
        valid = element(body, Pointer(".global", body.source), body.lane, size)
        accesses = [(valid, body.pick(0, size, size, 1)) for _ in range(2)]
        accesses += [(pointer, size * k) for k in (-200, 0, 2, 9)]
        load_all(body, body.rng.sample(accesses, len(accesses)), size)


def wild_uniform(body):
    address = body.let("q", "cvt.u64.u32", body.below(body.uniform(), 256))
    pointer = Pointer(body.pick(".global", ""), body.let("q", "shl.b64", address, 3))
    access(body, pointer, body.pick(4, 8), f"@{faulty_threads(body, body.pick(1, 8, 32))} ")


def trap(body):
    body.emit(f"@{faulty_threads(body, body.pick(1, 32))} trap")


def fault(body):
    """A kernel has only one."""
    if body.kernel.fault_to_come:
        body.kernel.fault_to_come = False
        body.rng.choices(list(FAULTS), list(FAULTS.values()))[0](body)


FAULTS = {
    stray: 3,
    overrun: 2,
    overrun_at_the_grids_end: 2,
    fault_in_a_batch: 2,
    wild_uniform: 1,
    trap: 1,
}
