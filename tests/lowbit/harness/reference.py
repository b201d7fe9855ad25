"""The layer's formula in NumPy, and random layers to apply it to."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Weights:
    q: np.ndarray
    scales: np.ndarray
    offsets: np.ndarray | None = None
    columns: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    values: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    input_scale: float = 0.0

    def packed(self):
        nibbles = np.pad(self.q, [(0, 0), (0, self.q.shape[1] % 2)]).astype(np.uint8) & 15
        return np.ascontiguousarray(nibbles[:, 0::2] | nibbles[:, 1::2] << 4)

    def rows(self):
        return np.repeat(
            np.arange(len(self.q)), 0 if self.offsets is None else np.diff(self.offsets)
        )

    def residual(self, change=lambda values: values):
        dense = np.zeros(self.q.shape)
        np.add.at(dense, (self.rows(), self.columns), change(self.values))
        return dense


def unpack(packed, k):
    nibbles = np.stack([packed & 15, packed >> 4], axis=-1).reshape(len(packed), -1)[:, :k]
    return (nibbles.astype(np.int8) ^ 8) - 8


def random_weights(rng, n, k, per_row=5, whole=False):
    """Rows of the residual are ragged, unsorted and may repeat a column.

    With `whole`, scales are powers of two and values are whole, so whole inputs give exact sums.
    """
    q = rng.integers(-8, 8, (n, k), dtype=np.int8)
    scales = 2.0 ** rng.integers(-1, 2, n) if whole else rng.uniform(-0.1, 0.2, n)
    offsets = np.cumsum([0, *rng.integers(0, 2 * per_row + 1, n)], dtype=np.int32)
    count = offsets[-1]
    values = rng.integers(-9, 10, count) if whole else rng.normal(size=count)
    columns = rng.integers(0, k, count, dtype=np.int32)
    return Weights(q, scales.astype(np.float32), offsets, columns, values.astype(np.float32))


def product(weights, x, alpha=1.0):
    x = x.astype(np.float64)
    return x @ weights.q.T * weights.scales + alpha * (x @ weights.residual().T)


def quantise(x, scale):
    """The INT8 levels of x, and each row's step."""
    x = x.astype(np.float32)
    own = np.abs(x).max(axis=1, keepdims=True) / np.float32(127)
    steps = np.full_like(own, scale) if scale else own
    return np.clip(np.rint(x / np.where(steps == 0, 1, steps)), -127, 127), steps


def bound(weights, x, alpha, int8):
    """The error that docs/reference/lowbit.md allows before the output is rounded to its type."""
    size = np.abs(x.astype(np.float64))
    base = np.abs(weights.q * weights.scales[:, None].astype(np.float64))
    terms = weights.q.shape[1] + np.bincount(weights.rows(), minlength=len(base)) + 4
    allowed = terms * 2.0**-23 * (size @ (base + abs(alpha) * weights.residual(np.abs)).T)
    if int8:
        steps = quantise(x, weights.input_scale)[1].astype(np.float64)
        allowed += np.maximum(steps / 2, size - 127 * steps) @ base.T
    return allowed
