"""Approximate functions stay within the manual's error bounds and hit its special cases."""

import math

import gmpy2
import numpy as np
import pytest
from instructions.harness.forms import Form
from instructions.harness.rounding import flush, flush_inputs, largest, narrow, smallest_normal
from instructions.harness.values import ANYTHING, Near, OneOf, per_element, type_of

EXACT = gmpy2.context(precision=53)


def ulp(value, t):
    exponent = math.frexp(max(abs(value), smallest_normal(t)))[1]
    return 2.0 ** (exponent - 1) * float(type_of(t.removesuffix("x2")).info.eps)


def within(exact, error, t, ftz):
    """What counts as `exact`, give or take `error`, in a type that overflows and may flush."""
    if exact == 0 or not math.isfinite(exact):
        return exact
    choices = [Near(exact, max(error, ulp(0, t)))]
    if abs(exact) + error > largest(t):
        choices.append(math.copysign(math.inf, exact))
    if ftz and abs(exact) - error < smallest_normal(t):
        zero = math.copysign(0.0, exact)
        choices = [zero] if abs(exact) + error < smallest_normal(t) else [*choices, zero]
    return OneOf(tuple(choices))


def form(text, function, error, inputs=1):
    """`error` maps the exact result and the operands to a bound, or to None if there is none."""
    t, ftz = text.rsplit(".", 1)[1], ".ftz" in text

    def reference(*operands):
        exact = float(function(*map(gmpy2.mpfr, operands)))
        if all(x == 0 or not math.isfinite(x) for x in operands) or not math.isfinite(exact):
            return exact
        bound = error(exact, *operands)
        if bound is None:
            return ANYTHING
        # Only a bound on the absolute error lets an exact zero be missed.
        return (
            Near(0.0, bound) if exact == 0 and bound > ulp(1, t) else within(exact, bound, t, ftz)
        )

    return Form(text, t, [t] * inputs, per_element(t, flush_inputs(reference, t, ftz)))


def ulps(count):
    """Counted from the correctly rounded result."""
    return lambda exact, *_: (count + 0.5) * ulp(exact, "f32")


def relative(power):
    return lambda exact, *_: abs(exact) * 2.0**power


def absolute(power):
    return lambda *_: 2.0**power


def reciprocal(a):
    return EXACT.div(1, a)


def reciprocal_root(a):
    return reciprocal(EXACT.sqrt(a))


def trigonometric_error(exact, a):
    if abs(a) > 100 * math.pi:
        return None
    return 2**-20.5 if abs(a) <= 2 * math.pi else 2**-14.7


def logarithm_error(exact, a):
    return 2**-22 * (1 if 0.5 < a < 2 else abs(exact))


F32 = {
    "rcp": (reciprocal, ulps(1)),
    "sqrt": (EXACT.sqrt, relative(-23)),
    "rsqrt": (reciprocal_root, relative(-22.9)),
    "sin": (EXACT.sin, trigonometric_error),
    "cos": (EXACT.cos, trigonometric_error),
    "lg2": (EXACT.log2, logarithm_error),
    "ex2": (EXACT.exp2, ulps(2)),
}


@pytest.mark.parametrize("opcode", F32)
def test_f32_function(check, opcode):
    check(form(f"{opcode}.approx{ftz}.f32", *F32[opcode]) for ftz in ("", ".ftz"))


@pytest.mark.parametrize(
    ("opcode", "low", "high"),
    [("sin", -314, 314), ("cos", -314, 314), ("ex2", -152, 129), ("lg2", 0.4, 2.2)],
)
def test_f32_function_across_its_useful_range(check, opcode, low, high):
    sweep = form(f"{opcode}.approx.f32", *F32[opcode])
    sweep.inputs["a"] = type_of("f32").among(np.linspace(low, high, 700).tolist())
    check([sweep])


@pytest.mark.parametrize("ftz", ["", ".ftz"])
def test_division(check, ftz):
    def fast_error(exact, a, b):
        return ulps(2)(exact) if 2**-126 <= abs(b) <= 2**126 else None

    full = form(f"div.full{ftz}.f32", EXACT.div, ulps(2), inputs=2)
    fast = form(f"div.approx{ftz}.f32", EXACT.div, fast_error, inputs=2)
    bounded = fast.reference

    def reference(a, b):
        if 2**126 < abs(b) < math.inf:
            return a * math.copysign(0.0, b)
        return ANYTHING if 0 < abs(b) < 2**-126 else bounded(a, b)

    fast.reference = reference
    check([full, fast])


def test_tanh(check):
    bounds = {"f32": relative(-11), "f16": absolute(-10.987), "f16x2": absolute(-10.987)}
    check(form(f"tanh.approx.{t}", EXACT.tanh, bound) for t, bound in bounds.items())


def test_half_ex2(check):
    check(form(f"ex2.approx.{t}", EXACT.exp2, relative(-9.9)) for t in ("f16", "f16x2"))


def test_f64_reciprocal_root(check):
    # The manual gives no bound. This one is that of the f32 form.
    check([form("rsqrt.approx.f64", reciprocal_root, relative(-22.9))])


@pytest.mark.parametrize(("opcode", "function"), [("rcp", reciprocal), ("rsqrt", reciprocal_root)])
def test_gross_f64_forms_use_the_upper_word_alone(check, opcode, function):
    def reference(upper, lower):
        a = type_of("f64").decode(np.array([upper << 32], np.uint64))[0]
        if math.isinf(a) and lower:
            return ANYTHING, 0
        exact = narrow(function(gmpy2.mpfr(flush(a, "f64"))), "f64", ".rn")
        return within(exact, abs(exact) * 2**-19, "f64", ftz=True), 0

    text = f"mov.b64 d, {{b, a}}; {opcode}.approx.ftz.f64 d, d; mov.b64 {{d1, _}}, d"
    f64 = type_of("f64")
    uppers = type_of("b32").among((f64.draw(np.random.default_rng(0), 400) >> 32).tolist())
    check([Form(text, "f64 b32", [uppers, "b32"], reference)])
