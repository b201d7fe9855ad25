"""gemv, dot, and the transfers of vectors and matrices."""

from ctypes import c_int, c_int64

import numpy as np
import pytest
from cublas import library as lib
from cublas.library import SUCCESS, Matrices, address_of, widened

each_width = pytest.mark.parametrize(("width", "integer"), [("", c_int), ("_64", c_int64)])


class Vector:
    """As in BLAS, a negative increment starts from the far end."""

    def __init__(self, blas, rng, dtype, length):
        self.step = int(rng.choice([1, 1, 2, 3, -1, -2]))
        self.memory = lib.random_values(rng, max(length, 1) * abs(self.step), dtype)
        self.places = (np.arange(length) * abs(self.step))[:: np.sign(self.step)]
        self.values = widened(self.memory[self.places])
        self.pointer = blas.upload(self.memory)


def tolerance(dtype):
    return {lib.F16: 1e-2, lib.BF16: 5e-2, lib.F64: 1e-12, lib.C64: 1e-12}.get(dtype, 1e-4)


@each_width
@pytest.mark.parametrize("letter", "SDCZ")
def test_gemv_matches_numpy(blas, rng, letter, width, integer):
    dtype = lib.LETTERS[letter]
    for _ in range(20):
        rows, columns, _ = lib.random_sizes(rng)
        a = Matrices(blas, rng, dtype, (rows, columns), int(rng.integers(3)))
        x, y = Vector(blas, rng, dtype, columns), Vector(blas, rng, dtype, rows)
        alpha, beta = lib.random_scale(rng, dtype), lib.random_scale(rng, dtype)
        status = blas.call(
            f"{letter}gemv_v2{width}",
            *(a.operation, integer(a.rows), integer(a.columns), address_of(alpha)),
            *(a.pointer, integer(a.lead), x.pointer, integer(x.step), address_of(beta)),
            *(y.pointer, integer(y.step)),
        )
        assert status == SUCCESS
        expected = widened(y.memory)
        if columns:  # BLAS returns at once if A is empty.
            expected[y.places] = alpha * (a.values[0] @ x.values) + beta * y.values
        found = blas.download(y.pointer, y.memory)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance(dtype))


@each_width
@pytest.mark.parametrize("on_device", [False, True])
def test_dot_matches_numpy(blas, rng, on_device, width, integer):
    typed = ["Sdot", "Ddot", "Cdotu", "Cdotc", "Zdotu", "Zdotc"]
    forms = [(f"{name}_v2", lib.LETTERS[name[0]]) for name in typed]
    types = [*lib.LETTERS.values(), lib.BF16]
    forms += [(name, dtype) for name in ("DotEx", "DotcEx") for dtype in types]
    assert blas.call("SetPointerMode_v2", int(on_device)) == SUCCESS
    for name, dtype in forms:
        for length in lib.random_sizes(rng):
            x, y = (Vector(blas, rng, dtype, length) for _ in range(2))
            result = np.full(1, 77, dtype)
            pointer = blas.upload(result) if on_device else address_of(result)
            code = [lib.TYPE_CODES[dtype]] if "Ex" in name else []
            execution = [0] if dtype in (lib.F16, lib.BF16) else code
            status = blas.call(
                name + width,
                *(integer(length), x.pointer, *code, integer(x.step)),
                *(y.pointer, *code, integer(y.step), pointer, *code, *execution),
            )
            assert status == SUCCESS
            found = blas.download(pointer, result) if on_device else result
            expected = (np.vdot if "otc" in name else np.dot)(x.values, y.values)
            assert abs(widened(found)[0] - expected) <= tolerance(dtype), name


@each_width
@pytest.mark.parametrize("mode", ["", "Async"])
def test_transfers_honour_increments_and_leading_dimensions(blas, mode, width, integer):
    def transfer(name, sizes, source, source_step, target, target_step):
        function = getattr(blas.cublas, f"cublas{name}{mode}{width}")
        steps = integer(source_step), integer(target_step)
        stream = [None] if mode else []
        assert function(*map(integer, sizes), source, steps[0], target, steps[1], *stream) == 0
        assert blas.runtime.cudaDeviceSynchronize() == 0

    host = np.arange(1, 25, dtype=np.int16)
    for kind, sizes, rows in (("Vector", (4, 2), 1), ("Matrix", (2, 4, 2), 2)):
        device, back, expected = blas.upload(host * 0), host * 0, host * 0
        transfer(f"Set{kind}", sizes, address_of(host), 6, device, 3)
        expected[:12].reshape(4, 3)[:, :rows] = host.reshape(4, 6)[:, :rows]
        np.testing.assert_array_equal(blas.download(device, host), expected)
        transfer(f"Get{kind}", sizes, device, 3, address_of(back), 6)
        np.testing.assert_array_equal(back, np.where(np.arange(24) % 6 < rows, host, 0))


def test_bad_transfers_are_refused(blas):
    host = np.arange(8, dtype=np.int32)
    device = blas.upload(host * 0)
    set_vector = blas.cublas.cublasSetVector
    assert set_vector(4, 4, address_of(host), 0, device, 1) == lib.INVALID_VALUE
    assert set_vector(4, 0, address_of(host), 1, device, 1) == lib.INVALID_VALUE
    assert set_vector(8, 4, address_of(host), 1, device, 1 << 20) == lib.MAPPING_ERROR
    assert not blas.download(device, host).any()
