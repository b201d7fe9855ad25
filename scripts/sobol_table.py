"""Pack Joe and Kuo's direction numbers, as SciPy keeps them, for src/hostmath/random/sobol.cpp.

Usage: sobol_table.py NUMBERS.npz OUTPUT

For each dimension after the first, it writes the polynomial and as many starting numbers as its
degree, in 32 bits each.
"""

import sys
from array import array
from pathlib import Path

import numpy as np

DIMENSIONS = 20_000


def main() -> None:
    source, target = map(Path, sys.argv[1:])
    numbers = np.load(source)
    rows = zip(numbers["poly"].tolist(), numbers["vinit"].tolist(), strict=True)
    table = array("I")
    for polynomial, starts in list(rows)[1:DIMENSIONS]:
        table.extend([polynomial, *starts[: polynomial.bit_length() - 1]])
    target.write_bytes(table.tobytes())


if __name__ == "__main__":
    main()
