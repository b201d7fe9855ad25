"""A random kernel for each seed: free of races, and with no result that is left undefined."""

import math
import random

from engine.generator import (
    arithmetic,
    arrays,
    atomics,
    faults,
    flow,
    guesses,
    loops,
    memory,
    waits,
    warp,
)
from engine.generator.body import Body, Parameter, Place
from engine.generator.pointers import Pointer, element

BLOCKS = [(32, 1, 1), (64, 1, 1), (128, 1, 1), (256, 1, 1), (1024, 1, 1), (1, 1, 1), (7, 1, 1)]
BLOCKS += [(33, 1, 1), (93, 1, 1), (16, 16, 1), (32, 4, 1), (64, 2, 1), (8, 8, 1), (8, 4, 2)]
BLOCKS += [(10, 6, 1), (48, 2, 1), (4, 4, 4), (3, 5, 7), (1, 40, 1), (2, 1, 33), (16, 3, 1)]
BLOCKS += [(2, 1, 1), (4, 2, 1), (16, 1, 1), (17, 1, 1), (20, 12, 1), (4, 32, 1), (2, 64, 1)]
GRIDS = [(1, 1, 1), (3, 1, 1), (5, 1, 1), (2, 2, 1), (1, 2, 3), (12, 1, 1), (37, 1, 1), (6, 5, 1)]
GRIDS += [(5, 9, 3), (200, 1, 1)]  # Enough for a worker to take several blocks at a time.
MAX_THREADS = 10_000
MAX_SHARED_BYTES = 40_000
SIGNATURE = "(.param .b32 result) {}(.param .b32 word, .param .b32 depth, .param .b64 source)"


class Kernel:
    """`text` defines the entry `random(source, data, far, zero, word, *parameters)`, which needs
    `dynamic_bytes` of shared memory; `zero` must be 0."""

    def __init__(self, seed, *, faulty=False, budgets=(2, 4, 6, 10, 24)):
        self.rng = random.Random(seed)
        self.seed = seed
        self.by_columns = self.rng.random() < 0.15  # Addresses are contiguous along threadIdx.y.
        self.has_collectives = self.rng.random() < (0.2 if self.by_columns else 0.75)
        self.block = self.rng.choice([b for b in BLOCKS if b[1] > 1 or not self.by_columns])
        self.threads = math.prod(self.block)
        self.grid = self.rng.choice([g for g in GRIDS if math.prod(g) * self.threads < MAX_THREADS])
        self.blocks = math.prod(self.grid)
        self.total = self.threads * self.blocks
        self.exits = self.rng.random() < 0.3
        self.is_faulty = self.fault_to_come = faulty
        self.budget = self.rng.choice(budgets)  # Statements. Small failures read well.
        self.is_padded = False
        self.data_bytes = self.shared_bytes = self.dynamic_bytes = 0
        self.parameters = []
        self.zeroed = []  # The ranges of `data` that must start as zeros.
        self.arrays = []
        self.function_count = 0
        self.callees = []  # The finished functions that any thread may call.
        table = ", ".join(str(self.rng.randrange(256)) for _ in range(memory.CONSTANT_BYTES))
        self.header = [f".const .align 16 .b8 table[{memory.CONSTANT_BYTES}] = {{{table}}};"]
        entry = self.entry()
        self.text = "\n".join([*self.header, entry])

    def reserve_data(self, size, *, zeroed=False):
        start = self.data_bytes
        self.data_bytes += size + -size % 16
        if zeroed:
            self.zeroed.append(slice(start, self.data_bytes))
        return start

    def has_shared_room(self, size):
        return self.shared_bytes + size <= MAX_SHARED_BYTES

    def reserve_shared(self, size):
        """A variable's name, and an offset in it."""
        name = f"shared{self.shared_bytes}"
        self.shared_bytes += size + -size % 16
        if self.rng.random() < 0.7:
            self.header.append(f".shared .align 16 .b8 {name}[{size}];")
            return name, 0
        if not (start := self.dynamic_bytes):
            self.header.append(".extern .shared .align 16 .b8 dynamic[];")
        self.dynamic_bytes += size + -size % 16
        return "dynamic", start

    def parameter(self, low, high):
        bits = self.rng.choice([32, 32, 32, 64, 16 if max(-low, high) < 2**15 else 32])
        bias = 1 << 30 if bits > 16 and self.rng.random() < 0.3 else 0
        self.parameters.append(Parameter(f"extra{len(self.parameters)}", low, high, bits, bias))
        return self.parameters[-1]

    def choose_weights(self, *tables):
        """Each kernel leaves out some kinds of statement, and so goes deeper into the others."""
        weights = {make: weight for table in tables for make, weight in table.items()}
        share = self.rng.choice([0.25, 0.6])
        kept = {make: weight for make, weight in weights.items() if self.rng.random() < share}
        return {arithmetic.indexing: 1, **kept}

    def entry(self):
        body = Body(self, is_entry=True)
        with body.at_start():
            pointers = [body.let("q", "ld.param.u64", f"[{n}]") for n in ("source", "data", "far")]
            body.source, body.data, body.far = pointers
            body.zero = body.let("r", "ld.param.u32", "[zero]")
            body.uniforms += [body.zero, body.let("r", "ld.param.u32", "[word]")]
        body.make_variables(self.rng.choice([2, 5, 12]))
        body.ending = body.new("L")
        body.weights = self.choose_weights(*COMMON, *ENTRY_ONLY)
        # Consecutive seeds take turns, so that a short run has every kind of statement.
        kinds = [make for table in COMMON + ENTRY_ONLY for make in table]
        featured = kinds[self.seed % len(kinds)]
        body.weights[featured] = 2 * body.weights.get(featured, 1)
        if self.fault_to_come:
            body.weights[faults.fault] = 2
        results = self.reserve_data(4 * self.total)
        flow.statements(body, self.rng.randrange(3))
        self.budget += 2
        featured(body)
        flow.statements(body, self.budget)
        faults.fault(body)
        body.label(body.ending)
        body.absorb_variables()
        own = element(body, Pointer(".global", body.data, results), body.index, 4)
        body.emit("st.global.u32", own.at(), body.checksum)
        body.emit("ret")
        names = [".u64 source", ".u64 data", ".u64 far", ".u32 zero", ".u32 word"]
        names += [f".u{parameter.bits} {parameter.name}" for parameter in self.parameters]
        return f".entry random({', '.join(f'.param {name}' for name in names)}) {body.text()}"

    def function(self, together):
        """Defines a function and returns its name. One for `together` may hold barriers."""
        name = f"function{self.function_count}"
        self.function_count += 1
        body = Body(self)
        with body.at_start():
            body.source = body.let("q", "ld.param.u64", "[source]")
            body.values["r"].append(body.let("r", "ld.param.u32", "[word]"))
            depth = body.let("r", "ld.param.u32", "[depth]")
        body.make_variables(2)
        ending = body.new("L")
        member_mask = body.place.member_mask
        body.place = (
            Place(True, member_mask, None, 1) if together else Place(False, None, ending, 1)
        )
        body.weights = self.choose_weights(*COMMON, {call: 1})
        self.budget += 2
        flow.statements(body)
        if not together and body.chance(0.4):
            body.emit(f"@{body.let('p', 'setp.eq.u32', depth, 0)} bra", ending)
            emit_call(body, name, body.let("r", "sub.u32", depth, 1))
        body.label(ending)
        body.absorb_variables()
        body.emit("st.param.b32", "[result]", body.checksum)
        body.emit("ret")
        self.header.append(f".func {SIGNATURE.format(name)} {body.text()}")
        if not together:
            self.callees.append(name)
        return name


def emit_call(body, target, depth, prototype=""):
    word, result = body.register("r"), body.new("r")
    body.lines.append(f"""{{ .param .b32 a; .param .b32 b; .param .b64 c; .param .b32 got;
        st.param.b32 [a], {word}; st.param.b32 [b], {depth}; st.param.b64 [c], {body.source};
        call (got), {target}, (a, b, c){prototype}; ld.param.b32 {result}, [got]; }}""")
    body.keep(result)


def call(body):
    kernel = body.kernel

    def callee():
        if kernel.callees and body.chance(0.5):
            return body.rng.choice(kernel.callees)
        return kernel.function(together=False)

    if kernel.function_count >= 5 or body.place.repeats > 1:
        return
    depth = body.below(body.pick(body.uniform, body.word)(), 3)
    if body.place.whole_block and body.chance(0.3):
        emit_call(body, kernel.function(together=True), depth)
    elif body.chance(0.3):
        targets = [body.let("q", "mov.u64", callee()) for _ in range(2)]
        prototype = body.new("L")
        shape = "(.param .b32 _) _ (.param .b32 _, .param .b32 _, .param .b64 _)"
        body.lines.append(f"{prototype}: .callprototype {shape};")
        emit_call(
            body, body.let("q", "selp.b64", *targets, body.condition()), depth, f", {prototype}"
        )
    else:
        emit_call(body, callee(), depth)


COMMON = [arithmetic.STATEMENTS, memory.STATEMENTS, warp.STATEMENTS, flow.STATEMENTS]
ENTRY_ONLY = [arrays.STATEMENTS, atomics.STATEMENTS, guesses.STATEMENTS, loops.STATEMENTS]
ENTRY_ONLY += [waits.STATEMENTS, {flow.finish_early: 2, call: 1.5}]
