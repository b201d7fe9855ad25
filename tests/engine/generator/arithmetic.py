"""Statements that compute within a thread."""

import itertools
import re

ROUND = "{rn,rn,rz,rm,rp}"
TO_INTEGER = "{rni,rzi,rzi,rmi,rpi}"
FLOAT_TESTS = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"

# Each form is an opcode with {alternatives}, and the kinds of its result and operands. In the
# forms for every width, N stands for the width and "i" for its kind.
EVERY_WIDTH = {
    "{add,sub,mul.lo,mul.hi,min,max,div,rem}.{s,u}N": "iii",
    "{add,sub,mul.lo}.sN": "iii",
    "mad.{lo,lo,hi}.{s,u}N": "iiii",
    "{neg,abs}.sN": "ii",
    "{and,or,xor}.bN": "iii",
    "{not,cnot}.bN": "ii",
    "{shl.b,shr.u,shr.s}N": "iir",
    "setp.{eq,ne,lt,le,gt,ge}.{s,u}N": "pii",
    "selp.bN": "iiip",
    f"cvt.{ROUND}.f32.{{s,u}}N": "fi",
    f"cvt.{ROUND}.f64.{{s,u}}N": "di",
    f"cvt.{TO_INTEGER}{{,.ftz}}.{{s,u}}N.f32": "if",
    f"cvt.{TO_INTEGER}.{{s,u}}N.f64": "id",
}
INTEGER = {
    "mul.wide.{s,u}32": "qrr",
    "mad.wide.{s,u}32": "qrrq",
    "mul.wide.{s,u}16": "rhh",
    "cvt.{s,u}64.{s,u}{8,16,32}": "qr",
    "cvt{,.sat}.{s,u}32.{s,u}64": "rq",
    "cvt.{s,u}32.{s,u}{8,16}": "rh",
    "cvt{,.sat}.{s,u}{8,16}.{s,u}32": "hr",
    "{popc,clz,brev}.b32": "rr",
    "{popc,clz}.b64": "rq",
    "brev.b64": "qq",
    "bfind{,.shiftamt}.{s,u}32": "rr",
    "bfe.{s,u}32": "rrrr",
    "bfi.b32": "rrrrr",
    "{prmt.b32,sad.s32,shf.l.wrap.b32,shf.r.clamp.b32,dp4a.s32.u32,mad24.lo.s32}": "rrrr",
    "{add,sub}.sat.s32": "rrr",
    "{and,or,xor}.pred": "ppp",
    "not.pred": "pp",
    "setp.lt.{and,or,xor}.s32": "prrp",
}
FLOAT = {
    "{add,sub,mul}.f32": "fff",
    f"{{add,sub,mul}}.{ROUND}{{,.ftz}}{{,,.sat}}.f32": "fff",
    f"fma.{ROUND}{{,,.ftz}}{{,,.sat}}.f32": "ffff",
    "div.{rn,rz,rm,rp,approx,full}{,.ftz}.f32": "fff",
    "{sqrt,rcp}.{rn,rz,rm,rp,approx}{,.ftz}.f32": "ff",
    "{ex2,lg2,sin,cos,rsqrt}.approx{,.ftz}.f32": "ff",
    "tanh.approx.f32": "ff",
    "{min,max}{,.ftz}{,.NaN}.f32": "fff",
    "{neg,abs}{,.ftz}.f32": "ff",
    "copysign.f32": "fff",
    "selp.f32": "fffp",
    f"setp.{FLOAT_TESTS}{{,.ftz}}.f32": "pff",
    "testp.{finite,infinite,notanumber,normal,subnormal}.f32": "pf",
    "cvt.{rni,rzi,rmi,rpi,sat,ftz}.f32.f32": "ff",
    "mov.b32": "rf",
    f"{{add,sub,mul,div}}.{ROUND}.f64": "ddd",
    f"fma.{ROUND}.f64": "dddd",
    f"{{sqrt,rcp}}.{ROUND}.f64": "dd",
    "{neg,abs,rsqrt.approx}.f64": "dd",
    "{min,max}.f64": "ddd",
    "selp.f64": "dddp",
    f"setp.{FLOAT_TESTS}.f64": "pdd",
    "cvt.{rni,rzi,rmi,rpi,sat}.f64.f64": "dd",
    "mov.b64": "dq",
    "cvt{,.ftz}.f64.f32": "df",
    f"cvt.{ROUND}.f32.f64": "fd",
    f"cvt.{ROUND}.f16.f32": "hf",
    "cvt.rn.f16.f64": "hd",
    "cvt.{rn,rz}.bf16.f32": "hf",
    "cvt.rn.{f16x2,bf16x2}.f32": "rff",
    "cvt.rna.tf32.f32": "rf",
    "cvt.f32.f16": "fH",
    "{add,sub,mul,min,max}.f16": "hHH",
    "fma.rn.{f16,bf16}": "hHHH",
    "fma.rn.{f16x2,bf16x2}": "rRRR",
}
PACKED = {
    "dp4a.{s,u}32.{s,u}32": "rrrr",
    "dp2a.{lo,hi}.{s,u}32.{s,u}32": "rrrr",
    "cvt.f32.{f16,f16,bf16}": "fH",
    f"cvt.{ROUND}.f16.f32": "hf",
    "cvt.{rn,rz}{,.relu}.f16x2.f32": "rff",
    "{add,mul}.f16x2": "rRR",
}
for width, (pattern, kinds) in itertools.product((16, 32, 64), EVERY_WIDTH.items()):
    own = {16: "h", 32: "r", 64: "q"}[width]
    INTEGER[pattern.replace("N", str(width))] = kinds.replace("i", own)


def apply(body, forms):
    """A capital kind takes no literal."""
    pattern, (result, *kinds) = body.rng.choice(list(forms.items()))
    opcode = re.sub(r"\{(.*?)\}", lambda group: body.rng.choice(group[1].split(",")), pattern)
    operands = [
        body.register(kind.lower()) if kind.isupper() or len(kinds) == 1 else body.operand(kind)
        for kind in kinds
    ]
    if opcode.startswith(("bfe", "bfi.")):
        operands[-2:] = [body.below(word, 64) for word in operands[-2:]]
    if body.variables[result] and body.chance(0.3):
        guard = f"@{body.pick('', '!')}{body.condition()} " if body.chance(0.4) else ""
        body.emit(guard + opcode, body.rng.choice(body.variables[result]), *operands)
    else:
        body.keep(body.let(result, opcode, *operands))


def integer(body):
    apply(body, INTEGER)


def floating(body):
    apply(body, FLOAT)


def packed(body):
    apply(body, PACKED)


def power_of_two(body):
    """A factor that takes a chain's result to the edge of the subnormal range, or beyond."""
    exponent = body.pick(-126, -125, -103, -102, -101, -79, -78, -50, -24, -1, 0, 30, 127)
    return f"0f{body.pick(0, 1) << 31 | exponent + 127 << 23 | body.pick(0, 0, 1, 1 << 22):08x}"


def dequantise(body):
    """Dot products of small weights, and sums and products of them, halves and scales."""
    weights = body.let("r", "and.b32", body.word(), body.pick(0x0F0F0F0F, 0x7F7F7F7F, 0x7FFF7F7F))
    factors = [body.pick(weights, weights, 0x01010101), body.word()][:: body.pick(1, -1)]
    types = ".".join(body.rng.choices(["s32", "s32", "u32"], k=2))
    total = body.let("r", f"dp4a.{types}", *factors, body.operand("r"))
    body.keep(total)
    small = body.let("r", "shr.s32", total, body.pick(0, 12, 30))
    half = body.let("h", "and.b16", body.register("h"), body.pick(0xFFFF, 0x8003))
    terms = [body.let("f", "cvt.rn.f32.s32", small), body.let("f", "cvt.f32.f16", half)]
    for _ in range(body.rng.randint(2, 5)):
        name, count = body.pick(
            ("mul.rn", 1),
            ("mul.rz", 1),
            ("fma.rn", 2),
            ("sub.rn", 1),
            ("max", 1),
            ("min", 1),
            ("neg", 0),
        )
        others = [body.pick(*terms, power_of_two(body), body.literal("f")) for _ in range(count)]
        terms.append(
            body.let("f", f"{name}{body.pick('.ftz', '.ftz', '')}.f32", terms[-1], *others)
        )
        body.absorb(terms[-1])


def indexing(body):
    """What address arithmetic is made of, on the values whose shape a compiler tracks."""
    value = body.pick(body.linear, body.linear, body.uniform)()
    for _ in range(body.rng.randint(1, 4)):
        other = body.pick(body.uniform, body.linear, lambda: body.literal("r"))()
        small = body.pick(1, 2, 3, 4, 5, 8, 16, 31, 32)
        opcode, operand = body.pick(
            (body.pick("add.u32", "sub.u32", "mul.lo.u32", "min.s32", "max.u32"), other),
            (body.pick("shl.b32", "shr.u32", "shr.s32", "div.u32", "rem.s32"), small),
            (body.pick("and.b32", "or.b32", "xor.b32"), body.pick(small, small - 1, -small)),
        )
        value = body.let("r", opcode, value, operand)
    body.keep(value)
    ending = body.rng.randrange(5)
    if ending == 0:
        test = f"setp.{body.pick('lt', 'le', 'eq', 'ge')}.{body.pick('s', 'u')}32"
        body.keep(body.let("p", test, value, body.pick(body.uniform, body.linear)()))
    elif ending == 2:
        test = f"setp.{body.pick('lt', 'le', 'gt', 'ge', 'ne')}.{body.pick('s', 'u')}32"
        holds = body.let("p", test, value, body.literal("r"))
        body.keep(body.let("r", "selp.b32", body.linear(), body.pick(value, 7), holds))
    elif ending == 1:
        wide = body.let("q", body.pick("mul.wide.s32", "mul.wide.u32"), value, body.pick(1, 4, -8))
        other = body.derive("q", body.pick(body.linear, body.uniform)())
        wide = body.let(
            "q", body.pick("add.u64", "sub.u64"), *body.pick((wide, other), (other, wide))
        )
        if body.chance(0.5):
            wide = body.let("q", body.pick("shl.b64", "mul.lo.u64"), wide, body.pick(2, 3, 31, 33))
        body.keep(wide)
        body.keep(body.let("r", "cvt.u32.u64", wide))


def step(body):
    """Gives a variable a value that keeps its shape only if all threads come here together."""
    if body.variables["r"]:
        variable = body.rng.choice(body.variables["r"])
        value = body.pick(body.uniform, body.linear, lambda: body.literal("r"))()
        if body.chance(0.5):
            body.emit("add.u32", variable, variable, value)
        else:
            body.emit("mov.b32", variable, value)


def carry_chain(body):
    operation = body.pick("add", "sub")
    operands = [body.operand("r") for _ in range(4)]
    low = body.let("r", f"{operation}.cc.u32", *operands[:2])
    high = body.let("r", f"{operation}c.u32", *operands[2:])
    body.keep(low)
    body.keep(high)


def pad(body):
    """So much code that the compiler cuts it by size. Nearly all folds, and is quick to compile."""
    if body.kernel.is_padded:
        return
    body.kernel.is_padded = True
    constant, value = body.let("r", "mov.u32", "%ntid.x"), body.register("r")
    for count in range(body.pick(900, 1500, 1700, 3300)):
        body.emit("mad.lo.u32", constant, constant, 3, count)
        if count % 300 == 0:
            value = body.let("r", "add.u32", value, constant)
    body.keep(body.let("r", "xor.b32", value, constant))


STATEMENTS = {
    integer: 10,
    floating: 8,
    packed: 2,
    dequantise: 2,
    indexing: 5,
    step: 4,
    carry_chain: 0.5,
    pad: 0.7,
}
