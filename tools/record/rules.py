"""How far a replayed value may be from the recorded one. A recording holds only the rules' names,
so a name stays here for as long as a recording uses it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .probes.formats import FLOATS, Float

MIB = 1 << 20

# In bytes. Driver releases reserve different amounts of memory, and load kernels of different
# sizes.
SCALAR_TOLERANCES: dict[str, Callable[[int], float]] = {
    "free memory": lambda recorded: 128 * MIB,
    "memory cost": lambda recorded: 8 * MIB + abs(recorded) / 50,
}


class Rounding(NamedTuple):
    """Units in the last place, plus fractions of the largest finite value in the recorded array
    and of the element's largest operand."""

    ulps: float = 0
    of_largest: float = 0
    of_operands: float = 0


def rounding(rule: str, kind: Float) -> Rounding | None:
    epsilon = kind.ulp(1)
    return {
        "equal": Rounding(),
        # CUDA's math functions promise up to 4 ulps, which one rounding to 16 bits all but hides.
        "rounded": Rounding(1 if epsilon > 2**-11 else 6),
        # Terms of the operands' size, each rounded in fp32, may cancel.
        "rounded terms": Rounding(1 if epsilon > 2**-11 else 6, of_operands=2**-22),
        # The Box-Muller transform multiplies an approximate sine, good to 2^-20.5, by up to 6.
        "transformed": Rounding(1, 2**-17 if epsilon > 2**-50 else 2**-46),
        "filtered": Rounding(0, 2**-6),  # Three axes, with weights of 8 bits.
        # One instruction truncates up to 17 terms to 23 bits or more, and fp8's 32 terms to 13.
        "f32 mma": Rounding(1, 2**-20),
        "f16 mma": Rounding(1, 2**-10),
        "fp8 sums": Rounding(1, 2**-9),
        "f64 sums": Rounding(1, 2**-44),
        "f32 sums": Rounding(1, 2**-16),  # Still tells fp32 from TF32.
        "tf32 sums": Rounding(1, 2**-9),
        "f16 sums": Rounding(1, 2**-5),
        "16-bit steps": Rounding(1, 2 * epsilon),  # Partial results may be stored in 16 bits.
    }.get(rule)


# The PTX manual's bounds on the error of .approx, from the exact result and the operands. None
# stands for no promise.
Bound = Callable[..., "float | None"]


def ulps(count: float, type_name: str = "f32") -> Bound:
    """Counted from the correctly rounded result."""
    return lambda exact, *_: (count + 0.5) * FLOATS[type_name].ulp(exact)


def relative(power: float) -> Bound:
    return lambda exact, *_: abs(exact) * 2.0**power


def absolute(power: float) -> Bound:
    return lambda *_: 2.0**power


def trigonometric_error(exact: float, a: float) -> float | None:
    if abs(a) > 100 * math.pi:
        return None
    return math.pow(2, -20.5 if abs(a) <= 2 * math.pi else -14.7)


def logarithm_error(exact: float, a: float) -> float:
    return 2**-22 * (1 if 0.5 < a < 2 else abs(exact))


def fast_division_error(exact: float, a: float, b: float) -> float | None:
    return None if abs(b) < 2**-126 else ulps(2)(exact)


APPROXIMATIONS: dict[str, Bound] = {
    "rcp.approx.f32": ulps(1),
    "sqrt.approx.f32": relative(-23),
    "rsqrt.approx.f32": relative(-22.9),
    "sin.approx.f32": trigonometric_error,
    "cos.approx.f32": trigonometric_error,
    "lg2.approx.f32": logarithm_error,
    "ex2.approx.f32": ulps(2),
    "tanh.approx.f32": relative(-11),
    "div.approx.f32": fast_division_error,
    "div.full.f32": ulps(2),
    "tanh.approx.f16": absolute(-10.987),
    "tanh.approx.bf16": absolute(-8),
    "ex2.approx.f16": relative(-9.9),
    "ex2.approx.bf16": relative(-7),
    # The manual gives these no bound. The first has the f32 form's, and the others keep 20 bits.
    "rsqrt.approx.f64": relative(-22.9),
    "rsqrt.approx.ftz.f64": relative(-19),
    "rcp.approx.ftz.f64": relative(-19),
}


def bound_of(rule: str) -> Bound | None:
    return APPROXIMATIONS.get(rule) or APPROXIMATIONS.get(rule.replace(".ftz", ""))


def same_number(a: float, b: float) -> bool:
    return a == b or (math.isnan(a) and math.isnan(b))


def both_within_bound(
    rule: str, kind: Float, recorded: float, replayed: float, operands: Sequence[float]
) -> bool:
    """Two results within a bound of the exact one are at most twice that bound apart."""
    bound = bound_of(rule)
    assert bound
    normal, largest = kind.decode(1 << kind.fraction_bits), kind.decode(kind.largest)
    # A result at the edge of the range may overflow, or be flushed, in only one of the two.
    a, b = (x if math.isnan(x) else max(-largest, min(x, largest)) for x in (recorded, replayed))
    error = bound(0 if math.isnan(a) else a, *operands)
    special = [x == 0 or not math.isfinite(x) for x in operands]
    if all(special) or (any(special) and error is not None):
        return repr(recorded) == repr(replayed)  # The manual tabulates these.
    if ".ftz" in rule:
        if 0 < abs(a) < normal or 0 < abs(b) < normal:
            return False
        a, b = (x or math.copysign(normal, x) for x in (a, b))
    return error is None or same_number(a, b) or abs(a - b) <= 2 * max(error, kind.ulp(0))
