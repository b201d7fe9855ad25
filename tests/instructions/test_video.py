"""Scalar and SIMD video instructions. Their forms are too many to list, so a seed picks some."""

import operator
import random

import pytest
from instructions.harness.forms import Form
from instructions.harness.values import ANYTHING, clamp, ones, type_of, wrap

FORMS_EACH = 16
ARITHMETIC = {
    "vadd": operator.add,
    "vsub": operator.sub,
    "vabsdiff": lambda a, b: abs(a - b),
    "vmin": min,
    "vmax": max,
}
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
SECONDARY = {".add": operator.add, ".min": min, ".max": max}
# Selector -> (position, width)
PARTS = {"": (0, 32), ".h0": (0, 16), ".h1": (16, 16), **{f".b{i}": (8 * i, 8) for i in range(4)}}
SHIFT = type_of("b32").among([n * 0x01010101 for n in range(36)] + list(range(36)))


def some_forms(build, opcode):
    rng = random.Random(opcode)
    return [build(rng, opcode) for _ in range(FORMS_EACH)]


def pick_types(rng):
    return [rng.choice([".s32", ".u32"]) for _ in range(3)]


def pick_part(rng):
    return rng.choice(["", "", *PARTS])


def part(value, selector, t):
    position, width = PARTS[selector]
    return wrap(value >> position, width, t == ".s32")


def scalar_operation(rng, opcode, dtype, atype, btype, sat):
    """The instruction up to its secondary operation, and what it computes."""
    if opcode == "vset":
        comparison = rng.choice(COMPARISONS)
        return f"vset{atype}{btype}.{comparison}", getattr(operator, comparison)
    if opcode in ARITHMETIC:
        return f"{opcode}{dtype}{atype}{btype}{sat}", ARITHMETIC[opcode]
    mode = rng.choice([".clamp", ".wrap"])
    shift = operator.lshift if opcode == "vshl" else operator.rshift
    text = f"{opcode}{dtype}{atype}.u32{sat}{mode}"
    return text, lambda a, b: shift(a, min(b, 32) if mode == ".clamp" else b % 32)


def scalar_form(rng, opcode):
    dtype, atype, btype = pick_types(rng)
    sat, asel, bsel = rng.choice(["", ".sat"]), pick_part(rng), pick_part(rng)
    is_shift = opcode in ("vshl", "vshr")
    btype = ".u32" if is_shift else btype
    dtype, sat = (".u32", "") if opcode == "vset" else (dtype, sat)
    secondary, dsel = rng.choice(
        [("", ""), (rng.choice(list(SECONDARY)), ""), ("", rng.choice(list(PARTS)[1:]))]
    )
    text, compute = scalar_operation(rng, opcode, dtype, atype, btype, sat)
    position, width = PARTS[dsel]

    def reference(a, b, c):
        result = int(compute(part(a, asel, atype), part(b, bsel, btype)))
        # The manual holds the result in 34 bits, and the secondary operation's operand in 33.
        if sat and wrap(result, 34, True) != result:
            return ANYTHING
        if sat:
            result = clamp(result, width, dtype == ".s32")
        if secondary in (".min", ".max") and wrap(result, 33, True) != result:
            return ANYTHING
        if secondary:
            return SECONDARY[secondary](result, part(c, "", dtype))
        field = ones(width) << position
        return c & ~field | result << position & field

    text += f"{secondary} d{dsel}, a{asel}, b{bsel}{', c' if secondary or dsel else ''}"
    return Form(text, "b32", ["b32", SHIFT if is_shift else "b32", "b32"], reference)


@pytest.mark.parametrize("opcode", [*ARITHMETIC, "vshl", "vshr", "vset"])
def test_scalar(check, opcode):
    check(some_forms(scalar_form, opcode))


def multiply_add_form(rng, _):
    dtype, atype, btype = pick_types(rng)
    asel, bsel, sat = pick_part(rng), pick_part(rng), rng.choice(["", ".sat"])
    scale, shift = rng.choice([("", 0), (".shr7", 7), (".shr15", 15)])
    negated = rng.choice(["", "", "a", "b", "ab", "c"])
    plus_one = "" if negated else rng.choice(["", ".po"])
    signed = ".s32" in (atype, btype) or negated in ("a", "b", "c")

    def reference(a, b, c):
        product = part(a, asel, atype) * part(b, bsel, btype)
        product = -product if negated in ("a", "b") else product
        addend = wrap(~c, 32, True) + 1 if negated == "c" else wrap(c, 32, signed)
        result = product + addend + bool(plus_one) >> shift
        return clamp(result, 32, signed) if sat else result

    a, b, c = (f"-{name}" if name in negated else name for name in "abc")
    text = f"vmad{dtype}{atype}{btype}{plus_one}{sat}{scale} d, {a}{asel}, {b}{bsel}, {c}"
    return Form(text, "b32", ["b32"] * 3, reference)


@pytest.mark.parametrize("seed", ["first", "second"])
def test_multiply_add(check, seed):
    check(some_forms(multiply_add_form, seed))


def average(a, b):
    return a + b + (a + b >= 0) >> 1


def simd_form(rng, opcode):
    name, count = opcode[:-1], int(opcode[-1])
    width, letter = 32 // count, "h" if count == 2 else "b"
    dtype, atype, btype = pick_types(rng)
    if name == "vset":
        comparison, finish = rng.choice(COMPARISONS), rng.choice(["", ".add"])
        text, compute = f"{opcode}{atype}{btype}.{comparison}", getattr(operator, comparison)
    else:
        finish = rng.choice(["", ".sat", ".add"])
        text, compute = f"{opcode}{dtype}{atype}{btype}", ARITHMETIC.get(name, average)

    def selection(default, other):
        """The elements, lowest first, and the suffix that names them."""
        if rng.random() < 0.5:
            return default, ""
        return other, f".{letter}{''.join(map(str, reversed(other)))}"

    elements = range(count)
    written, mask = selection(elements, sorted(rng.sample(elements, rng.randint(1, count))))
    from_a, asel = selection(elements, rng.choices(range(2 * count), k=count))
    from_b, bsel = selection(range(count, 2 * count), rng.choices(range(2 * count), k=count))

    def reference(a, b, c):
        both, result = b << 32 | a, c
        for i in written:
            left = wrap(both >> width * from_a[i], width, atype == ".s32")
            value = int(compute(left, wrap(both >> width * from_b[i], width, btype == ".s32")))
            if finish == ".add":
                result += value
            else:
                value = clamp(value, width, dtype == ".s32") if finish else value
                result = result & ~(ones(width) << width * i) | wrap(value, width) << width * i
        return result

    return Form(f"{text}{finish} d{mask}, a{asel}, b{bsel}, c", "b32", ["b32"] * 3, reference)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("opcode", [*ARITHMETIC, "vavrg", "vset"])
def test_simd(check, opcode, count):
    check(some_forms(simd_form, f"{opcode}{count}"))
