"""On random kernels, compiled code gives the interpreter's bits and the interpreter's faults.

SOFTWARP_TEST_SEEDS=FIRST:END chooses other seeds, as `make suite S=fuzz` does.
"""

import os
import random
from ctypes import c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from engine.generator.body import FLOATS
from engine.generator.kernel import Kernel
from engine.generator.memory import FAR_BYTES, SOURCE_BYTES
from instructions.conftest import JIT_LEVELS
from instructions.harness.driver import CudaError

SEEDS = range(*map(int, os.environ.get("SOFTWARP_TEST_SEEDS", "0:60").split(":")))

pytestmark = [
    pytest.mark.timeout(120, method="thread"),
    pytest.mark.skipif(not JIT_LEVELS, reason="the compiler needs AVX2"),
]


def mixed_bytes(rng, size):
    """Runs of random bits, small numbers, ordinary floats and awkward ones."""
    count = size // 8
    kinds = [
        rng.integers(2**64, size=count, dtype=np.uint64),
        rng.integers(-40, 40, 2 * count, np.int32),
        rng.normal(0, 10, 2 * count).astype(np.float32),
        rng.choice(np.array(FLOATS, np.float32), 2 * count),
        rng.choice(np.array(FLOATS), count),
    ]
    choice = rng.integers(len(kinds), size=count)
    return np.choose(choice, [kind.view(np.uint64) for kind in kinds]).view(np.uint8)


def launch(gpu, kernel, seed, launches):
    """The error's code, or the bytes that the launches leave. Each has its own parameters and its
    own size of shared memory."""
    rng, parameter_rng = np.random.default_rng(seed), random.Random(seed)
    source, data = mixed_bytes(rng, SOURCE_BYTES), mixed_bytes(rng, kernel.data_bytes)
    for zeros in kernel.zeroed:
        data[zeros] = 0
    results = [data.copy() for _ in range(launches)]
    with gpu.driver.context():
        module = gpu.load(kernel.text)
        far = gpu.driver.allocate(FAR_BYTES).value
        for start, half in zip(
            (0, FAR_BYTES - SOURCE_BYTES // 2), source.reshape(2, -1), strict=True
        ):
            host = c_void_p(half.ctypes.data)
            gpu.driver.call("cuMemcpyHtoD_v2", c_uint64(far + start), host, c_size_t(half.nbytes))
        for number, data in enumerate(results):
            arguments = [source, data, np.uint64(far), np.uint32(0), np.uint32(rng.integers(100))]
            arguments += [parameter.argument(parameter_rng) for parameter in kernel.parameters]
            shared = kernel.dynamic_bytes + 16 * (launches - 1 - number)
            try:
                gpu.driver.launch(module, "random", arguments, kernel.grid, kernel.block, shared)
            except CudaError as error:
                return error.code
    return b"".join(data.tobytes() for data in results)


def describe_difference(expected, got):
    if not isinstance(expected, bytes) or not isinstance(got, bytes):
        names = ["success" if isinstance(end, bytes) else f"error {end}" for end in (got, expected)]
        return ", not ".join(names)
    expected, got = np.frombuffer(expected, np.uint32), np.frombuffer(got, np.uint32)
    wrong = np.flatnonzero(expected != got)
    shown = [f"data+{4 * i} is {got[i]:#x}, not {expected[i]:#x}" for i in wrong[:4]]
    return f"{len(wrong)} of {len(got)} words differ: {'; '.join(shown)}"


@pytest.fixture
def compare_tiers(any_gpu, use_tier, capfd, tmp_path):
    """Returns the outcome and the messages on which all tiers and levels agree."""

    def compare(seed, launches=1, levels=JIT_LEVELS, **options):
        def run(tier):
            use_tier(tier)
            return launch(any_gpu, kernel, seed, launches), capfd.readouterr().err

        kernel = Kernel(seed, **options)
        path = tmp_path / "kernel.ptx"
        path.write_text(any_gpu.preamble + kernel.text)
        expected, messages = run(f"interpreter-{JIT_LEVELS[-1]}")
        for level in levels:
            got, said = run(f"jit-{level}")
            where = f"{path}, grid {kernel.grid}, block {kernel.block}, {level}"
            if got != expected:
                pytest.fail(f"{where}: {describe_difference(expected, got)}\n{said}", pytrace=False)
            assert said == messages, where
        return expected, messages

    return compare


@pytest.mark.parametrize("seed", SEEDS)
def test_the_tiers_give_the_same_bits(compare_tiers, seed):
    outcome, messages = compare_tiers(seed)
    assert messages == ""
    assert isinstance(outcome, bytes)


@pytest.mark.parametrize("seed", SEEDS[::10])
def test_the_general_variant_gives_the_same_bits(compare_tiers, seed):
    # The first four launches get specialised variants.
    level = JIT_LEVELS[seed // 10 % len(JIT_LEVELS)]
    outcome, messages = compare_tiers(-seed % 2**32, launches=6, levels=[level], budgets=[6])
    assert messages == ""
    assert isinstance(outcome, bytes)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_the_tiers_give_the_same_fault(compare_tiers, seed):
    # The faulting statement may be one that its thread never reaches.
    for attempt in range(20):
        outcome, messages = compare_tiers(seed + (attempt + 1 << 32), faulty=True)
        if not isinstance(outcome, bytes):
            break
    assert outcome in (700, 714, 716, 719)
    assert messages.startswith("softwarp: kernel 'random', block")
