"""Correctly rounded arithmetic from MPFR, and PTX's modifiers on top of it."""

import math
from functools import cache

import gmpy2
from gmpy2 import mpfr
from instructions.harness.values import CANONICAL_NAN, OneOf, type_of

MODES = {
    ".rn": gmpy2.RoundToNearest,
    ".rz": gmpy2.RoundToZero,
    ".rm": gmpy2.RoundDown,
    ".rp": gmpy2.RoundUp,
}


def element_name(name):
    return name.removesuffix("x2")


@cache
def context(name, mode):
    info = type_of(element_name(name)).info
    return gmpy2.context(
        precision=info.nmant + 1,
        emin=info.minexp - info.nmant + 1,
        emax=info.maxexp,
        subnormalize=True,
        round=MODES[mode or ".rn"],
    )


@cache
def smallest_normal(name):
    return float(type_of(element_name(name)).info.smallest_normal)


def largest(name):
    return float(type_of(element_name(name)).info.max)


def rounded(operation, name, mode, *operands):
    """MPFR's `operation` on exact operands, rounded once to the type `name`."""
    return float(getattr(context(name, mode), operation)(*(mpfr(x, 64) for x in operands)))


def narrow(value, name, mode):
    return rounded("mul", name, mode, value, 1)


def flush(value, name):
    return math.copysign(0.0, value) if abs(value) < smallest_normal(name) else value


def flush_inputs(reference, name, ftz):
    if not ftz:
        return reference
    return lambda *operands: reference(*(flush(operand, name) for operand in operands))


def saturate(value):
    return min(value, 1.0) if value > 0 else 0.0


def relu(value):
    if math.isnan(value):
        return CANONICAL_NAN
    # The manual does not say whether -0 counts as negative.
    return OneOf((0.0, value)) if value == 0 else max(value, 0.0)


def arithmetic(operation, name, mode, ftz="", limit=""):
    """The reference for an instruction with a rounding mode, .ftz, and .sat or .relu."""
    finish = {"": float, ".sat": saturate, ".relu": relu}[limit]

    def reference(*operands):
        result = rounded(operation, name, mode, *operands)
        if not ftz:
            return finish(result)
        if abs(result) == smallest_normal(name):
            # The manual does not say whether results are flushed before or after rounding.
            truncated = flush(rounded(operation, name, ".rz", *operands), name)
            return OneOf((finish(result), finish(truncated)))
        return finish(flush(result, name))

    return flush_inputs(reference, name, ftz)


def extremum(pick, name, ftz="", nan="", xorsign=""):
    """The reference for min and max."""

    def reference(a, b):
        numbers = [abs(x) if xorsign else x for x in (a, b) if not math.isnan(x)]
        if nan and len(numbers) < 2:
            return CANONICAL_NAN
        if not numbers:
            return math.nan
        result = pick(numbers, key=lambda x: (x, math.copysign(1, x)))
        return result * math.copysign(1, a) * math.copysign(1, b) if xorsign else result

    return flush_inputs(reference, name, ftz)
