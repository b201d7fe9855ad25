"""Edge and random values, as bits. They come from SHAKE-128 and exact arithmetic alone, so that
every machine and every Python makes the same ones."""

from __future__ import annotations

import functools
import hashlib
import itertools

from .formats import FLOATS, Float, element_of, pack, unpack, width
from .probe import Array

# Where a conversion ties, saturates or underflows.
BOUNDARIES = [1.5, 2.5, 6, 127.5, 255.5, 448, 464, 32767.5, 57344, 61440, 65504, 65520, 65535.5]
BOUNDARIES += [2.0**n for n in (-149, -134, -126, -25, -24, -17, -14, -10, -1, 31, 32, 63, 64, 128)]
BOUNDARIES += [1 + odd * 2.0**-n for n in (3, 4, 8, 11, 24) for odd in (1, 3)]


def random_bytes(seed: str, count: int) -> bytes:
    return hashlib.shake_128(seed.encode()).digest(count)


def random_words(seed: str, count: int) -> tuple[int, ...]:
    return unpack("u64", random_bytes(seed, 8 * count))


def between(type_name: str, low: float, high: float, seed: str, count: int) -> list[int]:
    """Evenly distributed."""
    values = (low + (high - low) * (word / 2**64) for word in random_words(seed, count))
    if type_name in FLOATS:
        return list(map(FLOATS[type_name].encode, values))
    return [int(value // 1) % (1 << width(type_name)) for value in values]


def scattered(kind: Float, binades: int, seed: str, count: int) -> list[int]:
    """Values of either sign and any fraction, in the `binades` binades below 2."""
    binades = min(binades, kind.bias + 1)
    kept = kind.sign | (1 << kind.fraction_bits) - 1
    return [
        word & kept | kind.bias - (word >> 52 & 0x7FF) % binades << kind.fraction_bits
        for word in random_words(seed, count)
    ]


def edges(type_name: str) -> list[int]:
    bits = width(type_name)
    if type_name not in FLOATS:
        powers = [1 << n for n in (0, 1, 7, 8, 15, 16, 23, 31, 32, 63) if n < bits]
        values = [*powers, *(p - 1 for p in powers), *(-p for p in powers[::2]), -7, 7]
        return sorted({value % (1 << bits) for value in values})
    kind = FLOATS[type_name]
    normal, one = 1 << kind.fraction_bits, kind.encode(1)
    magnitudes = [0, 1, normal - 1, normal, kind.encode(kind.ulp(0.5)), one - normal, one - 1, one]
    magnitudes += [one + 1, kind.encode(3), kind.largest, kind.largest + 1]
    nans = [min(kind.largest + 2, kind.sign - 1), 2 * kind.sign - 1]
    return [magnitude | sign for magnitude in magnitudes for sign in (0, kind.sign)] + nans


def boundaries(type_name: str) -> list[int]:
    """The boundaries of conversions, each with its two neighbouring values."""
    if type_name in FLOATS:
        kind = FLOATS[type_name]
        near = [max(kind.encode(value) + step, 0) for value in BOUNDARIES for step in (-1, 0, 1)]
        return list(dict.fromkeys(word | sign for word in near for sign in (0, kind.sign)))
    ties = [257, 259, 2049, 2051, 65520, 2**24 + 1, 2**24 + 3, 2**30 + 2**22, 2**53 + 1]
    near = [tie + step for tie in ties for step in (-1, 0, 1)]
    return [sign * value % (1 << width(type_name)) for value in near for sign in (1, -1)]


def mixed(type_name: str, seed: str, count: int) -> list[int]:
    """Any bits, ordinary values, short ones that make exact results and ties, and edges."""
    bits, special = width(type_name), edges(type_name)
    anything = [word >> 64 - bits for word in random_words(seed, count)]
    dice = random_bytes(f"{seed} dice", count)
    if type_name in FLOATS:
        kind = FLOATS[type_name]
        up = 4 << kind.fraction_bits
        ordinary = [word + up for word in scattered(kind, 8, f"{seed} ordinary", count)]
        short = [w & -(1 << die % kind.fraction_bits) for w, die in zip(ordinary, dice)]
        tiny = [word & (kind.sign | (4 << kind.fraction_bits) - 1) for word in anything]
        choices = [anything, ordinary, ordinary, ordinary, short, tiny]
    else:
        short = [word >> die % bits for word, die in zip(anything, dice)]
        choices = [anything, anything, short, short, [~word % (1 << bits) for word in short]]
    choices.append([special[die % len(special)] for die in dice])
    picks = random_bytes(f"{seed} picks", count)
    return [choices[pick % len(choices)][i] for i, pick in enumerate(picks)]


@functools.cache
def operands(domains: tuple[str, ...], count: int) -> list[Array]:
    """A domain is a type, or TYPE:LOW:HIGH. The first cases combine the types' edge values."""
    types = [domain.split(":")[0] for domain in domains]
    elements = list(map(element_of, types))
    columns = []
    for position, (domain, type_name) in enumerate(zip(domains, types)):
        element, seed = elements[position], f"{domain} {position}"
        length = count * width(type_name) // width(element)
        if ":" in domain:
            low, high = map(float, domain.split(":")[1:])
            columns.append(between(element, low, high, seed, length))
        elif width(element) == 8:
            columns.append([i % 256 for i in range(length)])
        else:
            columns.append(mixed(element, seed, length))

    free = [i for i, domain in enumerate(domains) if ":" not in domain and width(elements[i]) > 8]
    special = [edges(elements[i]) for i in free]
    if len(free) == 1:
        special[0] += boundaries(elements[free[0]])
    if len(free) <= 2:
        crossed = list(zip(*itertools.product(*special)))
    else:
        crossed = [
            tuple(values[die % len(values)] for die in random_bytes(f"edges {i}", count // 2))
            for i, values in enumerate(special)
        ]
    for i, words in zip(free, crossed):
        columns[i][: min(len(words), count)] = words[:count]
    return [Array(element, pack(element, words)) for element, words in zip(elements, columns)]
