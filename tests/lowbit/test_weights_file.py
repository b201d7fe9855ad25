"""Stored weights, against the format in docs/reference/lowbit.md, and the checks of weights."""

import os
import struct
import zlib
from dataclasses import astuple, replace

import numpy as np
import pytest
from lowbit.harness.library import FILE_ERROR, refused
from lowbit.harness.reference import Weights, random_weights
from numpy.testing import assert_equal

SMALL = Weights(
    np.int8([[1, -2, 3], [-8, 7, 0]]),
    np.float32([2, 0.5]),
    np.int32([0, 0, 2]),
    np.int32([2, 0]),
    np.float32([0.25, -1]),
    0.125,
)


def version_1(weights, version=1):
    header = struct.pack(
        "<8sIfqqq",
        b"LBORTHO\n",
        version,
        weights.input_scale,
        *weights.q.shape,
        len(weights.values),
    )
    arrays = weights.scales, weights.offsets, weights.columns, weights.values, weights.packed()
    body = header + b"".join(array.tobytes() for array in arrays)
    return body + struct.pack("<I", zlib.crc32(body))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "layer %s 'é'.ortho"


@pytest.mark.parametrize("seed", range(6))
def test_files_are_written_and_read_as_specified(library, path, seed):
    rng = np.random.default_rng(seed)
    weights = random_weights(rng, *rng.integers(1, 50, 2), per_row=seed)
    weights.input_scale = seed / 4
    library.save(weights, path)
    assert path.read_bytes() == version_1(weights)
    assert_equal(astuple(library.load(path)), astuple(weights))
    assert os.listdir(path.parent) == [path.name]


def test_weights_with_no_residual_are_stored_with_empty_rows(library, path):
    library.save(Weights(SMALL.q, SMALL.scales), path)
    assert library.load(path).offsets.tolist() == [0, 0, 0]


def test_every_cut_and_every_changed_byte_is_noticed(library, path):
    whole = version_1(SMALL)
    for at in range(len(whole)):
        path.write_bytes(whole[:at])
        with refused("cut short", FILE_ERROR):
            library.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        with refused("cannot load '.*layer %s 'é'.ortho': ", FILE_ERROR):
            library.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (version_1(SMALL, version=2), "format version 2, and this lowbit reads only version 1"),
        (version_1(SMALL) + b"abc", "3 bytes too many"),
        (b"\x93NUMPY" + bytes(100), "not a file of ortho weights"),
        (version_1(replace(SMALL, columns=np.int32([2, 3]))), "has column 3, outside 0 to 2"),
    ],
    ids=["newer", "longer", "foreign", "invalid"],
)
def test_other_files_are_refused_with_the_cause(library, path, content, message):
    path.write_bytes(content)
    with refused(message, FILE_ERROR):
        library.load(path)


def test_paths_that_cannot_be_used_are_named(library, path):
    os.mkfifo(path)
    for bad, message in [(path, "not a regular file"), (path.parent / "no/such", "No such file")]:
        with refused(f"cannot load .*{message}", FILE_ERROR):
            library.load(bad)
        with refused(f"cannot save .*{message}", FILE_ERROR):
            library.save(SMALL, bad)


@pytest.mark.parametrize(
    ("changes", "fields", "message"),
    [
        ({"columns": np.int32([2, 3])}, {}, "entry 1 in row 1 has column 3, outside 0 to 2"),
        ({"columns": np.int32([-1, 0])}, {}, "entry 0 in row 1 has column -1"),
        ({"offsets": np.int32([1, 1, 2])}, {}, "first row offset is 1, not 0"),
        ({"offsets": np.int32([0, 9, 2])}, {}, "row offsets fall from 9 to 2 at row 1"),
        ({"offsets": np.int32([0, 0, 3])}, {}, "last row offset is 3, but it has 2 entries"),
        ({"offsets": None}, {}, "row_offsets is null"),
        ({"values": np.float32([1, np.inf])}, {}, "entry 1 in row 1 is not finite: inf"),
        ({"scales": np.float32([1, np.nan])}, {}, "scale of row 1 is not finite: nan"),
        ({"input_scale": np.inf}, {}, "input scale is inf"),
        ({}, {"base_bytes": 3}, "base has 3 bytes, but 2 x 3 weights take 4"),
        ({}, {"entries": -1}, "number of residual entries is -1"),
        ({}, {"in_features": 0}, "in_features is 0"),
    ],
)
def test_bad_weights_are_named_and_leave_the_old_file(library, path, changes, fields, message):
    path.write_bytes(b"old")
    with refused(message):
        library.save(replace(SMALL, **changes), path, **fields)
    assert path.read_bytes() == b"old"
