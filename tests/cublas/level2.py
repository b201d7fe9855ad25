"""Level 2, from the formulas in the cuBLAS manual."""

import numpy as np
from cublas.cases import REAL, apply_op, builds
from cublas.library import BF16, F16, F32, OP_C, OP_T


def matvec_arguments(case, matrix, scale=None, result=None):
    """alpha, and the arguments that follow the matrix in y = alpha matrix x + beta y."""
    rows, columns = matrix.shape[1:]
    alpha, x = case.scalar(scale), case.vector(columns)
    beta, y = case.scalar(scale), case.vector(rows, result)
    if columns:  # BLAS returns at once if the matrix is empty.
        y.expected = alpha.values * (matrix @ x.values) + beta.values * y.values
        if beta.values == 0:
            y.values = np.nan
    return alpha, (*x, beta, *y)


def stored_triangle(case):
    """The fill mode, the sizes and the matrix, stored as the routine's name says."""
    storage = {"b": "band", "p": "packed"}.get(case.name[2], "full")
    fill, n, width = case.option(), case.size(), case.size(6)
    sizes = (n, width) if storage == "band" else (n,)
    return fill, sizes, case.triangle(n, fill, storage, width)


@builds("{S,D,C,Z}gemv_v2", "{S,D,C,Z,HSH,HSS,TST,TSS}gemv{,Strided}Batched")
def gemv(case):
    scale = result = None
    if case.name[1] == "S":
        case.dtype, scale, result = ({"H": F16, "T": BF16, "S": F32}[c] for c in case.name[:3])
    operation, m, n = case.option(3), case.size(), case.size()
    a = case.matrix(m, n)
    alpha, rest = matvec_arguments(case, apply_op(a.values, operation), scale, result)
    return operation, m, n, alpha, *a, *rest, *([case.count] if "Batched" in case.name else [])


@builds("{S,D,C,Z}gbmv_v2")
def gbmv(case):
    operation, sizes = case.option(3), (case.size(), case.size(), case.size(6), case.size(6))
    a = case.band(*sizes)
    alpha, rest = matvec_arguments(case, apply_op(a.values, operation))
    return operation, *sizes, alpha, *a, *rest


@builds("{S,D,C,Z}symv_v2", "{S,D}s{b,p}mv_v2", "{C,Z}h{e,b,p}mv_v2")
def symv(case):
    fill, sizes, a = stored_triangle(case)
    alpha, rest = matvec_arguments(case, case.mirrored(a))
    return fill, *sizes, alpha, *a, *rest


@builds("{S,D}ger_v2", "{C,Z}ger{u,c}_v2")
def ger(case):
    m, n = case.size(), case.size()
    alpha, x, y, a = case.scalar(), case.vector(m), case.vector(n), case.matrix(m, n)
    row = apply_op(y.values, OP_C if "gerc" in case.name else OP_T)
    a.expected = a.values + alpha.values * x.values @ row
    return m, n, alpha, *x, *y, *a


@builds("{S,D,C,Z}syr{,2}_v2", "{S,D}spr{,2}_v2", "{C,Z}h{e,p}r{,2}_v2")
def syr(case):
    fill, (n,), a = stored_triangle(case)
    paired, mirror = case.name[4] == "2", OP_C if case.hermitian else OP_T
    alpha = case.scalar(REAL[case.dtype] if case.hermitian and not paired else None)
    vectors = [case.vector(n) for _ in range(1 + paired)]
    change = alpha.values * vectors[0].values @ apply_op(vectors[-1].values, mirror)
    if alpha.values != 0:
        a.expected = case.mirrored(a) + change + paired * apply_op(change, mirror)
    return fill, n, alpha, *(each for vector in vectors for each in vector), *a


@builds("{S,D,C,Z}t{r,b,p}{m,s}v_v2")
def trmv(case):
    fill, sizes, a = stored_triangle(case)
    operation, unit, x = case.option(3), case.option(), case.vector(sizes[0])
    matrix = case.triangular(a, operation, unit)
    x.expected = (np.linalg.inv(matrix) if case.name[3] == "s" else matrix) @ x.values
    return fill, operation, unit, *sizes, *a, *x
