"""A random kernel for each seed: free of races, and with no result that is left undefined."""

import math
import random

from engine.generator import arithmetic, faults, flow, memory, warp
from engine.generator.body import Body, Place

BLOCKS = [(32, 1, 1), (64, 1, 1), (128, 1, 1), (256, 1, 1), (1024, 1, 1), (1, 1, 1), (7, 1, 1)]
BLOCKS += [(33, 1, 1), (93, 1, 1), (16, 16, 1), (32, 4, 1), (64, 2, 1), (8, 8, 1), (8, 4, 2)]
BLOCKS += [(10, 6, 1), (48, 2, 1), (4, 4, 4), (3, 5, 7), (1, 40, 1), (2, 1, 33), (16, 3, 1)]
GRIDS = [(1, 1, 1), (3, 1, 1), (5, 1, 1), (2, 2, 1), (1, 2, 3)]
SIGNATURE = "(.param .b32 result) {}(.param .b32 word, .param .b32 depth, .param .b64 source)"


class Kernel:
    """`text` defines the entry `random(source, data, far, zero, word)`; `zero` must be 0."""

    def __init__(self, seed, *, faulty=False):
        self.rng = random.Random(seed)
        self.block, self.grid = self.rng.choice(BLOCKS), self.rng.choice(GRIDS)
        if math.prod(self.block) <= 64 and self.rng.random() < 0.2:
            self.grid = (5, 9, 3)  # Enough for a worker to take several blocks at a time.
        self.threads, self.blocks = math.prod(self.block), math.prod(self.grid)
        self.exits = self.rng.random() < 0.3
        self.fault_to_come = faulty
        self.budget = self.rng.choice([4, 8, 16, 32, 48])  # Statements. Small failures read well.
        self.data_bytes = self.shared_bytes = 0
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

    def reserve_shared(self, size):
        name = f"shared{self.shared_bytes}"
        self.header.append(f".shared .align 16 .b8 {name}[{size}];")
        self.shared_bytes += size + -size % 16
        return name

    def choose_weights(self, *tables):
        """Each kernel leaves out some kinds of statement, and so goes deeper into the others."""
        weights = {make: weight for table in tables for make, weight in table.items()}
        kept = {make: weight for make, weight in weights.items() if self.rng.random() < 0.6}
        return {arithmetic.indexing: 1, **kept}

    def entry(self):
        body = Body(self)
        with body.at_start():
            pointers = [body.let("q", "ld.param.u64", f"[{n}]") for n in ("source", "data", "far")]
            body.source, body.data, body.far = pointers
            body.zero = body.let("r", "ld.param.u32", "[zero]")
            body.uniforms += [body.zero, body.let("r", "ld.param.u32", "[word]")]
        body.make_variables(self.rng.choice([2, 5, 12]))
        body.ending = body.new("L")
        body.weights = self.choose_weights(
            *COMMON, memory.KERNEL_STATEMENTS, {flow.finish_early: 2, call: 1.5}
        )
        if self.fault_to_come:
            body.weights[faults.fault] = 2
        results = self.reserve_data(4 * self.threads * self.blocks)
        flow.statements(body, self.budget)
        faults.fault(body)
        body.label(body.ending)
        body.absorb_variables()
        own = memory.element(body, memory.Pointer(".global", body.data, results), body.index, 4)
        body.emit("st.global.u32", own.at(), body.checksum)
        body.emit("ret")
        parameters = ".param .u64 source, .param .u64 data, .param .u64 far"
        return f".entry random({parameters}, .param .u32 zero, .param .u32 word) {body.text()}"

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
        body.place = Place(depth=1) if together else Place(False, None, ending, 1)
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

    if kernel.function_count >= 5:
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
