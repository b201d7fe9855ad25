"""The text of one function, its registers, and the operands that statements draw from."""

import contextlib
import math
import struct
from dataclasses import dataclass, replace

# A register's kind -> its PTX type. Only f64 arithmetic reads a "d", because the payload of an
# f64 NaN may differ between the tiers; Body.bits() is the way out.
TYPES = {"p": "pred", "h": "b16", "r": "b32", "q": "b64", "f": "f32", "d": "f64"}
AXES = "xyz"
INTEGERS = [0, 1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 33, 63, 64, 255, 256, -1, -2, -16, -32]
FLOATS = [0.0, -0.0, 0.5, 1.0, -1.0, 1.5, 2.5, -3.5, 0.1, 255.0, 65520.0, 2.0**31, -(2.0**31)]
FLOATS += [2.0**32, 2.0**63, 2.0**64, 2.0**-126, 2.0**-140, 2.0**127, math.inf, -math.inf, math.nan]
FULL_WARP = "0xffffffff"


@dataclass(frozen=True)
class Place:
    """What is known of the threads that reach a point."""

    whole_block: bool = True  # All live threads of the block do, so a barrier may stand here.
    member_mask: str | None = FULL_WARP  # The mask of the lanes that do, if there is one.
    leave: str | None = None  # A label that any thread may jump to.
    depth: int = 0
    repeats: int = 1  # The trips of the long loop around it.


@dataclass(frozen=True)
class Parameter:
    """A kernel parameter, for which each launch picks a value from `low` to `high`."""

    name: str
    low: int
    high: int
    bits: int
    # Added by the host and subtracted by the kernel. No variant is specialised for a large value.
    bias: int

    def read(self, body):
        if self.bits == 64:
            word = body.let("r", "cvt.u32.u64", body.let("q", "ld.param.u64", f"[{self.name}]"))
        else:
            word = body.let("r", f"ld.param.s{self.bits}", f"[{self.name}]")
        return body.let("r", "sub.u32", word, self.bias) if self.bias else word

    def argument(self, rng):
        value = rng.randint(self.low, self.high) + self.bias
        return (value % 2**self.bits).to_bytes(self.bits // 8, "little")


class Body:
    def __init__(self, kernel, *, is_entry=False):
        self.kernel, self.rng, self.is_entry = kernel, kernel.rng, is_entry
        self.counts = dict.fromkeys([*TYPES, "L"], 0)
        self.declarations, self.prologue, self.lines = [], [], []
        self.place = Place(member_mask=FULL_WARP if kernel.has_collectives else None)
        # Registers that hold a value here: those assigned once, and those assigned anywhere.
        self.values = {kind: [] for kind in TYPES}
        self.variables = {kind: [] for kind in TYPES}
        self.uniforms = []  # Words that are the same throughout the block.
        self.counters = []  # Loop counters, below 8.

        with self.at_start():
            self.tid = [self.let("r", "mov.u32", f"%tid.{axis}") for axis in AXES]
            self.thread = self.flatten(self.tid, "%ntid", kernel.block)
            self.ctaid = ctaid = [self.let("r", "mov.u32", f"%ctaid.{axis}") for axis in AXES]
            self.block = self.flatten(ctaid, "%nctaid", kernel.grid)
            rank = self.thread
            if kernel.by_columns:
                column = self.let("r", "mad.lo.u32", self.tid[2], kernel.block[0], self.tid[0])
                rank = self.let("r", "mad.lo.u32", column, kernel.block[1], self.tid[1])
            self.index = self.let("r", "mad.lo.u32", self.block, kernel.threads, rank)
            if kernel.has_collectives or self.chance(0.2):
                self.lane = self.let("r", "mov.u32", "%laneid")
            else:
                self.lane = self.let("r", "and.b32", self.thread, 31)
        self.uniforms += [*ctaid, self.block]

    @contextlib.contextmanager
    def at_start(self):
        """What is emitted meanwhile runs at the function's start, whenever it is emitted."""
        lines, self.lines = self.lines, self.prologue
        yield
        self.lines = lines

    def flatten(self, coordinates, name, extents):
        if extents[1:] == (1, 1):
            return coordinates[0]
        sizes = extents
        if self.chance(0.5):
            sizes = [self.let("r", "mov.u32", f"{name}.{axis}") for axis in AXES]
        row = self.let("r", "mad.lo.u32", coordinates[2], sizes[1], coordinates[1])
        return self.let("r", "mad.lo.u32", row, sizes[0], coordinates[0])

    def text(self):
        registers = [f".reg .{name} %{k}<{self.counts[k] + 1}>;" for k, name in TYPES.items()]
        return "\n".join(["{", *registers, *self.declarations, *self.prologue, *self.lines, "}\n"])

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def new(self, kind):
        """An unused register, or for "L" an unused label."""
        self.counts[kind] += 1
        return f"{'' if kind == 'L' else '%'}{kind}{self.counts[kind]}"

    def emit(self, opcode, *operands):
        self.lines.append(f"{opcode} {', '.join(map(str, operands))};")

    def label(self, name):
        self.lines.append(f"{name}:")

    def let(self, kind, opcode, *operands):
        result = self.new(kind)
        self.emit(opcode, result, *operands)
        return result

    @contextlib.contextmanager
    def inside(self, **changes):
        """A nested region. What it defines is out of reach afterwards."""
        saved = self.place, self.values, self.uniforms, self.counters
        self.place = replace(self.place, depth=self.place.depth + 1, **changes)
        self.values = {kind: list(names) for kind, names in self.values.items()}
        self.uniforms, self.counters = list(self.uniforms), list(self.counters)
        yield
        self.place, self.values, self.uniforms, self.counters = saved

    @contextlib.contextmanager
    def only_if(self, predicate):
        """A region that threads branch around. With None, they all run it."""
        end = self.new("L")
        if predicate:
            self.emit(f"@!{predicate} bra", end)
        with self.inside(whole_block=False, member_mask=None):
            yield
        self.label(end)

    def sleep(self, nanoseconds):
        """Lanes that sleep fall behind the others, so either could be the first to fault."""
        if self.kernel.is_faulty and not self.place.whole_block:
            self.emit("membar.gl")
        else:
            self.emit("nanosleep.u32", nanoseconds)

    def literal(self, kind):
        if kind in "fd":
            value = self.pick(self.rng.choice(FLOATS), self.rng.uniform(-9, 9))
            return f"0{kind}{struct.pack('>' + kind, value).hex()}"
        bits = {"h": 16, "r": 32, "q": 64}[kind]
        top = 1 << (bits - 1)
        edge = self.pick(top, top - 1, top - 9, self.rng.getrandbits(bits))
        return hex(self.pick(edge, *self.rng.choices(INTEGERS, k=2)) % (2 * top))

    def register(self, kind):
        """One that holds a value, most often a recent one."""
        if self.values[kind] and self.chance(0.6):
            return self.rng.choice(self.values[kind][-4:])
        if kind == "r" and self.chance(0.4):
            return self.pick(self.uniform, self.linear)()
        if self.variables[kind] and self.chance(0.8):
            return self.rng.choice(self.variables[kind])
        return self.derive(kind, self.pick(self.uniform, self.linear, self.word)())

    def word(self):
        return self.rng.choice(self.values["r"] + self.variables["r"] + [self.index])

    def derive(self, kind, word):
        if kind == "p":
            return self.let(
                "p", self.pick("setp.lt.s32", "setp.gt.u32"), word, self.pick(3, 17, 40)
            )
        opcodes = {
            "h": ["cvt.u16.u32"],
            "r": ["mov.b32"],
            "q": ["cvt.u64.u32", "cvt.s64.s32"],
            "f": ["cvt.rn.f32.s32", "mov.b32"],
            "d": ["cvt.rn.f64.s32"],
        }
        return self.let(kind, self.rng.choice(opcodes[kind]), word)

    def operand(self, kind):
        return self.literal(kind) if kind != "p" and self.chance(0.2) else self.register(kind)

    def uniform(self):
        value = self.rng.choice(self.uniforms)
        if self.chance(0.5):
            return value
        opcode = self.pick("add.u32", "sub.u32", "mul.lo.u32", "xor.b32", "min.s32", "shr.u32")
        return self.let("r", opcode, value, self.pick(self.rng.choice(self.uniforms), 1, 3, 5))

    def scalar(self, low, high):
        """A word from `low` to `high` for the whole grid: a constant, a parameter, or data."""
        choice = self.rng.randrange(5)
        if choice < 2 and self.is_entry:
            return self.kernel.parameter(low, high).read(self)
        if choice == 2:
            word = self.let("r", "ld.global.u32", f"[{self.source}+{4 * self.rng.randrange(999)}]")
            spread = self.let("r", "rem.u32", word, max(high - low + 1, 2))
            return self.let("r", "min.s32", self.let("r", "add.s32", spread, low), high)
        return self.let("r", "mov.b32", self.rng.randint(low, high))

    def coordinate(self, axis):
        """The thread's position in the grid along one axis, and the grid's extent in threads."""
        size = self.let("r", "mov.u32", f"%ntid.{AXES[axis]}")
        position = self.let("r", "mad.lo.s32", self.ctaid[axis], size, self.tid[axis])
        return position, self.kernel.grid[axis] * self.kernel.block[axis]

    def ramp(self):
        """A word that counts threads from 0, and the number of its values."""
        if self.chance(0.3):
            return self.coordinate(self.pick(0, 0, 1))
        whole = self.index, self.kernel.total
        return self.pick(whole, whole, (self.thread, self.kernel.threads))

    def linear(self):
        """A word that steps evenly from thread to thread, and may wrap on the way."""
        source = self.pick(*self.tid, self.tid[0], self.thread, self.index, self.lane)
        if self.chance(0.3):
            return source
        if self.chance(0.3):  # With low bits that are known.
            aligned = self.let("r", "shl.b32", self.uniform(), self.pick(3, 4, 5, 6, 10, 28))
            return self.let("r", self.pick("add.u32", "sub.u32", "or.b32"), aligned, source)
        scale = self.pick(1, 1, 1, -1, 2, 4, 33, 1 << 27, self.uniform())
        start = self.pick(self.uniform(), self.literal("r"), self.rng.choice(self.tid))
        return self.let("r", "mad.lo.u32", source, scale, start)

    def below(self, word, limit):
        if limit & (limit - 1) == 0:
            return self.let("r", "and.b32", word, limit - 1)
        return self.let("r", self.pick("rem.u32", "rem.u32", "min.u32"), word, limit - 1)

    def uniform_condition(self):
        value = self.uniform()
        if self.chance(0.2):  # The same in every thread, though it does not look so.
            value = self.let("r", "add.u32", value, self.let("r", "shr.u32", self.index, 20))
        return self.let("p", self.pick("setp.ne.u32", "setp.eq.u32"), self.below(value, 4), 0)

    def bounds_check(self):
        """Goes the same way in all threads of most blocks, and may wrap around in one."""
        index, count = self.ramp()
        start = self.pick(0, 0, 0, -self.rng.randrange(count), 2**31 - self.rng.randint(1, count))
        sign = self.pick(1, 1, 1, -1)
        index = self.let("r", "mad.lo.s32", index, sign, start)
        edge = self.kernel.threads * self.rng.randrange(self.kernel.blocks) + self.pick(-1, 0, 1)
        bound = self.pick(edge, self.rng.randrange(count), count - 1)
        operands = [index, self.let("r", "mad.lo.s32", self.scalar(bound, bound), sign, start)]
        test = self.pick("lt", "lt", "ge", "le", "gt", "eq", "ne")
        return self.let("p", f"setp.{test}.{self.pick('s', 'u')}32", *operands[:: self.pick(1, -1)])

    def condition(self):
        choice = self.rng.randrange(8)
        if choice == 6:
            return self.bounds_check()
        if choice == 7:
            opcode = self.pick("and.pred", "or.pred", "xor.pred")
            return self.let("p", opcode, self.bounds_check(), self.bounds_check())
        if choice == 0:
            return self.register("p")
        if choice == 1:
            return self.uniform_condition()
        if choice == 2:
            source = self.pick(self.thread, self.index, *self.tid[:2])
            limit = self.pick(0, 1, 5, 16, 32, 48, 64, self.below(self.uniform(), 64))
            return self.let("p", f"setp.{self.pick('lt', 'ge', 'eq', 'ne')}.s32", source, limit)
        source = self.linear() if choice == 3 else self.register("r")
        bit = self.let("r", "and.b32", source, self.pick(1, 2, 3, 8, 16, 32))
        return self.let("p", self.pick("setp.ne.u32", "setp.eq.u32"), bit, 0)

    def bits(self, register):
        """The register as a "r" or a "q"."""
        kind = register[1]
        if kind == "d":
            is_nan = self.let("p", "testp.notanumber.f64", register)
            return self.let("q", "selp.b64", 12345, self.let("q", "mov.b64", register), is_nan)
        if kind == "p":
            return self.let("r", "selp.b32", 1, 0, register)
        if kind in "fh":
            return self.let("r", "mov.b32" if kind == "f" else "cvt.u32.u16", register)
        return register

    def absorb(self, register):
        """Makes the function's result depend on the register."""
        words = [self.bits(register)]
        if words[0][1] == "q":
            pair = words[0]
            words = [self.new("r"), self.new("r")]
            self.emit("mov.b64", f"{{{words[0]}, {words[1]}}}", pair)
        for word in words:
            self.emit("mad.lo.u32", self.checksum, self.checksum, 31, word)

    def keep(self, register):
        """Offers a result to later statements."""
        kind = register[1]
        self.values[kind].append(register)
        if self.variables[kind] and self.chance(0.3):
            guard = f"@{self.condition()} " if self.chance(0.3) else ""
            self.emit(f"{guard}mov.{TYPES[kind]}", self.rng.choice(self.variables[kind]), register)
        if self.chance(0.7):
            self.absorb(register)

    def make_variables(self, count):
        with self.at_start():
            self.checksum = self.let("r", "mov.b32", 0)
            for kind in self.rng.choices("rrrrqqffdph", k=count):
                first = self.register(kind)
                self.variables[kind].append(self.let(kind, f"mov.{TYPES[kind]}", first))

    def absorb_variables(self):
        for names in self.variables.values():
            for name in names:
                self.absorb(name)
