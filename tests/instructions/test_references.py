"""The harness itself: its rounding against independent sources, and its strictness."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from instructions.harness.forms import Form
from instructions.harness.rounding import rounded
from instructions.harness.values import Near, type_of

OPERATIONS = {"add": operator.add, "mul": operator.mul, "div": operator.truediv}


def operand_pairs(kind):
    rng = np.random.default_rng(1)
    return list(zip(*(kind.decode(kind.draw(rng, 600)) for _ in range(2)), strict=True))


@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64"])
def test_mpfr_rounds_to_nearest_as_numpy_does(name):
    kind = type_of(name)
    for operation, apply in OPERATIONS.items():
        for a, b in operand_pairs(kind):
            with np.errstate(all="ignore"):
                expected = float(apply(kind.dtype(a), kind.dtype(b)))
            assert repr(rounded(operation, name, ".rn", a, b)) == repr(expected)


@pytest.mark.parametrize("name", ["f16", "f32", "f64"])
def test_directed_rounding_gives_the_neighbours_of_the_exact_result(name):
    kind = type_of(name)
    for operation, apply in OPERATIONS.items():
        for a, b in operand_pairs(kind):
            if not (math.isfinite(a) and math.isfinite(b) and b):
                continue
            exact = apply(Fraction(a), Fraction(b))
            down, up, cut = (rounded(operation, name, mode, a, b) for mode in (".rm", ".rp", ".rz"))
            with np.errstate(all="ignore"):
                above = float(np.nextafter(kind.dtype(down), kind.dtype(math.inf)))
            assert down <= exact <= up
            assert up == (down if down == exact else above)
            assert cut == (down if exact >= 0 else up)


@pytest.mark.parametrize(
    "form",
    [
        Form("add.s32", "s32", "s32 s32", lambda a, b: a + b + (a == b == -(2**31))),
        Form("neg.f32", "f32", "f32", lambda a: 0.0 - a),
        Form("neg.f32", "f32", "f32", lambda a: Near(a, 1.0)),
    ],
    ids=["one edge", "sign of zero", "tolerance"],
)
def test_a_slightly_wrong_reference_is_noticed(check, form):
    with pytest.raises(pytest.fail.Exception, match=r"all lanes: a = .* gives d = "):
        check([form])
