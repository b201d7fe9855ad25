"""Addresses, and the loads and stores through them."""

from dataclasses import dataclass

from engine.generator.body import TYPES

# Bytes -> types, with the kind and number of their registers.
SHAPES = {
    1: [("u8", "r", 1), ("s8", "r", 1), ("s8", "q", 1), ("u8", "h", 1)],
    2: [("u16", "h", 1), ("s16", "r", 1), ("v2.u8", "h", 2)],
    4: [("u32", "r", 1), ("f32", "f", 1), ("s32", "q", 1), ("v2.u16", "h", 2), ("v4.u8", "h", 4)],
    8: [("u64", "q", 1), ("v2.u32", "r", 2), ("v2.f32", "f", 2), ("v4.u16", "h", 4)],
    16: [("v4.u32", "r", 4), ("v4.f32", "f", 4), ("v2.u64", "q", 2)],
}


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


def symbol(body, space, name, offset=0):
    narrow = space == ".shared" and body.chance(0.6)
    register = body.let("r", "mov.u32", name) if narrow else body.let("q", "mov.u64", name)
    return Pointer(space, register, offset)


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
    terms += [(body.index, kernel.total), (body.block, kernel.blocks)]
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


def load_all(body, accesses, size):
    """Loads from (pointer, offset) pairs with nothing in between, so that they form a batch."""
    name, kind, count = body.rng.choice(SHAPES[size])
    results = [[body.new(kind) for _ in range(count)] for _ in accesses]
    for (pointer, offset), own in zip(accesses, results, strict=True):
        body.emit(f"ld{pointer.space}.{name}", group(own), pointer.at(offset))
    for own in results:
        body.absorb(body.rng.choice(own))
    body.keep(results[0][0])


def store_all(body, pointer, offsets, size):
    name, kind, count = body.rng.choice(SHAPES[size])
    values = [[body.register(kind) for _ in range(count)] for _ in offsets]
    for offset, own in zip(offsets, values, strict=True):
        body.emit(f"st{pointer.space}.{name}", pointer.at(offset), group(own))
