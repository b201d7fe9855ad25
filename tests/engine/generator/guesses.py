"""Addresses whose shape the compiler guesses, with edges in the grid where the guess is wrong."""

from dataclasses import dataclass

from engine.generator import flow, waits
from engine.generator.loops import counted
from engine.generator.memory import SOURCE_BYTES
from engine.generator.pointers import Pointer, any_size, element, load, load_all, store

INT_MIN, INT_MAX = -(2**31), 2**31 - 1


@dataclass
class Index:
    """A register, and bounds on its value as a signed number."""

    register: str
    low: int = INT_MIN
    high: int = INT_MAX

    def __post_init__(self):
        if self.low < INT_MIN or self.high > INT_MAX:
            self.low, self.high = INT_MIN, INT_MAX


def start_index(body):
    """Steps evenly from thread to thread, and may cross zero or overflow."""
    ramp, count = body.ramp()
    scale = body.pick(1, 1, 1, 1, -1, 2, 3)
    reach = scale * (count - 1)
    start = body.pick(0, 5, -reach // 2, -reach // 2, body.rng.randrange(300))
    if body.chance(0.15):
        start = (INT_MAX - reach // 2 - INT_MIN) % 2**32 + INT_MIN
    first = body.let("r", "add.s32", body.scalar(start, start), body.zero)
    register = body.let("r", "mad.lo.s32", ramp, scale, first)
    return Index(register, start + min(reach, 0), start + max(reach, 0))


def some_bound(body, index):
    """An Index that is uniform, and likely to be among the values of `index`."""
    low, high = max(index.low, -900), min(index.high, 3000)
    low = body.rng.randint(low, high) if low <= high else 50
    if body.chance(0.2):  # Each warp or each block has its own.
        own = body.pick(body.let("r", "shr.u32", body.thread, 5), body.below(body.block, 32))
        return Index(body.let("r", "add.s32", own, low), low, low + 31)
    return Index(body.scalar(low, low + 3), low, low + 3)


def clamp(body, index):
    bound, opcode = some_bound(body, index), body.pick("min.s32", "max.s32", "min.u32", "max.u32")
    result = body.let("r", opcode, *[index.register, bound.register][:: body.pick(1, 1, -1)])
    if opcode == "min.u32" and bound.low >= 0:
        return Index(result, 0, bound.high)
    return Index(result, min(index.low, bound.low), max(index.high, bound.high))


def wrap(body, index):
    period = body.pick(32, 64, 128, 256, 1024)
    if body.chance(0.4):
        return Index(body.let("r", "and.b32", index.register, period - 1), 0, period - 1)
    divisor, signed = body.scalar(period, period + body.pick(0, 90)), body.chance(0.5)
    result = body.let("r", "rem.s32" if signed else "rem.u32", index.register, divisor)
    return Index(result, -period - 90 if signed and index.low < 0 else 0, period + 90)


def quotient(body, index):
    shift, sign = body.pick(5, 6, 7, 8), body.pick("s", "u")
    opcode, operand = body.pick(
        (f"shr.{sign}32", shift),
        (f"div.{sign}32", body.scalar(1 << shift, body.pick(1 << shift, 300))),
        (f"div.{sign}32", body.scalar(1, 200)),
        ("div.s32", body.scalar(-200, -100)),
        ("and.b32", -1 << shift),
    )
    result, most = body.let("r", opcode, index.register, operand), max(-index.low, index.high) + 256
    return Index(result) if ".u" in opcode and index.low < 0 else Index(result, -most, most)


def rows(body, index):
    """Row and column from a flat index, and the element of a matrix with another pitch."""
    width = body.pick(32, 64, 100, 128, 200)
    divisor, sign = body.scalar(width, width), body.pick("s", "u")
    operands, (kind, bits) = [index.register, divisor], body.pick(("r", 32), ("r", 32), ("q", 64))
    if bits == 64:
        operands = [body.let("q", f"cvt.{sign}64.{sign}32", word) for word in operands]
    row, column = (body.let(kind, f"{op}.{sign}{bits}", *operands) for op in ("div", "rem"))
    result = body.let(kind, f"mad.lo.s{bits}", row, width + body.pick(1, 7), column)
    result = body.let("r", "cvt.u32.u64", result) if bits == 64 else result
    if sign == "u" and index.low < 0:
        return Index(result)
    return Index(result, min(2 * index.low, 0), max(2 * index.high, 0))


def select(body, index):
    """A border that repeats a fixed element, or is periodic, or is mirrored."""
    bound = some_bound(body, index)
    outside = body.let(
        "p", f"setp.{body.pick('ge', 'lt', 'eq')}.s32", index.register, bound.register
    )
    other = body.pick(bound, bound, None, None)
    if other is None:
        most = max(-index.low, index.high) + max(-bound.low, bound.high)
        operands = [index.register, bound.register][:: body.pick(1, 1, 1, -1)]
        other = Index(body.let("r", "sub.s32", *operands), -most, most)
    sides = [index.register, other.register][:: body.pick(1, -1)]
    result = body.let("r", "selp.b32", *sides, outside if body.chance(0.8) else body.condition())
    return Index(result, min(index.low, other.low), max(index.high, other.high))


def bend(body, index):
    return body.pick(clamp, clamp, wrap, quotient, rows, select, select)(body, index)


def confine(body, index, size):
    """Within reach of the middle of `source`, with room for a few neighbours."""
    reach = SOURCE_BYTES // size // 2
    if -reach <= index.low and index.high < reach - 4:
        return index
    return Index(body.let("r", "and.b32", index.register, reach // 2 - 1), 0, reach // 2 - 1)


def locate(body, index, size):
    index = confine(body, index, size)
    middle = Pointer(".global", body.source, SOURCE_BYTES // 2)
    if index.low >= 0:
        return element(body, middle, index.register, size)
    address = body.let("q", "mad.wide.s32", index.register, size, middle.register)
    return Pointer(".global", address, middle.offset)


def guessed_index(body):
    index = start_index(body)
    for _ in range(body.pick(1, 1, 2, 3)):
        index = bend(body, index)
    return index


def read_at_a_guess(body):
    size = any_size(body)
    with body.only_if(body.condition() if body.chance(0.3) else None):
        pointers = [locate(body, guessed_index(body), size) for _ in range(body.pick(1, 1, 2))]
        load_all(body, [(p, size * k) for p in pointers for k in range(body.pick(1, 2))], size)


@flow.nesting
def carry_a_guess(body):
    """The index or the address is live across other statements, and some lanes may change it."""
    size = any_size(body)
    index = confine(body, guessed_index(body), size)
    own = Index(body.let("r", "mov.b32", index.register), index.low, index.high)
    pointer = locate(body, own, size)
    if body.chance(0.5):
        with body.only_if(body.pick(body.uniform_condition, body.condition)()):
            other = confine(body, bend(body, index), size)
            body.emit("mov.b32", own.register, other.register)
            own = Index(own.register, min(own.low, other.low), max(own.high, other.high))
    body.pick(flow.statements, waits.interrupt, waits.interrupt)(body)
    load(body, body.pick(pointer, locate(body, own, size)), size)
    body.absorb(own.register)


@flow.nesting
def advance_a_guess(body):
    """Each iteration guesses from the guess of the one before."""
    size, limit = any_size(body), body.pick(128, 256, 1024)
    cursor = body.let("r", "and.b32", start_index(body).register, limit - 1)
    last, step = body.scalar(limit - 9, limit - 1), body.scalar(1, 70)
    with counted(body, body.scalar(2, 6)):
        load(body, locate(body, Index(cursor, 0, limit), size), size)
        body.pick(flow.statements, waits.interrupt)(body)
        moved = body.let("r", "add.u32", cursor, step)
        opcode, operand = body.pick(("and.b32", limit - 1), ("min.u32", last), ("rem.u32", last))
        body.emit(opcode, cursor, moved, operand)
    load(body, locate(body, Index(cursor, 0, limit), size), size)


def write_at_a_guess(body):
    """Each thread has a cell of its own, by a rotation or in padded rows."""
    size, total = any_size(body), body.kernel.total
    index = body.let("r", "add.u32", body.index, body.scalar(0, total - 1))
    count = body.scalar(total, total)
    choice = body.rng.randrange(4)
    if choice == 0:
        index = body.let("r", "rem.u32", index, count)
    elif choice == 1:
        wrapped = body.let("r", "sub.u32", index, count)
        index = body.let(
            "r", "selp.b32", index, wrapped, body.let("p", "setp.lt.u32", index, count)
        )
    elif choice == 2:
        index = rows(body, Index(index, 0, 2 * total)).register
    inside = body.let("p", "setp.lt.u32", index, count) if choice == 3 else None
    if inside:
        index = body.let("r", "min.u32", index, count)
    cells = Pointer(".global", body.data, body.kernel.reserve_data(4 * total * size))
    pointer = element(body, cells, index, size)
    with body.only_if(inside):
        if size == 4 and body.chance(0.3):
            body.keep(body.let("r", "atom.global.add.u32", pointer.at(), body.register("r")))
        store(body, pointer, size)


def overflowing(body, scale, signed):
    """A word that overflows inside the grid, and whether it has not yet done so in this thread."""
    ramp, count = body.ramp()
    before = body.rng.randint(1, count)
    start = (INT_MIN if signed else 0) - scale * before + min(scale, 0)
    first = body.let("r", "add.u32", body.zero, hex(start % 2**32))
    word = body.let("r", "mad.lo.s32", ramp, scale, first)
    return word, body.let("p", "setp.lt.u32", ramp, before)


def read_across_a_wrap(body):
    """A 32-bit offset overflows between two lanes, whose addresses are then 4 GiB apart."""
    size, signed = any_size(body), body.chance(0.5)
    offset, _ = overflowing(body, body.pick(size, size, -size), signed)
    wide = body.let("q", "cvt.s64.s32" if signed else "cvt.u64.u32", offset)
    base = body.let("q", "add.u64", body.far, 1 << 31) if signed else body.far
    load(body, Pointer(".global", body.let("q", "add.u64", base, wide)), size)


def read_beside_a_wrap(body):
    """The lanes on one side of an overflow sit out. Their addresses are far outside the buffer."""
    size, signed, scale = body.pick(1, 2, 4, 4), body.chance(0.5), body.pick(1, 1, -1)
    index, before = overflowing(body, scale, signed)
    wants_before = body.chance(0.5)
    active = before if wants_before else body.let("p", "not.pred", before)
    origin = (INT_MIN if signed else 0) + (2**32 if wants_before == (scale > 0) else 0)
    base = body.let("q", "add.s64", body.source, SOURCE_BYTES // 2 - origin * size)
    opcode = f"mad.wide.{'s' if signed else 'u'}32"
    if body.chance(0.5):
        load(body, Pointer(".global", body.let("q", opcode, index, size, base)), size, active)
        return
    with body.only_if(active):
        load(body, Pointer(".global", body.let("q", opcode, index, size, base)), size)


STATEMENTS = {
    read_at_a_guess: 6,
    carry_a_guess: 3,
    advance_a_guess: 1.5,
    write_at_a_guess: 2,
    read_across_a_wrap: 1,
    read_beside_a_wrap: 1.5,
}
