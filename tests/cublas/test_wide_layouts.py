"""Every routine with leading dimensions, increments and strides whose offsets overflow 32 bits."""

import ctypes
from ctypes import c_size_t

import inside
import numpy as np
import pytest
from cublas import factorizations, level1, level2, level3, lt  # noqa: F401 (they fill BUILDERS)
from cublas import library as lib
from cublas.cases import BUILDERS, Array, Case

PR_SET_THP_DISABLE = 41


def sparse_memory(blas, dtype, count):
    """Managed memory is not charged to the card, and only touched pages take the host's."""
    size, runtime = count * np.dtype(dtype).itemsize, blas.runtime
    pointer = blas.create(runtime.cudaMallocManaged, runtime.cudaFree, c_size_t(size), 1)
    return pointer, np.frombuffer((ctypes.c_char * size).from_address(pointer.value), dtype)


class SpreadArray(Array):
    """On the device, the columns or elements of `memory` lie far apart."""

    def spread(self, step):
        item, offset = np.divmod(np.arange(len(self.memory)), self.stride)
        line, within = np.divmod(offset, abs(self.step))
        self.stride = (int(line.max()) + 1) * step
        self.far_places = item * self.stride + line * step + within
        self.step = type(self.step)(step if self.step > 0 else -step)

    def upload(self, blas):
        if self.pointer is not None:
            return
        self.pointer, self.device = sparse_memory(blas, self.dtype, int(self.far_places[-1]) + 1)
        self.device[self.far_places] = self.memory
        self.argument = self.pointer
        if self.case.listed:
            offsets = np.arange(self.case.count) * self.stride * self.memory.itemsize
            self.argument = blas.upload(self.pointer.value + offsets)

    def current(self, blas):
        assert blas.runtime.cudaDeviceSynchronize() == 0
        return self.device[self.far_places]


class WideCase(Case):
    def __init__(self, blas, rng, name, size, step):
        self.far_step = step
        super().__init__(blas, rng, name, size=size)

    def spread(self, array):
        if array.step != 0:
            array.__class__ = SpreadArray
            array.spread(self.far_step)
        return array

    def vector(self, *arguments, **options):
        return self.spread(super().vector(*arguments, **options))

    def _whole(self, array, rows, columns):
        return self.spread(super()._whole(array, rows, columns))


def check_every_routine(folder):
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
    blas, rng = lib.Blas(folder, 13), np.random.default_rng(5)
    blas.cleanup.pop_all()
    for name in BUILDERS:
        # 16 rows fill a vector of AVX-512, whose offsets reach 15 leading dimensions.
        largest = (1 << 32) + 1 if name.endswith("_64") else (1 << 31) - 1
        for size, step in ((17, 144_000_000), (2, largest)):
            with blas.cleanup:
                case = WideCase(blas, rng, name, size, step)
                assert case.run() == lib.SUCCESS, (name, step)
                case.check()


def test_every_routine_matches_numpy(run, build_dir):
    run(*inside.command(check_every_routine, build_dir / "lib"))


@pytest.mark.parametrize("blas", [13], indirect=True)
@pytest.mark.parametrize("ld", [144_000_000, (1 << 32) + 1])
def test_lt_matmul_matches_numpy(blas, rng, ld):
    matmul = lt.Matmul(blas, rng, sizes=(17, 3, 2), by_rows=True)
    views = {}
    for name in "abcd":
        m = getattr(matmul, name)
        lines = m.rows if m.by_rows else m.columns
        matmul.pointers[name], memory = sparse_memory(blas, lib.F32, lines * ld)
        matmul.set_layout(name, lt.Layout.LEAD, ctypes.c_int64(ld))
        steps = (4 * ld, 4) if m.by_rows else (4, 4 * ld)
        views[name] = np.lib.stride_tricks.as_strided(memory, (m.rows, m.columns), steps)
        views[name][...] = m.view(m.memory)[0]
    assert matmul.run() == blas.runtime.cudaDeviceSynchronize() == lib.SUCCESS
    expected = matmul.a.values @ matmul.b.values + 2 * matmul.c.values
    np.testing.assert_allclose(views["d"], expected[0], atol=1e-5)
