"""Describe a launch of a kernel in kernels/, and make seeded data for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from timing import Array

SGEMM = "sgemm"  # The baseline that OpenBLAS provides.


@dataclass(frozen=True)
class Output:
    """An array that the kernel writes, with its contents before the launch."""

    initial: Array


# Python's numbers are passed in 32 bits, and NumPy's in their own types.
Argument = int | float | np.generic | Array | Output
Shape = tuple[int, ...]  # x, and optionally y and z.


@dataclass(frozen=True)
class Case:
    file: str  # The name of its source files in kernels/, without the suffix.
    grid: Shape
    block: Shape
    arguments: list[Argument]
    # The allowed error, relative to the largest result, and the fraction that may exceed it.
    tolerance: float = 1e-5
    outliers: float = 0
    # SGEMM, or an OpenMP function. The default is the one with the kernel's name.
    baseline: str = ""
    cooperative: bool = False
    shared_bytes: int = 0  # Dynamic shared memory.


def uniform(seed: int, count: int, low: float = -1, high: float = 1) -> Array:
    values = np.random.default_rng(seed).random(count, np.float32)
    values *= high - low
    values += low
    return values


def integers(seed: int, count: int, below: int, dtype: Any = np.int32) -> Array:
    values: Array = np.random.default_rng(seed).integers(below, size=count, dtype=dtype)
    return values


def whole_numbers(seed: int, count: int) -> Array:
    """Floats from -3 to 3, whose sums are the same in any order."""
    return (integers(seed, count, 7, np.int8) - 3).astype(np.float32)


def random_bytes(seed: int, count: int) -> Array:
    """`count` is a multiple of 8."""
    return np.random.default_rng(seed).bit_generator.random_raw(count // 8).view(np.uint8)


def zeros(count: int, dtype: Any = np.float32) -> Output:
    return Output(np.zeros(count, dtype))


def cover(side: int, *block: int) -> tuple[Shape, Shape]:
    """The grid and the block that give a thread to each element of a line, square or cube."""
    return tuple(-(-side // size) for size in block), block
