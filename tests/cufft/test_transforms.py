"""cuFFT against NumPy's transforms in double."""

import contextlib
import ctypes
from ctypes import byref, c_int, c_longlong, c_size_t, c_void_p

import ml_dtypes
import numpy as np
import pytest
from inside import command
from numpy.lib.stride_tricks import as_strided

# From cufft.h and library_types.h.
INVALID_PLAN, INVALID_TYPE, INVALID_VALUE, INVALID_SIZE, NOT_SUPPORTED = 1, 3, 4, 8, 16
FORWARD, INVERSE = -1, 1
TYPES = {"R2C": 0x2A, "C2R": 0x2C, "C2C": 0x29, "D2Z": 0x6A, "Z2D": 0x6C, "Z2Z": 0x69}
REAL_AND_COMPLEX = {
    np.float16: (2, 6),
    ml_dtypes.bfloat16: (14, 15),
    np.float32: (0, 4),
    np.float64: (1, 5),
}
LENGTHS = [1, 2, 3, 7, 16, 30, 101]


class Cufft:
    def __init__(self, folder):
        self.runtime = ctypes.CDLL(f"{folder}/libcudart.so.13")
        self.library = ctypes.CDLL(f"{folder}/libcufft.so.12")
        self.cleanup = contextlib.ExitStack()

    def __getattr__(self, name):
        return self.library[f"cufft{name}"]

    def managed(self, values):
        pointer = c_void_p()
        assert self.runtime.cudaMallocManaged(byref(pointer), c_size_t(values.nbytes), 1) == 0
        self.cleanup.callback(self.runtime.cudaFree, pointer)
        memory = (ctypes.c_char * values.nbytes).from_address(pointer.value)
        array = np.frombuffer(memory, values.dtype).reshape(values.shape)
        array[...] = values
        return array

    def plan(self, maker, *arguments):
        plan = c_int()
        assert self.library[f"cufft{maker}"](byref(plan), *arguments) == 0
        self.cleanup.callback(self.Destroy, plan)
        return plan

    def execute(self, function, plan, source, target, direction=FORWARD):
        pointers = (c_void_p(each.ctypes.data) for each in (source, target))
        status = self.library[f"cufft{function}"](plan, *pointers, direction)
        assert self.runtime.cudaDeviceSynchronize() == 0
        return status


@pytest.fixture
def fft(libraries_here):
    library = Cufft(libraries_here)
    with library.cleanup:
        yield library


def example(rng, kind, shape, direction=FORWARD):
    """An input and its transform, each with a last axis for the parts of an element."""
    axes = tuple(range(1, len(shape)))
    x = rng.normal(size=shape)
    if kind[0] == kind[2]:
        x = x + 1j * rng.normal(size=shape)
        inverse = direction == INVERSE
        pair = (
            x,
            np.fft.ifftn(x, axes=axes, norm="forward") if inverse else np.fft.fftn(x, axes=axes),
        )
    elif kind[0] in "RD":
        pair = x, np.fft.rfftn(x, axes=axes)
    else:
        pair = np.fft.rfftn(x, axes=axes, norm="forward"), x
    return [np.stack([a.real, a.imag], -1) if np.iscomplexobj(a) else a[..., None] for a in pair]


def precision(kind):
    return np.float64 if "Z" in kind else np.float32


def assert_close(found, expected):
    bound = 20 * float(ml_dtypes.finfo(found.dtype).eps) * np.abs(expected).max()
    if found.itemsize == 2:
        bound /= 8
    np.testing.assert_allclose(found.astype(float), expected, rtol=0, atol=bound)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("kind", TYPES)
def test_the_basic_layout_agrees_with_numpy(fft, rng, kind, in_place):
    for rank in (1, 2, 3) * 5:
        lengths = [int(n) for n in rng.choice(LENGTHS, rank)]
        batch = 3 if rank == 1 else 1
        direction = int(rng.choice([FORWARD, INVERSE]))
        x, y = example(rng, kind, (batch, *lengths), direction)
        plan = fft.plan(f"Plan{rank}d", *lengths, TYPES[kind], batch)
        if in_place:  # A row of reals is padded to the length of a complex one.
            row = max(a.shape[-2] * a.shape[-1] for a in (x, y))
            rows = fft.managed(np.zeros((*x.shape[:-2], row), precision(kind)))
            source, target = (rows[..., : a[(0,) * rank].size] for a in (x, y))
            source[...] = x.reshape(source.shape)
        else:
            source, target = (fft.managed(a.astype(precision(kind))) for a in (x, y * np.nan))
        assert fft.execute(f"Exec{kind}", plan, source, target, direction) == 0
        assert_close(target.reshape(y.shape), y)


def embedded(fft, rng, values, dtype):
    """All of a new allocation, a view of it in the shape of `values`, and that view's layout."""
    batch, *lengths, parts = values.shape
    embedding = [n + int(rng.integers(3)) for n in lengths]
    size, gap = int(np.prod(embedding)), int(rng.integers(1, 3))
    stride, distance = (gap, size * gap + 1) if rng.integers(2) else (batch * gap, 1)
    memory = fft.managed(np.full((batch * (size * gap + 1), parts), 7, dtype))
    steps = [distance, *(stride * int(np.prod(embedding[d + 1 :])) for d in range(len(lengths)))]
    strides = [step * memory.strides[0] for step in steps]
    return (
        memory,
        as_strided(memory, values.shape, [*strides, memory.itemsize]),
        (embedding, stride, distance),
    )


@pytest.mark.parametrize("kind", TYPES)
def test_the_advanced_layout_writes_its_elements_and_no_others(fft, rng, kind):
    def ints(values):
        return (c_int * len(values))(*values)

    for rank in (1, 2, 3) * 5:
        lengths, batch = [int(n) for n in rng.choice(LENGTHS[:-1], rank)], int(rng.integers(1, 5))
        x, y = example(rng, kind, (batch, *lengths))
        (_, source, a), (memory, target, b) = (
            embedded(fft, rng, v, precision(kind)) for v in (x, y)
        )
        source[...] = x
        layouts = ints(a[0]), *a[1:], ints(b[0]), *b[1:]
        plan = fft.plan("PlanMany", rank, ints(lengths), *layouts, TYPES[kind], batch)
        assert fft.execute(f"Exec{kind}", plan, source, target) == 0
        assert_close(target, y)
        target[...] = 7
        assert (memory == 7).all()


def make_typed(fft, plan, kind, dtype, lengths, batch):
    source, target = (REAL_AND_COMPLEX[dtype][letter == "C"] for letter in kind[::2])
    n, one = (c_longlong * len(lengths))(*lengths), c_longlong(1)
    sides = None, one, one, source, None, one, one, target
    size, execution = c_size_t(1), REAL_AND_COMPLEX[dtype][1]
    return fft.XtMakePlanMany(
        plan, len(lengths), n, *sides, c_longlong(batch), byref(size), execution
    )


@pytest.mark.parametrize("dtype", REAL_AND_COMPLEX)
@pytest.mark.parametrize("kind", ["C2C", "R2C", "C2R"])
def test_a_plan_may_name_its_data_types(fft, rng, kind, dtype):
    x, y = example(rng, kind, (5, 64, 128))
    plan = fft.plan("Create")
    assert make_typed(fft, plan, kind, dtype, [64, 128], 5) == 0
    source, target = (fft.managed(a.astype(dtype)) for a in (x, y * 0))
    assert fft.execute("XtExec", plan, source, target) == 0
    assert_close(target, y)


def test_bad_plans_get_the_documented_errors(fft, capfd):
    plan = c_int()
    assert fft.Plan1d(byref(plan), 0, TYPES["C2C"], 1) == INVALID_SIZE
    assert fft.Plan1d(byref(plan), 8, TYPES["C2C"], -1) == INVALID_SIZE
    assert fft.Plan3d(byref(plan), *[2**31 - 1] * 3, TYPES["C2C"]) == INVALID_SIZE
    assert fft.Plan1d(byref(plan), 8, 5, 1) == INVALID_TYPE
    assert fft.Plan1d(None, 8, TYPES["C2C"], 1) == INVALID_VALUE
    n, small = (c_int * 4)(4, 4, 4, 4), (c_int * 2)(4, 3)
    assert fft.PlanMany(byref(plan), 4, n, None, 1, 0, None, 1, 0, TYPES["C2C"], 1) == INVALID_SIZE
    assert fft.PlanMany(byref(plan), 2, n, small, 1, 16, n, 1, 16, TYPES["C2C"], 1) == INVALID_SIZE
    assert make_typed(fft, fft.plan("Create"), "C2C", np.float16, [12], 1) == NOT_SUPPORTED
    assert "a length is 12, but in 16 bits must be a power of two" in capfd.readouterr().err


def test_a_bad_call_changes_nothing(fft, capfd):
    plan, gone = (fft.plan("Plan1d", 64, TYPES["C2C"], 1) for _ in range(2))
    assert fft.Destroy(gone) == 0
    data, short = (fft.managed(np.ones(n, np.complex64)) for n in (64, 63))
    assert fft.execute("ExecC2C", gone, data, data) == INVALID_PLAN
    assert fft.execute("ExecC2C", fft.plan("Create"), data, data) == INVALID_PLAN
    assert fft.execute("ExecZ2Z", plan, data, data) == INVALID_TYPE
    assert fft.execute("ExecC2C", plan, data, data, direction=0) == INVALID_VALUE
    assert fft.execute("ExecC2C", plan, np.ones(64, np.complex64), data) == INVALID_VALUE
    assert fft.execute("ExecC2C", plan, data, short) == INVALID_VALUE
    assert (data == 1).all() and (short == 1).all()
    assert "overruns its allocation of 504 bytes" in capfd.readouterr().err


def replay_a_graph(folder):
    fft, stream, graph, executable = Cufft(folder), c_void_p(), c_void_p(), c_void_p()
    cuda, data = fft.runtime, fft.managed(np.arange(8, dtype=np.complex64))
    plan, pointer = fft.plan("Plan1d", 8, TYPES["C2C"], 1), c_void_p(data.ctypes.data)
    assert cuda.cudaStreamCreate(byref(stream)) == fft.SetStream(plan, stream) == 0
    assert (
        cuda.cudaStreamBeginCapture(stream, 0) == fft.ExecC2C(plan, pointer, pointer, FORWARD) == 0
    )
    assert cuda.cudaStreamEndCapture(stream, byref(graph)) == fft.Destroy(plan) == 0
    assert cuda.cudaGraphInstantiate(byref(executable), graph, c_size_t()) == 0
    assert cuda.cudaGraphLaunch(executable, stream) == cuda.cudaGraphLaunch(executable, stream) == 0
    assert cuda.cudaStreamSynchronize(stream) == 0
    print(*np.rint(data.real).astype(int))


def test_a_graph_replays_a_transform_and_a_dry_run_skips_it(run, build_dir):
    program = command(replay_a_graph, build_dir / "lib")
    assert run(*program).stdout == "0 56 48 40 32 24 16 8\n"
    assert run(*program, options=["--dry"]).stdout == "0 1 2 3 4 5 6 7\n"
