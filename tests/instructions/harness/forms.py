"""Builds a kernel around one instruction form, and compares what it computes with a reference.

The kernel applies the form in several variants: to all lanes, under a predicate, behind a divergent
branch, to operands that are the same in a whole block, in place, and to literals. Lanes that sit
out must keep what their destination held.
"""

import itertools
import math
import re
import zlib
from dataclasses import dataclass

import numpy as np
from instructions.harness.gpu import entry
from instructions.harness.values import Loose, ones, random_bits, type_of

GRID, BLOCK = 8, 93  # Each block ends in a partial warp.
CASES = GRID * BLOCK
PLANE = CASES * 8  # Bytes: every operand has a 64-bit slot for each case.
OUTPUTS = ("d", "d1", "d2", "d3", "d4")
INPUTS = ("a", "b", "c", "x", "y", "z", "w", "v")
SHOWN = 12  # Failures listed for one test.


def lane_mask():
    """Warp after warp: scattered lanes, the lower half, one lane, the upper half, none, all."""
    thread = np.arange(CASES) % BLOCK
    warp, lane = np.arange(CASES) // BLOCK * 3 + thread // 32, thread % 32
    scattered = np.random.default_rng(0).random(CASES) < 0.5
    patterns = [scattered, lane < 16, lane == 21, scattered, lane >= 16, lane < 0, lane >= 0]
    return np.choose(warp % len(patterns), patterns)


ACTIVE = lane_mask()


def types_of(names):
    return [type_of(name) for name in (names.split() if isinstance(names, str) else names)]


class Form:
    """`text` is an opcode, which gets its operands in order, or statements that name them.

    The outputs are the registers d, d1, d2, ... and the inputs a, b, c, x, y, z, w, v. `reference`
    maps the inputs' values to the output's, or to a tuple of them. `setup` runs once beforehand.
    """

    def __init__(self, text, outputs, inputs, reference, *, setup="", sm=80):
        self.outputs = dict(zip(OUTPUTS, types_of(outputs), strict=False))
        self.inputs = dict(zip(INPUTS, types_of(inputs), strict=False))
        self.takes_literals = " " not in text
        self.text = text if " " in text else f"{text} {', '.join([*self.outputs, *self.inputs])}"
        self.reference = reference
        self.setup = setup
        self.sm = sm

    def draw_inputs(self, rng):
        """All combinations of edge values, as far as they fit, and random values for the rest."""
        columns = np.array([kind.draw(rng, CASES) for kind in self.inputs.values()])
        edges = [kind.edges() for kind in self.inputs.values()]
        if math.prod(map(len, edges)) <= CASES * 0.95:
            crossed = np.array(list(itertools.product(*edges)), np.uint64).T
        else:
            crossed = np.array([rng.choice(values, CASES // 2) for values in edges])
        columns[:, : crossed.shape[1]] = crossed
        return rng.permutation(columns, axis=1)


@dataclass
class Variant:
    name: str
    code: str
    cases: np.ndarray  # For each thread, the case that it computes, or -1.
    row: str = "my_src"


def statements(text, guard=""):
    return "".join(f"{guard} {part.strip()};\n" for part in text.split(";") if part.strip())


def rename(text, register, replacement):
    return re.sub(rf"(?<![\w.%]){register}\b", replacement, text)


def variants(form, columns):
    every, text = np.arange(CASES), form.text
    some = np.where(ACTIVE, every, -1)
    yield Variant("all lanes", statements(text), every)
    yield Variant("predicated", statements(text, "@active"), some)
    yield Variant("divergent", f"@!active bra skip;\n{statements(text)}skip:\n", some)
    yield Variant("uniform", statements(text), every // BLOCK, row="uniform_src")
    if ";" in text:
        return
    register = form.outputs["d"].register
    for name, kind in form.inputs.items():
        if kind.register == register:
            code = statements(f"mov{register} d, {name}; {rename(text, name, 'd')}")
            yield Variant(f"in place of {name}", code, every)
    if form.takes_literals:
        for case, (name, kind) in enumerate(form.inputs.items()):
            if literal := kind.literal(int(columns[case, case])):
                code = f"setp.eq.u32 %p1, index, {case};\n"
                code += statements(rename(text, name, literal), "@%p1")
                yield Variant(f"{name} as a literal", code, np.where(every == case, case, -1))


def load(name, kind, address):
    if kind.bits == 1:
        return f"ld.global.b32 %r1, {address}; and.b32 %r1, %r1, 1; setp.ne.b32 {name}, %r1, 0;\n"
    return f"ld.global{kind.register} {name}, {address};\n"


def store(name, kind, address):
    if kind.bits == 1:
        return f"selp.b32 %r1, 1, 0, {name}; st.global.b32 {address}, %r1;\n"
    return f"st.global{kind.register} {address}, {name};\n"


class Trial:
    """A form with its inputs, its kernel and the results that the reference expects."""

    def __init__(self, form, name):
        self.form, self.name = form, name
        rng = np.random.default_rng(zlib.crc32(form.text.encode()))
        columns = form.draw_inputs(rng)
        self.variants = list(variants(form, columns))
        self.source = np.vstack([columns, ACTIVE.astype(np.uint64)])
        self.before = random_bits(rng, (len(self.variants), len(form.outputs), CASES), 64)
        kinds = form.inputs.values()
        self.operands = [kind.decode(bits) for kind, bits in zip(kinds, columns, strict=True)]
        results = list(map(form.reference, *self.operands))
        self.expected = list(zip(*results, strict=True)) if len(form.outputs) > 1 else [results]
        self.exact = list(map(self.exact_bits, form.outputs.values(), self.expected))

    @staticmethod
    def exact_bits(kind, expected):
        """The encodings, and for which cases an equal encoding settles the matter."""

        def plain(value):
            if isinstance(value, tuple):
                return all(map(plain, value))
            return not isinstance(value, Loose | str)

        return kind.encode(expected), np.array(list(map(plain, expected)))

    def kernel(self):
        form = self.form
        registers = {**form.outputs, **form.inputs}
        body = "".join(f".reg {kind.register} {name}; " for name, kind in registers.items())
        body += ".reg .pred active; .reg .u64 uniform_src;\n"
        body += "mov.u32 %r0, %ctaid.x; mad.wide.u32 uniform_src, %r0, 8, src;\n"
        body += load("active", type_of("pred"), f"[my_src+{len(form.inputs) * PLANE}]")
        body += form.setup
        planes = itertools.count(0, PLANE)
        for variant in self.variants:
            slots = [(*output, f"[my_out+{next(planes)}]") for output in form.outputs.items()]
            for plane, (name, kind) in enumerate(form.inputs.items()):
                body += load(name, kind, f"[{variant.row}+{plane * PLANE}]")
            body += "".join(itertools.starmap(load, slots)) + variant.code
            body += "".join(itertools.starmap(store, slots))
        return entry(self.name, body, self.arrays())

    def arrays(self):
        spare = np.zeros(4 * CASES if self.form.setup else 1, np.uint64)
        return {"src": self.source.flatten(), "out": self.before.flatten(), "spare": spare}

    def run(self, driver, module):
        """Describes the first wrong result, if there is one."""
        arrays = self.arrays()
        driver.launch(module, self.name, arrays.values(), GRID, BLOCK)
        after = arrays["out"].reshape(self.before.shape)
        cases = np.array([variant.cases for variant in self.variants])
        for output, (name, kind) in enumerate(self.form.outputs.items()):
            mask = np.uint64(ones(kind.register_bits))
            got, before = after[:, output] & mask, self.before[:, output] & mask
            for variant, thread in np.argwhere((cases < 0) & (got != before))[:1]:
                return f"{self.variants[variant].name}: {name} changed in idle thread {thread}"
            bits, plain = self.exact[output]
            open_ = (cases >= 0) & ~((got == bits[cases]) & plain[cases])
            # The variants mostly agree, so each pair of case and result is judged once.
            open_[1:] &= got[1:] != got[0][cases[1:]]
            suspects = zip(np.nonzero(open_)[0], cases[open_], got[open_].tolist(), strict=True)
            for (variant, case, raw), value in zip(suspects, kind.decode(got[open_]), strict=True):
                expected = self.expected[output][case]
                if not kind.admits(raw, value, expected):
                    return (
                        f"{self.variants[variant].name}: {self.describe(case)} gives"
                        f" {name} = {value} ({raw:#x}), not {expected}"
                    )
        return None

    def describe(self, case):
        return ", ".join(
            f"{name} = {self.operands[i][case]} ({self.source[i, case]:#x})"
            for i, name in enumerate(self.form.inputs)
        )
