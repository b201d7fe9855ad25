"""Statements that fault, in one warp of one block, so that only one message is right."""

from engine.generator import memory
from engine.generator.memory import Pointer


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
    array = memory.some_array(body)
    pointer, size = array.slot(body, body.tid), min(array.size, 8)
    if body.chance(0.3):
        pointer, size = memory.local_array(body), 4
    if body.chance(0.3):
        pointer = memory.generic(body, pointer)
    kind = pointer.register[1]
    bits = 32 if kind == "r" else 64
    distance = 1 << 20 if pointer.space in (".shared", ".local") else 1 << 45
    error = body.pick(distance, -distance, size // 2 or distance)
    error = body.let(kind, f"selp.s{bits}", error, 0, faulty_threads(body, body.pick(1, 1, 4, 32)))
    pointer.register = body.let(kind, f"add.s{bits}", pointer.register, error)
    if pointer.space:
        access(body, pointer, size, "")
    else:
        memory.load(body, pointer, size)


def overrun(body):
    """One warp's consecutive addresses run off the end of memory."""
    size = body.pick(1, 4, 4, 8)
    inside = size * body.rng.randrange(32)
    end = body.let("q", "add.u64", body.far, memory.FAR_BYTES - inside)
    pointer = memory.element(body, Pointer(".global", end), body.lane, size)
    value = body.let("q", "mov.b64", 0)
    body.emit(f"@{faulty_threads(body, 32)} ld.global.u{8 * size}", value, pointer.at())
    body.absorb(value)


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
        body.pick(stray, stray, stray, overrun, overrun, wild_uniform, trap)(body)
