"""Integer arithmetic and carry chains. The harness cuts results to the destination's width."""

import operator
from itertools import product

import pytest
from instructions.harness.forms import Form
from instructions.harness.values import ANYTHING, clamp, integers, per_element, wrap

BINARY = {"add": operator.add, "sub": operator.sub, "min": min, "max": max}


@pytest.mark.parametrize("opcode", BINARY)
def test_binary_operation(check, opcode):
    check(Form(f"{opcode}.{t}", t, [t, t], BINARY[opcode]) for t, _, _ in integers())


def test_saturating_add_and_sub(check):
    add = Form("add.sat.s32", "s32", "s32 s32", lambda a, b: clamp(a + b, 32, True))
    sub = Form("sub.sat.s32", "s32", "s32 s32", lambda a, b: clamp(a - b, 32, True))
    check([add, sub])


def packed_form(opcode, t, reference, inputs=2):
    return Form(f"{opcode}.{t}", t, [t] * inputs, per_element(t, reference))


def test_packed_bytes(check):
    forms = [packed_form(op, t, BINARY[op]) for op in BINARY for t in ("u8x4", "s8x4")]
    forms += [
        packed_form("neg", "s8x4", operator.neg, inputs=1),
        packed_form("min.relu", "s8x4", lambda a, b: max(min(a, b), 0)),
        packed_form("max.relu", "s8x4", lambda a, b: max(a, b, 0)),
    ]
    check(forms, sm="120f", version="9.2")


def test_saturating_packed_and_unsigned_sums(check):
    forms = [
        packed_form("add.sat", "u8x4", lambda a, b: min(a + b, 255)),
        packed_form("sub.sat", "u8x4", lambda a, b: max(a - b, 0)),
        packed_form("add.sat", "s8x4", lambda a, b: clamp(a + b, 8, True)),
        packed_form("sub.sat", "s8x4", lambda a, b: clamp(a - b, 8, True)),
        packed_form("add.sat", "u16x2", lambda a, b: min(a + b, 65535)),
        packed_form("add.sat", "s16x2", lambda a, b: clamp(a + b, 16, True)),
        Form("add.sat.u32", "u32", "u32 u32", lambda a, b: min(a + b, 2**32 - 1)),
    ]
    check(forms, sm="120f", version="9.2")


def test_abs_and_neg(check):
    unary = {"abs": abs, "neg": operator.neg}
    check(Form(f"{op}.{t}", t, t, unary[op]) for op in unary for t, _, _ in integers("s"))


@pytest.mark.parametrize(("t", "bits", "signed"), integers())
def test_mul_and_mad(check, t, bits, signed):
    forms = [
        Form(f"mul.lo.{t}", t, [t] * 2, lambda a, b: a * b),
        Form(f"mul.hi.{t}", t, [t] * 2, lambda a, b: a * b >> bits),
        Form(f"mad.lo.{t}", t, [t] * 3, lambda a, b, c: a * b + c),
        Form(f"mad.hi.{t}", t, [t] * 3, lambda a, b, c: (a * b >> bits) + c),
    ]
    if bits < 64:
        wide = f"{t[0]}{2 * bits}"
        forms.append(Form(f"mul.wide.{t}", wide, [t, t], lambda a, b: a * b))
        forms.append(Form(f"mad.wide.{t}", wide, [t, t, wide], lambda a, b, c: a * b + c))
    check(forms)


def test_saturating_mad(check):
    def mad(a, b, c):
        return clamp((a * b >> 32) + c, 32, True)

    def mad24(a, b, c):
        return clamp((wrap(a, 24, True) * wrap(b, 24, True) >> 16) + c, 32, True)

    references = {"mad.hi.sat.s32": mad, "mad24.hi.sat.s32": mad24}
    check(Form(text, "s32", ["s32"] * 3, reference) for text, reference in references.items())


@pytest.mark.parametrize("t", ["s32", "u32"])
@pytest.mark.parametrize(("half", "shift"), [("lo", 0), ("hi", 16)])
def test_24_bit_multiply(check, t, half, shift):
    def reference(a, b, c=0):
        return (wrap(a, 24, t == "s32") * wrap(b, 24, t == "s32") >> shift) + c

    counts = {"mul24": 2, "mad24": 3}
    check(Form(f"{op}.{half}.{t}", t, [t] * counts[op], reference) for op in counts)


def test_sum_of_absolute_differences(check):
    check(Form(f"sad.{t}", t, [t] * 3, lambda a, b, c: abs(a - b) + c) for t, _, _ in integers())


def test_division_truncates_and_survives_zero_and_overflow(check):
    def div(a, b):
        return ANYTHING if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    # The manual leaves the sign to the machine; nvcc compiles C's % to a bare rem.
    # PyTorch's test_fmod_remainder_by_zero_integral asserts all ones on NVIDIA's cards.
    def rem(a, b):
        return -1 if b == 0 else a - b * div(a, b)

    check(Form(f"{f.__name__}.{t}", t, [t, t], f) for f in (div, rem) for t, _, _ in integers())


@pytest.mark.parametrize(("atype", "btype"), list(product(["s32", "u32"], repeat=2)))
def test_dot_products(check, atype, btype):
    def dot(a_bits, first_byte):
        def reference(a, b, c):
            return c + sum(
                wrap(a >> a_bits * i, a_bits, atype == "s32")
                * wrap(b >> 8 * (first_byte + i), 8, btype == "s32")
                for i in range(32 // a_bits)
            )

        return reference

    references = {"dp4a": dot(8, 0), "dp2a.lo": dot(16, 0), "dp2a.hi": dot(16, 2)}
    check(Form(f"{op}.{atype}.{btype}", "b32", ["b32"] * 3, f) for op, f in references.items())


@pytest.mark.parametrize(("t", "bits", "signed"), integers(widths=(32, 64)))
@pytest.mark.parametrize("opcode", ["add", "sub"])
def test_carry_runs_through_three_words(check, opcode, t, bits, signed):
    def join(*parts):
        return sum(wrap(part, bits) << bits * i for i, part in enumerate(parts))

    def reference(a, b, c, x, y, z):
        result = BINARY[opcode](join(a, b, c), join(x, y, z))
        return result, result >> bits, result >> 2 * bits, result >> 2 * bits

    # The last instruction shows that one without .cc leaves the flag alone.
    text = f"""{opcode}.cc.{t} d, a, x; {opcode}c.cc.{t} d1, b, y;
               {opcode}c.{t} d2, c, z; {opcode}c.{t} d3, c, z"""
    in_place = f"""{opcode}.cc.{t} a, a, x; {opcode}c.cc.{t} y, b, y; {opcode}c.{t} d2, c, z;
                   {opcode}c.{t} d3, c, z; mov.{t} d, a; mov.{t} d1, y"""
    check(Form(code, [t] * 4, [t] * 6, reference) for code in (text, in_place))


def test_the_flag_of_a_subtraction_is_set_when_nothing_is_borrowed(check):
    """Not in the manual; nvcc's 128-bit division, in tests/programs, is right only this way."""
    after_sub = "sub.cc.u32 d, a, b; addc.u32 d, 0, 0"
    after_add = "add.cc.u32 d, a, b; subc.u32 d, 0, 0"
    check(
        [
            Form(after_sub, "u32", "u32 u32", lambda a, b: int(a >= b)),
            Form(after_add, "u32", "u32 u32", lambda a, b: (a + b >> 32) - 1),
        ]
    )


@pytest.mark.parametrize(("t", "bits", "signed"), integers(widths=(32, 64)))
def test_multiply_add_with_carry(check, t, bits, signed):
    def form(first, second):
        def part(value, half):
            return wrap(value >> bits if half == "hi" else value, bits)

        def reference(a, b, c, x, y, z):
            low = part(a * b, first) + wrap(c, bits)
            high = part(x * y, second) + wrap(z, bits) + (low >> bits)
            return low, high, part(a * y, first) + (high >> bits)

        text = f"""mad.{first}.cc.{t} d, a, b, c; madc.{second}.cc.{t} d1, x, y, z;
                   madc.{first}.{t} d2, a, y, 0"""
        return Form(text, [t] * 3, [t] * 6, reference)

    check(form(*halves) for halves in product(["lo", "hi"], repeat=2))
