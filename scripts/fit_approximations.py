"""Print the coefficients of src/numerics/approximate.h, as minimax fits by Lawson's iteration."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def points(low: float, high: float) -> Array:
    """Chebyshev's, which crowd at the ends as the error's extremes do."""
    angles = (np.arange(4000) + 0.5) * np.pi / 4000
    result: Array = (low + high) / 2 + (high - low) / 2 * np.cos(angles)
    return result


def minimax(terms: list[Array], target: Array, unit: Array | float = 1) -> tuple[list[Any], float]:
    """The floats c that make max |sum(c * terms) - target| / unit least, and that maximum.

    They are rounded one at a time, so that the later ones make up for the earlier ones' rounding.
    """
    basis, rest = np.stack([term / unit for term in terms], axis=1), target / unit
    coefficients = []
    while basis.shape[1]:
        weights = np.ones_like(rest)
        for _ in range(300):
            root = np.sqrt(weights)
            solution = np.linalg.lstsq(basis * root[:, None], rest * root)[0]
            weights *= np.abs(basis @ solution - rest)
            weights /= weights.max()
        coefficients.append(np.float32(solution[0]))
        basis, rest = basis[:, 1:], rest - basis[:, 0] * coefficients[-1]
    return coefficients, np.abs(rest).max()


def show(name: str, fit: tuple[list[Any], float]) -> None:
    print(f"{name}, error {fit[1]:.1e}:", ", ".join(f"{c!s}F" for c in fit[0]))


def main() -> None:
    x = points(-0.5, 0.5)
    show("exp2", minimax([x**k for k in range(1, 7)], np.exp2(x) - 1, np.exp2(x)))

    x = points(np.sqrt(0.5) - 1, np.sqrt(2) - 1)
    show("log2", minimax([x**k for k in range(1, 9)], np.log2(1 + x), np.abs(np.log2(1 + x))))

    x = points(0, np.pi / 2)
    show("sin", minimax([x**k for k in (3, 5, 7, 9)], np.sin(x) - x, np.sin(x)))
    show("cos", minimax([x**k for k in (2, 4, 6, 8)], np.cos(x) - 1))

    # tanh = P / Q is fitted as P - tanh * Q = 0, in units of tanh times the previous round's Q.
    x = points(0, 8)
    y, denominator = np.tanh(x), np.ones_like(x)
    for _ in range(5):
        fit = minimax([x**3, x**5, x**7, -y * x**2, -y * x**4, -y * x**6], y - x, y * denominator)
        denominator = np.polyval([*fit[0][:2:-1], 1], x**2)
    show("tanh, numerator and then denominator", fit)


if __name__ == "__main__":
    main()
