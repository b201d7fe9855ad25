"""set, setp, selp and slct."""

import math
import operator
from itertools import cycle, product

import pytest
from instructions.harness.forms import Form
from instructions.harness.rounding import flush, flush_inputs
from instructions.harness.values import integers, per_element

ORDER = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
UNSIGNED = {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}
COMBINE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
INTEGERS = [name for name, _, _ in integers("bsu")]
HALVES = ["f16", "f16x2"]  # bf16 comparisons come with sm_90.


def unordered(a, b):
    return math.isnan(a) or math.isnan(b)


def comparisons(t):
    """Each operator that the type has, with any .ftz after it."""
    if t in INTEGERS:
        bitwise = {name: ORDER[name] for name in ("eq", "ne")}
        found = {"b": bitwise, "s": ORDER, "u": ORDER | UNSIGNED}[t[0]]
        return [(name, "", compare) for name, compare in found.items()]
    found = {"num": lambda a, b: not unordered(a, b), "nan": unordered}
    for name, compare in ORDER.items():
        found[name] = lambda a, b, compare=compare: not unordered(a, b) and compare(a, b)
        found[f"{name}u"] = lambda a, b, compare=compare: unordered(a, b) or compare(a, b)
    flushes = ["", ".ftz"] if t in ("f32", "f16", "f16x2") else [""]
    return [(name, ftz, flush_inputs(found[name], t, ftz)) for name in found for ftz in flushes]


def combiners():
    """Modifier, operand, and how the two change a comparison's result given predicate c."""
    yield "", "", lambda result, c: result
    for (name, combine), negation in product(COMBINE.items(), ["", "!"]):

        def apply(result, c, combine=combine, negation=negation):
            return combine(bool(result), bool(c) != bool(negation))

        yield f".{name}", f", {negation}c", apply


def setp_form(t, comparison, combiner):
    (name, ftz, compare), (modifier, operand, combine) = comparison, combiner
    opcode = f"setp.{name}{modifier}{ftz}.{t}"
    if t == "f16":
        text = f"{opcode} d, a, b{operand}"
        return Form(text, "pred", [t, t, "pred"], lambda a, b, c: combine(compare(a, b), c))

    def reference(a, b, c):
        results = map(compare, a, b) if t == "f16x2" else (compare(a, b), not compare(a, b))
        return tuple(combine(result, c) for result in results)

    return Form(f"{opcode} d|d1, a, b{operand}", "pred pred", [t, t, "pred"], reference)


@pytest.mark.parametrize("t", [*INTEGERS, "f32", "f64", *HALVES])
def test_setp(check, t):
    plain = [
        Form(f"setp.{name}{ftz}.{t}", "pred", [t, t], compare)
        for name, ftz, compare in comparisons(t)
        if not t.endswith("x2")
    ]
    combined = zip(comparisons(t), cycle(combiners()))
    check([*plain, *(setp_form(t, *choice) for choice in combined)])


def set_form(result, t, comparison, combiner):
    (name, ftz, compare), (modifier, operand, combine) = comparison, combiner
    true = -1 if result[0] in "su" else 1.0

    def reference(a, b, c):
        values = per_element(t, lambda x, y: true if combine(compare(x, y), c) else 0)(a, b)
        if t.endswith("x2") and result in INTEGERS:
            return values[0] & 0xFFFF | values[1] << 16
        return values

    text = f"set.{name}{modifier}{ftz}.{result}.{t} d, a, b{operand}"
    return Form(text, result, [t, t, "pred"], reference)


SET_RESULTS = {
    **{t: ["u32", "s32", "f32", "f16"] for t in [*INTEGERS, "f32", "f64"]},
    "f16": ["f16", "u16", "s16", "u32", "s32"],
    "f16x2": ["f16x2", "u32", "s32"],
}


@pytest.mark.parametrize("t", SET_RESULTS)
def test_set(check, t):
    results, found = SET_RESULTS[t], comparisons(t)
    choices = zip(
        range(max(len(results), len(found))), cycle(results), cycle(found), cycle(combiners())
    )
    check(
        set_form(result, t, comparison, combiner)
        for _, result, comparison, combiner in choices
        if not (result == "f16" and comparison[0] in UNSIGNED)
    )


@pytest.mark.parametrize("t", [*INTEGERS, "f32", "f64"])
def test_selp_and_slct(check, t):
    def select(a, b, c):
        return a if c >= 0 else b

    check(
        [
            Form(f"selp.{t}", t, [t, t, "pred"], lambda a, b, c: a if c else b),
            Form(f"slct.{t}.s32", t, [t, t, "s32"], select),
            Form(f"slct.{t}.f32", t, [t, t, "f32"], select),
            Form(
                f"slct.ftz.{t}.f32", t, [t, t, "f32"], lambda a, b, c: select(a, b, flush(c, "f32"))
            ),
        ]
    )
