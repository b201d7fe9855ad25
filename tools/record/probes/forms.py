"""The forms of instructions that are recorded."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from .formats import width

ROUNDINGS = ("rn", "rz", "rm", "rp")
INTEGERS = ("s16", "u16", "s32", "u32", "s64", "u64")
HALVES = {"f16": 53, "f16x2": 53, "bf16": 90, "bf16x2": 90}  # The first sm that can add them.
SHIFT, POSITION, LANE = "u32:0:80", "u32:0:300", "u32:0:40"


class Form(NamedTuple):
    """The statements compute d from a, b, c and e. They may use x and y, which have d's type, the
    predicates p and q, and the words r and s. my_d points to d's place in memory."""

    name: str
    statements: str
    output: str
    domains: tuple[str, ...]
    cases: int
    sm: int
    rule: str


def form(name: str, types: str, statements: str = "", sm: int = 50, rule: str = "bits") -> Form:
    """`types` are the output's and the inputs'. Without statements, the name is an opcode."""
    output, *domains = types.split()
    statements = statements or f"{name} {', '.join('dabce'[: len(domains) + 1])}"
    cases = 512 if len(domains) == 1 else 1024
    return Form(name, statements, output, tuple(domains), cases, sm, rule)


def uniform(opcode: str, t: str, inputs: int, sm: int = 50, rule: str = "bits") -> Form:
    return form(f"{opcode}.{t}", f"{t} " * (inputs + 1), sm=sm, rule=rule)


def integer_arithmetic() -> Iterator[Form]:
    for t in INTEGERS:
        for opcode in ("mul.hi", "div", "rem", "min", "max"):
            yield uniform(opcode, t, 2)
        for opcode in ("div", "rem"):
            yield form(f"{opcode}.{t} by a literal 0", f"{t} {t}", f"{opcode}.{t} d, a, 0")
        yield uniform("mad.hi", t, 3)
        yield uniform("sad", t, 3)
        yield form(f"shr.{t}", f"{t} {t} {SHIFT}")
    for t in ("s16", "s32", "s64"):
        yield from (uniform(opcode, t, 2) for opcode in ("add", "sub", "mul.lo"))
        yield from (uniform(opcode, t, 1) for opcode in ("abs", "neg"))
    yield from (uniform(opcode, "s32", 2) for opcode in ("add.sat", "sub.sat"))
    yield from (uniform(opcode, "s32", 3) for opcode in ("mad.hi.sat", "mad24.hi.sat"))
    for sign in "su":
        t = f"{sign}32"
        yield form(f"mul.wide.{t}", f"{sign}64 {t} {t}")
        yield form(f"mad.wide.{t}", f"{sign}64 {t} {t} {sign}64")
        yield from (uniform(f"mul24.{half}", t, 2) for half in ("lo", "hi"))
        for opcode, other in itertools.product(("dp4a", "dp2a.lo", "dp2a.hi"), ("s32", "u32")):
            yield uniform(f"{opcode}.{other}", t, 3, sm=61)
        yield from (uniform(opcode, f"{sign}16x2", 2, sm=90) for opcode in ("add", "min"))
    yield from (uniform("max.relu", t, 2, sm=90) for t in ("s32", "s16x2"))
    for t, first, second in itertools.product(("u32", "u64"), ("add", "sub"), ("addc", "subc")):
        text = f"{first}.cc.{t} x, a, b; {second}.{t} d, 0, 0"
        yield form(f"{first}.cc.{t} then {second}", f"{t} {t} {t}", text)
    yield form("mad.cc then madc", "u32 " * 4, "mad.lo.cc.u32 x, a, b, c; madc.hi.u32 d, a, b, c")
    for opcode in ("vadd.s32.u32.s32.sat", "vabsdiff.u32.s32.s32"):
        yield form(opcode, "u32 u32 u32")
    for opcode in ("vabsdiff4.u32.u32.u32.add", "vavrg2.s32.s32.s32", "vsub4.s32.s32.s32.sat"):
        yield form(opcode, "u32 " * 4)


def bit_operations() -> Iterator[Form]:
    for t in ("b32", "b64"):
        yield from (form(f"{opcode}.{t}", f"u32 {t}") for opcode in ("popc", "clz"))
        yield uniform("brev", t, 1)
        yield form(f"shl.{t}", f"{t} {t} {SHIFT}")
    for label, amount in (("", SHIFT), (" past 255", POSITION)):
        for t in ("s32", "u32", "s64", "u64"):
            yield form(f"bfe.{t}{label}", f"{t} {t} {amount} {amount}", f"bfe.{t} d, a, b, c")
        for t in ("b32", "b64"):
            text = f"bfi.{t} d, a, b, c, e"
            yield form(f"bfi.{t}{label}", f"{t} {t} {t} {amount} {amount}", text)
    for t, mode in itertools.product(("s32", "u32", "s64", "u64"), ("", ".shiftamt")):
        yield form(f"bfind{mode}.{t}", f"u32 {t}")
    for mode in ("clamp", "wrap"):
        yield from (form(f"shf.{way}.{mode}.b32", f"b32 b32 b32 {SHIFT}") for way in "lr")
        yield form(f"bmsk.{mode}.b32", f"b32 {LANE} {LANE}", sm=70)
        yield from (form(f"szext.{mode}.{t}", f"{t} {t} {LANE}", sm=70) for t in ("s32", "u32"))
    for mode in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"):
        yield form(f"prmt.b32{mode}", "b32 " * 4)
    yield form("fns.b32", "b32 b32 u32:0:32 s32:-8:9")
    yield form("lop3.b32", "b32 " * 4, "lop3.b32 d, a, b, c, 0x6a")


def float_arithmetic() -> Iterator[Form]:
    inputs = {"add": 2, "mul": 2, "fma": 3, "div": 2, "rcp": 1, "sqrt": 1}
    for opcode, count in inputs.items():
        for t, rounding in itertools.product(("f32", "f64"), ROUNDINGS):
            yield uniform(f"{opcode}.{rounding}", t, count)
        yield from (uniform(f"{opcode}.{rounding}.ftz", "f32", count) for rounding in ("rn", "rp"))
    for opcode, count in {"add": 2, "sub": 2, "mul": 2, "fma": 3}.items():
        yield uniform(f"{opcode}.rn.sat", "f32", count)
        yield from (uniform(f"{opcode}.rn", t, count, sm) for t, sm in HALVES.items())
        yield from (uniform(f"{opcode}.rn.{mode}", "f16", count, 53) for mode in ("ftz", "sat"))
        yield uniform(f"{opcode}.rn", "f32x2", count, sm=100)
    for t in ("f32", "f64"):
        yield from (uniform(opcode, t, 2) for opcode in ("sub.rn", "min", "max", "copysign"))
        yield from (uniform(opcode, t, 1) for opcode in ("abs", "neg"))
    for t in ("f16", "bf16"):
        yield uniform("fma.rn.relu", t, 3, sm=80)
        yield from (uniform(opcode, t, 2, sm=80) for opcode in ("min", "max"))
        yield from (uniform(opcode, t, 1, sm=80) for opcode in ("abs", "neg"))
    for t, opcode in itertools.product(("f32", "f16", "bf16x2"), ("min", "max")):
        yield uniform(f"{opcode}.NaN", t, 2, sm=80)
        yield uniform(f"{opcode}.xorsign.abs", t, 2, sm=86)
    yield from (uniform(f"{opcode}.ftz", "f32", 1) for opcode in ("abs", "neg"))
    yield from (uniform(f"{opcode}.ftz", "f32", 2) for opcode in ("min", "max"))


def comparisons() -> Iterator[Form]:
    def predicate(opcode: str, t: str, inputs: str, sm: int = 50) -> Form:
        text = f"{opcode}.{t} p, {inputs}; selp.u16 d, 1, 0, p"
        return form(f"{opcode}.{t}", "u16" + f" {t}" * len(inputs.split()), text, sm)

    for test in ("eq", "ne", "lt", "geu", "neu", "num"):
        for t, sm in {"f32": 50, "f64": 50, "f16": 53, "bf16": 90}.items():
            yield predicate(f"setp.{test}", t, "a, b", sm)
        yield predicate(f"setp.{test}.ftz", "f32", "a, b")
    for test in ("finite", "infinite", "notanumber", "normal", "subnormal"):
        yield from (predicate(f"testp.{test}", t, "a") for t in ("f32", "f64"))
    yield form("set.lt.f32.f32", "f32 f32 f32")
    yield form("set.gtu.f16x2.f16x2", "f16x2 f16x2 f16x2", sm=53)
    yield from (form(f"slct{ftz}.u32.f32", "u32 u32 u32 f32") for ftz in ("", ".ftz"))


def conversions() -> Iterator[Form]:
    def cvt(modes: str, to: str, source: str, sm: int = 50) -> Form:
        pairs = to.endswith("x2") and source == "f32"
        register = {"tf32": "b32", "s8": "s16", "u8": "u16", "ue8m0x2": "u8x2"}.get(to, to)
        sm = max(sm, 90) if "bf16" in (to, source) and "f32" not in (to, source) else sm
        name = ".".join(filter(None, ("cvt", modes, to, source)))
        return form(name, register + f" {source}" * (1 + pairs), sm=sm)

    floats = {"f16": 50, "bf16": 90, "f32": 50, "f64": 50}
    for t, sm in floats.items():
        for integer in INTEGERS:
            for rounding in ROUNDINGS if integer in ("s32", "u64") else ("rn", "rz"):
                yield cvt(f"{rounding}i", integer, t, sm)
                yield cvt(rounding, t, integer, sm)
        yield from (cvt(f"{rounding}i", t, t, sm) for rounding in ROUNDINGS)
    for t, byte in itertools.product(("f16", "f32", "f64"), ("s8", "u8")):
        yield cvt("rzi", byte, t)
    for to, source in itertools.permutations(INTEGERS, 2):
        if width(to) < width(source) or (source[0], to[0]) == ("s", "u"):
            yield cvt("sat", to, source)
    for to, source in itertools.permutations(floats, 2):
        if width(to) > width(source):
            yield cvt("", to, source, floats[source])
        else:
            yield from (cvt(rounding, to, source, floats[to]) for rounding in ROUNDINGS)
    for mode in ("rm", "rp"):
        yield from (cvt(f"{mode}i.ftz", to, "f32") for to in ("s32", "u64", "f32"))
        yield from (cvt(f"{mode}.ftz", *types) for types in (("f16", "f32"), ("f32", "f64")))
    yield from (cvt("ftz", to, "f32") for to in ("f32", "f64"))
    yield from (cvt("sat", t, t) for t in ("f16", "f32", "f64"))
    yield cvt("rn.sat", "f16", "f32")
    for to, modes in itertools.product(HALVES, ("rn.relu", "rz.relu", "rn.satfinite")):
        yield cvt(modes, to, "f32", sm=80)
    yield from (cvt("rn", to, "f32", sm=80) for to in ("f16x2", "bf16x2"))
    for modes, sm in {"rna": 80, "rna.satfinite": 80, "rn": 90, "rz": 90, "rn.relu": 90}.items():
        yield cvt(modes, "tf32", "f32", sm)
    for t in ("e4m3x2", "e5m2x2"):
        for modes in ("rn.satfinite", "rn.satfinite.relu"):
            yield from (cvt(modes, t, source, sm=89) for source in ("f32", "f16x2"))
        yield cvt("rn", "f16x2", t, sm=89)
    for t in ("e2m3x2", "e3m2x2"):
        yield form(f"cvt.rn.satfinite.{t}.f32", "b16 f32 f32", sm=100)
    text = ".reg .b8 n; cvt.rn.satfinite.e2m1x2.f32 n, a, b; cvt.u16.u8 d, n"
    yield form("cvt.rn.satfinite.e2m1x2.f32", "b16 f32 f32", text, sm=100)
    yield from (cvt(modes, "ue8m0x2", "f32", sm=100) for modes in ("rz", "rp.satfinite"))
    yield from (form(f"cvt.pack.sat.{t}.s32", "b32 s32 s32", sm=72) for t in ("s16", "u16"))
    yield form("cvt.pack.sat.s8.s32.b32", "b32 s32:-200:200 s32:-200:200 b32", sm=72)


def approximations() -> Iterator[Form]:
    """The rule names the function, the type and whether subnormal operands are flushed."""

    def approx(opcode: str, t: str, inputs: int = 1, sm: int = 50) -> Form:
        return uniform(opcode, t, inputs, sm, rule=f"{opcode}.{t.removesuffix('x2')}")

    ranges = {"rcp": "1:2", "sqrt": "1:4", "rsqrt": "1:4", "lg2": "0.5:2", "ex2": "-2:2"}
    ranges |= {"sin": "-6.28:6.28", "cos": "-6.28:6.28", "tanh": "-8:8"}
    for function, span in ranges.items():
        plain = approx(f"{function}.approx", "f32", sm=75 if function == "tanh" else 50)
        yield plain._replace(cases=1024)
        yield plain._replace(name=f"{plain.name} in {span}", domains=(f"f32:{span}",), cases=4096)
        if function != "tanh":
            yield approx(f"{function}.approx.ftz", "f32")._replace(cases=1024)
        # Covers every operand in [1, 2), so that a model of the unit can be checked exhaustively.
        text = f"""mov.u32 d, 0; mad.lo.u32 r, index, 8192, 0x3f800000; add.u32 s, r, 8192;
            next: {plain.name} x, r; add.u32 d, d, x; add.u32 r, r, 1;
            setp.ne.u32 p, r, s; @p bra next"""
        yield form(f"{plain.name} checksums", "u32", text, plain.sm, "note")
    for opcode, ftz in itertools.product(("div.approx", "div.full"), ("", ".ftz")):
        yield approx(opcode + ftz, "f32", 2)._replace(cases=2048)
    for opcode in ("rsqrt.approx", "rsqrt.approx.ftz", "rcp.approx.ftz"):
        yield approx(opcode, "f64")._replace(cases=1024)
    for t, sm in {"f16": 75, "f16x2": 75, "bf16": 90, "bf16x2": 90}.items():
        yield approx("tanh.approx", t, sm=sm)._replace(cases=1024)
        yield approx("ex2.approx.ftz" if t[0] == "b" else "ex2.approx", t, sm=sm)


def fma_contraction() -> Iterator[Form]:
    """Without a rounding modifier, the manual leaves it to ptxas whether a product is rounded."""
    patterns = {
        "a*b+c": "mul.T x, a, b; add.T d, x, c",
        "c+a*b": "mul.T x, a, b; add.T d, c, x",
        "a*b-c": "mul.T x, a, b; sub.T d, x, c",
        "c-a*b": "mul.T x, a, b; sub.T d, c, x",
        "a*b+c*e": "mul.T x, a, b; mul.T y, c, e; add.T d, x, y",
        "c*e+a*b": "mul.T x, a, b; mul.T y, c, e; add.T d, y, x",
        "a*b-c*e": "mul.T x, a, b; mul.T y, c, e; sub.T d, x, y",
        "a*b-a*b": "mul.T x, a, b; mul.T y, a, b; sub.T d, x, y",
        "x-x": "mul.T x, a, b; sub.T d, x, x",
        "a*b*c+e": "mul.T x, a, b; mul.T y, x, c; add.T d, y, e",
        "a*b+c+e": "mul.T x, a, b; add.T y, x, c; add.T d, y, e",
        "negated": "mul.T x, a, b; neg.T y, x; add.T d, y, c",
        "absolute": "mul.T x, a, b; abs.T y, x; add.T d, y, c",
        "moved": "mul.T x, a, b; mov.B y, x; add.T d, y, c",
        "mul.rn": "mul.rn.T x, a, b; add.T d, x, c",
        "add.rn": "mul.T x, a, b; add.rn.T d, x, c",
        "two sums": "mul.T x, a, b; add.T y, x, c; add.T x, x, e; mul.rn.T d, x, y",
        "sum and product": "mul.T x, a, b; add.T y, x, c; mul.rn.T d, x, y",
        "also stored": "mul.T x, a, b; st.volatile.global.B [my_d], x; add.T d, x, c",
        "factor overwritten": "mul.T x, a, b; mov.B a, c; add.T d, x, a",
        "across a barrier": "mul.T x, a, b; bar.sync 0; add.T d, x, c",
        "predicated": "mul.T x, a, b; mov.B d, e; setp.gt.u32 p, thread, 9; @p add.T d, x, c",
        "across a branch": """mul.T x, a, b; setp.gt.u32 p, thread, 99; @p bra join;
            st.volatile.global.B [my_d], e; join: add.T d, x, c""",
        "into a loop": """mul.T x, a, b; mov.B d, c; and.b32 r, thread, 3;
            again: add.T d, d, x; setp.ne.u32 p, r, 0; sub.u32 r, r, 1; @p bra again""",
    }
    wide = {
        "a*3+c": "mul.T x, a, 3.0; add.T d, x, c",
        "a*b+1": "mul.T x, a, b; add.T d, x, 1.0",
        "mad": "mad.rn.T d, a, b, c",
    }
    single = {
        "mul.ftz": "mul.ftz.T x, a, b; add.T d, x, c",
        "both ftz": "mul.ftz.T x, a, b; add.ftz.T d, x, c",
        "add.sat": "mul.T x, a, b; add.sat.T d, x, c",
    }
    extra = {"f32": wide | single, "f64": wide, "f16": single}
    for t, sm in {"f32": 50, "f64": 50, **HALVES}.items():
        for name, text in (patterns | extra.get(t, {})).items():
            text = text.replace(".T", f".{t}").replace(".B", f".b{width(t)}")
            yield form(f"fusing {t} {name}", t + f" {t}:-2:2" * 4, text, sm)._replace(cases=128)


def atomics() -> Iterator[Form]:
    """d is what memory holds after the operation with b on a."""
    operations = {"add.f32": 50, "add.f64": 60, "add.noftz.f16": 70, "add.noftz.f16x2": 60}
    operations |= {"add.noftz.bf16": 90, "add.noftz.bf16x2": 90}
    operations |= dict.fromkeys(("inc.u32", "dec.u32", "min.s32", "max.u64", "add.u64"), 50)
    places = {
        "global": ("", "[my_d]"),
        "shared": (".shared .b64 cells[128]; mov.u32 r, cells; mad.lo.u32 r, thread, 8, r;", "[r]"),
    }
    for (operation, sm), (space, (setup, cell)) in itertools.product(
        operations.items(), places.items()
    ):
        t = operation.split(".")[-1]
        for opcode, result in (("atom", "x, "), ("red", "")):
            name, access = f"{opcode}.{space}.{operation}", f"volatile.{space}.b{width(t)}"
            text = f"""{setup} st.{access} {cell}, a; {name} {result}{cell}, b;
                ld.{access} d, {cell}"""
            yield form(name, f"{t} {t} {t}", text, sm)


def warp_operations() -> Iterator[Form]:
    for mode in ("up", "down", "bfly", "idx"):
        name = f"shfl.sync.{mode}.b32"
        text = f"{name} d|p, thread, a, b, -1; @p add.u32 d, d, 256"
        yield form(name, f"u32 {LANE} u32:0:8192", text)
    for opcode in ("add.s32", "min.s32", "max.u32", "xor.b32"):
        yield form(f"redux.sync.{opcode}", "s32 s32", f"redux.sync.{opcode} d, a, -1", sm=80)
    yield form("match.any.sync.b32", "b32 u32:0:8", "match.any.sync.b32 d, a, -1", sm=70)
    text = "setp.lt.s32 p, a, 0; vote.sync.ballot.b32 d, p, -1"
    yield form("vote.sync.ballot.b32", "b32 s32", text)


def all_forms() -> Iterator[Form]:
    """The families that only a card can settle come first, in case time runs out."""
    families = (approximations, fma_contraction, integer_arithmetic, conversions, atomics)
    for family in (*families, float_arithmetic, comparisons, bit_operations, warp_operations):
        yield from family()
