"""Texture fetches in NumPy, from the Programming Guide's appendix "Texture Fetching"."""

import itertools

import numpy as np
from instructions.harness.textures import BORDER, CLAMP, MIRROR, WRAP


def values_of(texels, sampling):
    """What the read mode makes of the texels."""
    values = texels.astype(np.float64)
    if texels.dtype.kind == "f" or texels.itemsize == 4 or sampling.as_integer:
        return values
    values = np.maximum(values / np.iinfo(texels.dtype).max, -1)
    if sampling.srgb:
        colour = values[..., :3]
        colour[...] = np.where(colour <= 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)
    return values


def taps(x, size, mode, normalized, linear, offset=0):
    """A list of (index, weight) along one axis, before the address mode acts on the index."""
    if normalized:
        x = {WRAP: x % 1, MIRROR: x % 2}.get(mode, x) * size
    x = np.clip(x, -1e6, 1e6) + offset
    if not linear:
        return [(np.floor(x).astype(int), 1)]
    fixed_point = np.floor((x - 0.5) * 256 + 0.5) / 256
    i = np.floor(fixed_point).astype(int)
    return [(i, 1 - (fixed_point - i)), (i + 1, fixed_point - i)]


def resolve(i, size, mode):
    if mode == WRAP:
        return i % size
    if mode == MIRROR:
        return np.where(i // size % 2 == 0, i % size, size - 1 - i % size)
    return np.clip(i, 0, size - 1)


def footprint(texels, sampling, coordinates, layer=0, offsets=(0, 0, 0)):
    """(values, weight) for each texel that a fetch reads. The first axis changes slowest."""
    values = values_of(texels, sampling)
    sizes = texels.shape[2::-1]
    modes = [m if sampling.normalized or m == BORDER else CLAMP for m in sampling.modes]
    axes = [
        taps(x, size, mode, sampling.normalized, sampling.linear, offset)
        for x, size, mode, offset in zip(coordinates, sizes, modes, offsets, strict=False)
    ]
    for corner in itertools.product(*axes):
        index, weight, outside = [0, 0, np.minimum(layer, sizes[2] - 1)], 1.0, False
        for axis, (i, share) in enumerate(corner):
            index[axis], weight = resolve(i, sizes[axis], modes[axis]), weight * share
            outside = outside | (modes[axis] == BORDER) & ((i < 0) | (i >= sizes[axis]))
        border = sampling.border[: texels.shape[3]]
        yield np.where(outside[:, None], border, values[tuple(index[::-1])]), weight


def fetch(*arguments):
    return sum(values * np.reshape(weight, (-1, 1)) for values, weight in footprint(*arguments))


def project(x, y, z):
    """The guide's table "Cubemap Fetch": the face, and the coordinates on it from 0 to 1."""
    along_x = (abs(x) > abs(y)) & (abs(x) > abs(z))
    along_y = (abs(y) > abs(x)) & (abs(y) > abs(z))
    rows = [along_x & (x >= 0), along_x, along_y & (y >= 0), along_y, z >= 0, z < 0]
    m = np.select(rows, [x, -x, y, -y, z, -z])
    s = np.select(rows, [-z, z, x, x, x, -x])
    t = np.select(rows, [-y, -y, z, -z, -y, -y])
    return np.select(rows, range(6)), (s / m + 1) / 2, (t / m + 1) / 2


def direction(face, u, v):
    """The inverse of project(), also for places beyond the face."""
    s, t, m = 2 * u - 1, 2 * v - 1, np.ones_like(u)
    x = np.choose(face, [m, -m, s, s, s, -s])
    return x, np.choose(face, [-t, -t, m, -m, -t, -t]), np.choose(face, [-s, s, t, -t, m, -m])


def fetch_seamlessly(texels, face, u, v):
    """A texel beyond the face is the one in its direction, or at a corner the others' mean."""
    size = texels.shape[1]
    values, weights, corners = [], [], []
    for (i, a), (j, b) in itertools.product(*(taps(x, size, CLAMP, True, True) for x in (u, v))):
        other, s, t = project(*direction(face, (i + 0.5) / size, (j + 0.5) / size))
        column, row = (np.clip(x * size, 0, size - 1).astype(int) for x in (s, t))
        values.append(texels[other, row, column].astype(np.float64))
        weights.append((a * b)[:, None])
        corners.append(((i % size != i) & (j % size != j))[:, None])
    mean = np.where(corners, 0, values).sum(axis=0) / 3
    return (np.where(corners, mean, values) * weights).sum(axis=0)


def blend_levels(fetched, sampling, level):
    """`fetched` holds each level's results."""
    level = np.clip(level + sampling.bias, sampling.lowest, sampling.highest)
    level = np.clip(level, 0, len(fetched) - 1)
    threads = np.arange(len(level))
    fetched = np.array(fetched)
    if not sampling.blend:
        return fetched[np.floor(level + 0.5).astype(int), threads]
    finer, coarser = (fetched[f(level).astype(int), threads] for f in (np.floor, np.ceil))
    return finer + (coarser - finer) * (level % 1)[:, None]
