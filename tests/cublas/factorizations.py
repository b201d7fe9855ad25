"""The batched LU, inverse, QR and least squares, against NumPy and their defining equations."""

import numpy as np
from cublas.cases import Array, Option, Size, apply_op, builds
from cublas.library import I32, OP_N


def square(case, n, pivoting):
    """Well conditioned. With `pivoting`, its large elements are off the diagonal."""
    a = case.matrix(n, n)
    large = np.eye(n)[case.rng.permutation(n)] if pivoting else np.eye(n)
    a.values = a.values / max(n, 1) + 2 * large
    return a


def eliminate(matrices, pivoting):
    """Gaussian elimination. Returns L and U in one matrix, and LAPACK's pivots."""
    factors, pivots = matrices.copy(), np.zeros(matrices.shape[:2], int)
    for a, rows in zip(factors, pivots, strict=True):
        for j in range(len(a)):
            rows[j] = j + (np.argmax(abs(a[j:, j].real) + abs(a[j:, j].imag)) if pivoting else 0)
            a[[j, rows[j]]] = a[[rows[j], j]]
            a[j + 1 :, j] /= a[j, j]
            a[j + 1 :, j + 1 :] -= np.outer(a[j + 1 :, j], a[j, j + 1 :])
    return factors, pivots.reshape(1, -1, 1) + 1


def integers(case, each=1):
    return case.scalars(I32, case.count * each, on_host=False)


def infos(case, n):
    array = integers(case)
    array.expected = 0 if n else None
    return array


def host_info(case):
    array = case.scalars(I32, on_host=True)
    array.expected, array.is_info = 0, True
    return array


def factored(case, n):
    """A matrix's values, its factors on the device, and their pivots if it has any."""
    pivoting = case.pick(True, True, False)
    a, pivots = square(case, n, pivoting), integers(case, n)
    whole = a.values
    a.values, pivots.values = eliminate(whole, pivoting)
    return whole, a, pivots if pivoting else None


@builds("{S,D,C,Z}getrfBatched", wide=False)
def getrf(case):
    n, pivoting = case.size(), case.pick(True, True, False)
    a, pivots = square(case, n, pivoting), integers(case, n)
    a.expected, rows = eliminate(a.values, pivoting)
    pivots.expected = rows if pivoting else None
    return n, *a, pivots if pivoting else None, infos(case, n), case.count


@builds("{S,D,C,Z}getrsBatched", wide=False)
def getrs(case):
    operation, n, columns = case.option(3), case.size(), case.size()
    (whole, a, pivots), b = factored(case, n), case.matrix(n, columns)
    b.expected = np.linalg.solve(apply_op(whole, operation), b.values)
    return operation, n, columns, *a, pivots, *b, host_info(case), case.count


@builds("{S,D,C,Z}getriBatched", wide=False)
def getri(case):
    n = case.size()
    (whole, a, pivots), c = factored(case, n), case.matrix(n, n)
    c.expected = np.linalg.inv(whole)
    return n, *a, pivots, *c, infos(case, n), case.count


@builds("{S,D,C,Z}matinvBatched", wide=False)
def matinv(case):
    n = Size(min(case.size(), 32))
    a, c = square(case, n, True), case.matrix(n, n)
    c.expected = np.linalg.inv(a.values)
    return n, *a, *c, infos(case, n), case.count


def tall(case, m, n):
    a = case.matrix(m, n)
    a.values = a.values / max(m, 1) + 2 * np.eye(m, n)
    return a


@builds("{S,D,C,Z}geqrfBatched", wide=False)
def geqrf(case):
    m, n = case.size(), case.size()
    a, tau = tall(case, m, n), Array(case, case.dtype, np.arange(min(m, n))[:, None], step="none")
    reflectors, scales = np.linalg.qr(a.values, mode="raw")
    a.expected, tau.expected = reflectors.mT, scales[..., None]
    return m, n, *a, tau, host_info(case), case.count


@builds("{S,D,C,Z}gelsBatched", wide=False)
def gels(case):
    (n, m), columns = sorted([case.size(), case.size()]), case.size()
    a, c, results = tall(case, m, n), case.matrix(m, columns), infos(case, 1)
    a.expected = np.linalg.qr(a.values, mode="raw")[0].mT
    solution = np.linalg.pinv(a.values) @ c.values
    c.expected = lambda found: case.assert_close(found[:, :n], solution)
    return Option(OP_N), m, n, columns, *a, *c, host_info(case), results, case.count
