"""PTX's types: their edge values, their encodings, and what counts as the right result.

References work on Python values: int, float (which holds every float format exactly), and for
the packed types a tuple that starts with the low element.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import cache

import ml_dtypes
import numpy as np


class Loose:
    """An expectation that more than one value meets."""


class Anything(Loose):
    """Where the manual leaves the result open. The instruction must still not crash."""

    def admits(self, value):
        return True


@dataclass(frozen=True)
class Near(Loose):
    value: float
    error: float

    def admits(self, value):
        return abs(value - self.value) <= self.error


@dataclass(frozen=True)
class OneOf(Loose):
    choices: tuple

    def admits(self, value):
        return any(
            choice.admits(value) if isinstance(choice, Loose) else repr(choice) == repr(value)
            for choice in self.choices
        )


ANYTHING = Anything()
CANONICAL_NAN = "canonical NaN"  # All bits but the sign are set. math.nan stands for any NaN.


def ones(count):
    return (1 << count) - 1


def wrap(value, bits, signed=False):
    value &= ones(bits)
    return value - (1 << bits) if signed and value >> (bits - 1) else value


def clamp(value, bits, signed):
    low = -(1 << (bits - 1)) if signed else 0
    return max(low, min(value, low + ones(bits)))


def random_bits(rng, count, bits):
    return rng.integers(ones(bits), size=count, dtype=np.uint64, endpoint=True)


@dataclass(frozen=True)
class Type:
    bits: int
    register_bits: int
    chosen: tuple = ()

    def among(self, values):
        """The same type, with inputs drawn from `values` alone."""
        return replace(self, chosen=tuple(values))

    @property
    def register(self):
        return ".pred" if self.bits == 1 else f".b{self.register_bits}"

    def edges(self):
        return self.encode(self.chosen) if self.chosen else self.own_edges()

    def draw(self, rng, count):
        edges = rng.choice(self.edges(), count)
        if self.chosen:
            return edges
        return np.where(rng.random(count) < 0.25, edges, self.own_random(rng, count))

    def literal(self, bits):
        """The value as PTX text, or None if the type has no literals."""
        return


@dataclass(frozen=True)
class Integer(Type):
    signed: bool = False

    def own_edges(self):
        powers = [1 << n for n in (0, 7, 8, 15, 16, 23, 31, 32, 63) if n < self.bits]
        values = {0, 2, -2, *powers, *(p - 1 for p in powers), *(-p for p in powers[::2])}
        return np.array(sorted({wrap(v, self.register_bits) for v in values}), np.uint64)

    def own_random(self, rng, count):
        values = random_bits(rng, count, self.register_bits)
        short = values >> rng.integers(self.register_bits, size=count, dtype=np.uint64)
        negative = ~short & np.uint64(ones(self.register_bits))
        return np.choose(rng.integers(3, size=count), [values, short, negative])

    def decode(self, bits):
        unused = 64 - self.bits
        shifted = bits << np.uint64(unused)
        return ((shifted.view(np.int64) if self.signed else shifted) >> unused).tolist()

    def encode(self, values):
        """Cut to the type's width, then extended to the register's."""
        cut = [0 if isinstance(v, Loose) else wrap(v, self.bits, self.signed) for v in values]
        return np.array([value & ones(self.register_bits) for value in cut], np.uint64)

    def admits(self, bits, value, expected):
        return isinstance(expected, Loose) and expected.admits(value)

    def literal(self, bits):
        if self.bits == 1 or self.bits != self.register_bits:
            return None
        return str(wrap(bits, self.bits, True)) if self.signed else hex(bits)


@dataclass(frozen=True)
class Float(Type):
    dtype: type = np.float32

    @property
    def register(self):
        return f".f{self.bits}" if self.bits >= 32 else ".b16"

    @property
    def info(self):
        return ml_dtypes.finfo(self.dtype)

    def own_edges(self):
        info = self.info
        tiny, normal, eps = map(float, (info.smallest_subnormal, info.smallest_normal, info.eps))
        magnitudes = [0, tiny, normal - tiny, normal, eps / 2, 0.5, 1 - eps / 2, 1, 1 + eps, 3]
        magnitudes += [float(info.max), math.inf]
        edges = self.encode([sign * m for m in magnitudes for sign in (1.0, -1.0)])
        signalling_nan = self.encode([math.inf]) + np.uint64(1)
        return np.concatenate([edges, signalling_nan, np.array([ones(self.bits)], np.uint64)])

    def own_random(self, rng, count):
        info = self.info
        anywhere = random_bits(rng, count, self.bits)
        ordinary = self.encode(rng.normal(size=count) * 2.0 ** rng.integers(-4, 5, count))
        # Short mantissas make exact results and ties.
        cleared = rng.integers(info.nmant, size=count, dtype=np.uint64)
        short = ordinary >> cleared << cleared
        tiny = anywhere & np.uint64(1 << (self.bits - 1) | ones(info.nmant + 2))
        return np.choose(rng.integers(5, size=count), [anywhere, ordinary, ordinary, short, tiny])

    def decode(self, bits):
        with np.errstate(invalid="ignore"):
            return bits.astype(f"u{self.bits // 8}").view(self.dtype).astype(float).tolist()

    def encode(self, values):
        numbers = np.array([v if isinstance(v, float | int) else math.inf for v in values], float)
        with np.errstate(over="ignore", invalid="ignore"):
            return numbers.astype(self.dtype).view(f"u{self.bits // 8}").astype(np.uint64)

    def admits(self, bits, value, expected):
        if expected is CANONICAL_NAN:
            return bits == ones(self.bits - 1)
        if isinstance(expected, Loose):
            return expected.admits(value)
        return math.isnan(value) if math.isnan(expected) else repr(value) == repr(float(expected))

    def literal(self, bits):
        return {32: f"0f{bits:08X}", 64: f"0d{bits:016X}"}.get(self.bits)


@dataclass(frozen=True)
class Packed(Type):
    """Several elements in one register. A value is a tuple, lowest element first."""

    element: Type = None

    @property
    def shifts(self):
        return range(0, self.bits, self.element.bits)

    def pack(self, parts):
        return sum(part << np.uint64(n) for part, n in zip(parts, self.shifts, strict=True))

    def own_edges(self):
        edges = self.element.edges()
        return self.pack([edges, edges[::-1]] * (len(self.shifts) // 2))

    def own_random(self, rng, count):
        return self.pack(self.element.draw(rng, count) for _ in self.shifts)

    def decode(self, bits):
        parts = (self.element.decode(bits >> np.uint64(n)) for n in self.shifts)
        return list(zip(*parts, strict=True))

    def encode(self, values):
        return self.pack(map(self.element.encode, zip(*values, strict=True)))

    def admits(self, bits, value, expected):
        parts = (wrap(bits >> n, self.element.bits) for n in self.shifts)
        return all(map(self.element.admits, parts, value, expected))


FLOAT_FORMATS = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}


def pair_of(element):
    return Packed(2 * element.bits, 2 * element.bits, element=element)


@cache
def type_of(name):
    """By PTX's name. "s8/32" is an s8 in a 32-bit register."""
    if isinstance(name, Type):
        return name
    if name == "pred":
        return Integer(1, 1)
    if name.endswith("x2"):
        return pair_of(type_of(name[:-2]))
    if name in ("u8x4", "s8x4"):
        return Packed(32, 32, element=type_of(f"{name[:-2]}/8"))
    if name in FLOAT_FORMATS:
        bits = 8 * np.dtype(FLOAT_FORMATS[name]).itemsize
        return Float(bits, bits, dtype=FLOAT_FORMATS[name])
    kind, bits, register_bits = re.fullmatch(r"([bsu])(\d+)(?:/(\d+))?", name).groups()
    return Integer(int(bits), int(register_bits or max(int(bits), 16)), signed=kind == "s")


def per_element(name, reference):
    """Lifts a scalar reference to the type `name`, if that is a packed one."""
    if not name.endswith(("x2", "x4")):
        return reference
    return lambda *operands: tuple(map(reference, *operands))


def integers(kinds="su", widths=(16, 32, 64)):
    """(name, bits, signed) of integer types."""
    return [(f"{kind}{bits}", bits, kind == "s") for kind in kinds for bits in widths]
