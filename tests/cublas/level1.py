"""Level 1, from the formulas in the cuBLAS manual."""

import numpy as np
from cublas import library as lib
from cublas.cases import REAL, builds
from cublas.library import BF16, C32, C64, F16, F32, F64

SUMMED_IN = {F16: F32, BF16: F32}


def begin(case, types=(F16, BF16, F32, F64, C32, C64)):
    """Settles the vectors' type. Returns the Ex forms' last argument."""
    if "Ex" in case.name:
        case.dtype = case.pick(*types)
        return [lib.TYPE_CODES[SUMMED_IN.get(case.dtype, case.dtype)]]
    if case.name.startswith(("Scasum", "Scnrm2", "Dz")):
        case.dtype = C32 if case.dtype == F32 else C64
    return []


def vectors(case, count):
    """Level 1 takes any length and increment, so neither has an invalid value."""
    n = int(case.size())
    steps = (1, 1, 2, 3) if count == 1 else (1, 1, 2, -1, -3)
    return n, *(case.vector(n, steps=steps, kind=int) for _ in range(count))


def real(case):
    return REAL.get(case.dtype, case.dtype)


def magnitudes(x):
    return (abs(x.values.real) + abs(x.values.imag)).ravel()


@builds("I{s,d,c,z}am{ax,in}_v2", "Iam{ax,in}Ex")
def find_extreme(case):
    begin(case)
    n, x = vectors(case, 1)
    x.values = np.round(x.values * 4)  # So that there are ties.
    result = case.scalars(np.int64 if case.name.endswith("_64") else np.int32)
    find = np.argmax if "max" in case.name else np.argmin
    result.expected = find(magnitudes(x)) + 1 if n else 0
    return n, *x, result


@builds("{S,D,Sc,Dz}{asum,nrm2}_v2", "{Asum,Nrm2}Ex")
def measure(case):
    execution = begin(case)
    n, x = vectors(case, 1)
    result = case.scalars(real(case))
    result.expected = magnitudes(x).sum() if "sum" in case.name else np.linalg.norm(x.values)
    return n, *x, *result, *execution


@builds("{S,D,C,Z}axpy_v2", "AxpyEx")
def axpy(case):
    execution = begin(case)
    n, x, y = vectors(case, 2)
    alpha = case.scalar(SUMMED_IN.get(case.dtype))
    y.expected = alpha.values * x.values + y.values
    return n, *alpha, *x, *y, *execution


@builds("{S,D,C,Z}{copy,swap}_v2", "{Copy,Swap}Ex")
def exchange(case):
    begin(case, (lib.I8, lib.I32, F16, BF16, F32, F64, C32, C64))
    n, x, y = vectors(case, 2)
    y.expected = x.values
    if "wap" in case.name:
        x.expected = y.values
    return n, *x, *y


@builds("{S,D,C,Z,Cs,Zd}scal_v2", "ScalEx")
def scal(case):
    execution = begin(case)
    n, x = vectors(case, 1)
    alpha = case.scalar(real(case) if case.name[2:6] == "scal" else SUMMED_IN.get(case.dtype))
    x.expected = alpha.values * x.values
    return n, *alpha, *x, *execution


@builds("{S,D}dot_v2", "{C,Z}dot{u,c}_v2", "Dot{,c}Ex")
def dot(case):
    execution = begin(case)
    n, x, y = vectors(case, 2)
    result = case.scalars()
    result.expected = ((x.values.conj() if "otc" in case.name else x.values) * y.values).sum()
    return n, *x, *y, *result, *execution


@builds("{S,D,C,Z,Cs,Zd}rot_v2", "RotEx")
def rot(case):
    execution = begin(case)
    n, x, y = vectors(case, 2)
    c, s = case.scalar(real(case)), case.scalar(real(case) if case.name[2:5] == "rot" else None)
    x.expected = c.values * x.values + s.values * y.values
    y.expected = c.values * y.values - s.values.conj() * x.values
    return n, *x, *y, c, *s, *execution


@builds("{S,D,C,Z}rotg_v2", "RotgEx", wide=False)
def rotg(case):
    execution = begin(case)
    a, b, c, s = case.scalars(), case.scalars(), case.scalars(real(case)), case.scalars()
    first, second = a.values.item(), b.values.item()
    leader = first if case.dtype in REAL or abs(first) > abs(second) else second
    a.expected = r = leader / abs(leader) * np.hypot(abs(first), abs(second))
    c.expected, s.expected = (first / r).real, np.conj(second / r)
    if case.dtype not in REAL:
        b.expected = s.expected if abs(first) > abs(second) else 1 / c.expected
    return a, *b, c, *s, *execution


def rotm_matrix(parameters):
    flag, h11, h21, h12, h22 = parameters.ravel()
    forms = {-1: [h11, h12, h21, h22], 0: [1, h12, h21, 1], 1: [h11, 1, -1, h22], -2: [1, 0, 0, 1]}
    return np.reshape(forms[flag], (2, 2))


@builds("{S,D}rotm_v2", "RotmEx")
def rotm(case):
    execution = begin(case, (F16, BF16, F32, F64))
    n, x, y = vectors(case, 2)
    parameters = case.scalars(length=5)
    parameters.memory[0] = case.pick(-2, -1, 0, 1)
    h = rotm_matrix(parameters.values)
    x.expected, y.expected = (row[0] * x.values + row[1] * y.values for row in h)
    return n, *x, *y, *parameters, *execution


@builds("{S,D}rotmg_v2", "RotmgEx", wide=False)
def rotmg(case):
    """The rotation must zero y1, and keep the weighted length."""
    execution = begin(case, (F32, F64))
    d1, d2, x1, y1 = scalars = [case.scalars() for _ in range(4)]
    for weight in (d1, d2):
        weight.values = abs(weight.values) + 0.1
    parameters, found = case.scalars(length=5), []
    d1.expected = d2.expected = x1.expected = lambda values: found.append(values.item())

    def check(values):
        before, h = np.array([x1.values.item(), y1.values.item()]), rotm_matrix(values)
        case.assert_close(h @ before, np.array([found[2], 0]))
        weights = np.diag([d1.values.item(), d2.values.item()])
        case.assert_close(h.T @ np.diag(found[:2]) @ h, weights)

    parameters.expected = check
    return *(argument for each in (*scalars, parameters) for argument in each), *execution
