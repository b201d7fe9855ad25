"""cvt in all its forms."""

import math
from itertools import product

import numpy as np
import pytest
from instructions.harness.forms import Form
from instructions.harness.rounding import MODES, flush, largest, narrow, relu, saturate
from instructions.harness.values import (
    ANYTHING,
    OneOf,
    clamp,
    integers,
    ones,
    pair_of,
    per_element,
    type_of,
    wrap,
)

INTEGERS = integers(widths=(8, 16, 32, 64))
FLOATS = ["f16", "f32", "f64"]
TO_INTEGER = {".rni": round, ".rzi": math.trunc, ".rmi": math.floor, ".rpi": math.ceil}


def around(t, centres):
    """Type `t`, with inputs on and beside the centres and their negatives, and its usual ones."""
    kind = type_of(t)
    bits = kind.encode([sign * centre for centre in centres for sign in (1.0, -1.0)])
    usual = kind.draw(np.random.default_rng(0), 200)
    return kind.among(kind.decode(np.concatenate([bits - 1, bits, bits + 1, kind.edges(), usual])))


def near_integers(t):
    limits = [
        2.0**n + step for n in (7, 8, 15, 16, 22, 23, 31, 32, 52, 63, 64) for step in (-0.5, 0)
    ]
    return around(t, [0.5, 1.5, 2.5, 3.5, *limits])


def near_ties(t, narrower):
    """Inputs of type `t` halfway between neighbours of the narrower type, at its limits too."""
    kind = type_of(narrower)
    top = int(kind.encode([largest(narrower)])[0])
    some = np.random.default_rng(0).integers(top, size=40).tolist()
    lower = np.array([0, 1, 2, ones(kind.info.nmant), top - 1, *some], np.uint64)
    ties = [(a + b) / 2 for a, b in zip(kind.decode(lower), kind.decode(lower + 1), strict=True)]
    overflow = 2 * largest(narrower) - ties[4]
    return around(t, [*ties, largest(narrower), overflow])


def flushes(*types):
    return ["", ".ftz"] if "f32" in types else [""]


@pytest.mark.parametrize(("to", "bits", "signed"), INTEGERS)
def test_integer_to_integer(check, to, bits, signed):
    forms = []
    for t, source_bits, source_signed in INTEGERS:
        forms.append(Form(f"cvt.{to}.{t}", to, t, int))
        extremes = [clamp(n, source_bits, source_signed) for n in (-(2**64), 2**64)]
        if any(clamp(n, bits, signed) != n for n in extremes):
            forms.append(Form(f"cvt.sat.{to}.{t}", to, t, lambda a: clamp(a, bits, signed)))
    check(forms)


def test_wider_registers_are_cut_on_input_and_extended_on_output(check):
    types = [("s8", 32), ("u8", 32), ("s16", 32), ("u16", 64), ("s32", 64), ("u32", 64)]
    check(
        Form(f"cvt.{to}.{t}", f"{to}/{to_register}", f"{t}/{register}", int)
        for (to, to_register), (t, register) in product(types, repeat=2)
    )


@pytest.mark.parametrize("t", FLOATS)
@pytest.mark.parametrize(("to", "bits", "signed"), INTEGERS)
def test_float_to_integer_clamps(check, t, to, bits, signed):
    source = near_integers(t)

    def form(mode, ftz, sat=""):
        def reference(a):
            if math.isnan(a):
                return 1 << (bits - 1) if t == "f64" or bits == 64 else 0
            a = flush(a, t) if ftz else a
            return clamp(TO_INTEGER[mode](max(-1e30, min(a, 1e30))), bits, signed)

        return Form(f"cvt{mode}{ftz}{sat}.{to}.{t}", to, [source], reference)

    check(
        [*(form(*choice) for choice in product(TO_INTEGER, flushes(t))), form(".rzi", "", ".sat")]
    )


@pytest.mark.parametrize("to", FLOATS)
@pytest.mark.parametrize(("t", "bits", "signed"), INTEGERS)
def test_integer_to_float(check, to, t, bits, signed):
    # Ties, and values that converting through a wider float would turn into ties.
    precision = type_of(to).info.nmant + 1
    ties = [2**n + (odd << n - precision) for n in range(precision, bits, 3) for odd in (1, 3)]
    ties += [2 ** (bits - 2) + 2 ** max(bits - 2 - precision, 0), 65504, 65520]
    values = [sign * tie + step for tie in ties for sign in (1, -1) for step in (-1, 0, 1)]
    kind = type_of(t)
    source = kind.among([*values, *kind.decode(kind.draw(np.random.default_rng(0), 300))])

    def form(mode):
        return Form(f"cvt{mode}.{to}.{t}", to, [source], lambda a: narrow(a, to, mode))

    saturating = Form(f"cvt.rn.sat.{to}.{t}", to, t, lambda a: saturate(float(a)))
    check([*map(form, MODES), saturating])


def float_form(to, t, source, mode, ftz, sat):
    def convert(a):
        if mode in TO_INTEGER:
            return math.copysign(TO_INTEGER[mode](a), a) if math.isfinite(a) else a
        return narrow(a, to, mode)

    def reference(a):
        finish = saturate if sat else float
        # vosen/ptx_tests records that cards do not flush on the way to f16.
        result = convert(flush(a, t) if ftz and t == "f32" and to != "f16" else a)
        if ftz and to == "f32":
            # The manual does not say whether results are flushed before or after rounding.
            if flush(a, to) == 0:
                return OneOf((finish(flush(result, to)), finish(flush(a, to))))
            result = flush(result, to)
        return finish(result)

    return Form(f"cvt{mode}{ftz}{sat}.{to}.{t}", to, [source], reference)


@pytest.mark.parametrize(("to", "t"), list(product(FLOATS, repeat=2)))
def test_float_to_float(check, to, t):
    if to == t:
        modes, source = ["", *TO_INTEGER], near_integers(t)
    elif FLOATS.index(to) < FLOATS.index(t):
        modes, source = MODES, near_ties(t, to)
    else:
        modes, source = [""], t
    options = product(modes, flushes(to, t), ["", ".sat"])
    check(float_form(to, t, source, *choice) for choice in options)


def test_bf16_to_f32(check):
    check([Form("cvt.f32.bf16", "f32", "bf16", float)])


def limited(to, mode, rectify, satfinite):
    def reference(a):
        if satfinite and abs(a) > largest(to):
            a = math.copysign(largest(to), a)
        result = narrow(a, to, mode)
        return relu(result) if rectify else result

    return reference


def two_to_pair(text, to, source, convert, sm=80):
    return Form(text, f"{to}x2", [source] * 2, lambda a, b: (convert(b), convert(a)), sm=sm)


@pytest.mark.parametrize("to", ["f16", "bf16"])
def test_f32_to_half_with_relu_and_satfinite(check, to):
    source, forms = near_ties("f32", to), []
    for options in product([".rn", ".rz"], ["", ".relu"], ["", ".satfinite"]):
        opcode, convert = f"cvt{''.join(options)}", limited(to, *options)
        forms.append(Form(f"{opcode}.{to}.f32", to, [source], convert))
        forms.append(two_to_pair(f"{opcode}.{to}x2.f32", to, source, convert))
    check(forms)


@pytest.mark.parametrize("rectify", ["", ".relu"])
@pytest.mark.parametrize("to", ["e4m3", "e5m2"])
def test_fp8(check, to, rectify):
    convert = limited(to, ".rn", rectify, satfinite=True)
    opcode, pair = f"cvt.rn.satfinite{rectify}.{to}x2", f"{to}x2"
    halves = pair_of(near_ties("f16", to))
    every_code = pair_of(type_of(to).among(type_of(to).decode(np.arange(256, dtype=np.uint64))))
    widen = per_element(pair, relu if rectify else float)
    check(
        [
            two_to_pair(f"{opcode}.f32", to, near_ties("f32", to), convert, sm=89),
            Form(f"{opcode}.f16x2", pair, [halves], per_element(pair, convert), sm=89),
            Form(f"cvt.rn{rectify}.f16x2.{pair}", "f16x2", [every_code], widen, sm=89),
        ]
    )


@pytest.mark.parametrize("satfinite", ["", ".satfinite"])
def test_tf32_rounds_ties_away_from_zero(check, satfinite):
    biggest = (2 - 2**-10) * 2.0**127

    def reference(a):
        if math.isnan(a):
            return math.nan if satfinite else ANYTHING
        step = 2.0 ** (max(math.frexp(a)[1], -125) - 11)
        magnitude = math.floor(min(abs(a), 2.0**128) / step + 0.5) * step
        if magnitude > biggest:
            magnitude = biggest if satfinite else math.inf
        return math.copysign(magnitude, a)

    # The layout of tf32 is the implementation's; only the upper 19 bits carry the value.
    text = f"cvt.rna{satfinite}.tf32.f32 %r5, a; and.b32 %r5, %r5, 0xffffe000; mov.b32 d, %r5"
    ties = [(1 + odd * 2**-11) * 2.0**n for odd in (1, 3, 2047) for n in (-126, -1, 0, 40, 127)]
    check([Form(text, "f32", [around("f32", [*ties, 2.0**-137])], reference)])


def test_pack_saturates_two_integers(check):
    def form(to, bits, signed):
        def reference(a, b, c=0):
            high, low = (wrap(clamp(x, bits, signed), bits) for x in (a, b))
            return (c << bits | high) << bits | low

        if bits == 16:
            return Form(f"cvt.pack.sat.{to}.s32", "b32", "s32 s32", reference)
        return Form(f"cvt.pack.sat.{to}.s32.b32", "b32", "s32 s32 b32", reference)

    check(form(*kind) for kind in integers(widths=(2, 4, 8, 16)))
