"""Check several implementations of one computation against a baseline, and time them in turns."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROUNDS = 3
RUNS_PER_ROUND = 3
SECONDS_PER_ROUND = 0.1
# Idle threads spin before they sleep, which would slow down the next implementation.
PAUSE = 0.015


@dataclass(frozen=True)
class Implementation:
    """`run` returns when the work has ended. `read` gives the outputs as flat arrays."""

    run: Callable[[], object]
    read: Callable[[], list[Array]]


def compare(
    what: str, actual: Array, expected: Array, tolerance: float, outliers: float = 0
) -> None:
    """`tolerance` is relative to the largest result. The fraction `outliers` may exceed it."""
    if not expected.any():
        sys.exit(f"bench: {what}: the baseline's result is all zeros")
    if np.array_equal(actual, expected):
        return
    close = np.abs(actual - expected) <= tolerance * max(expected.max(), -expected.min())
    if (wrong := close.size - np.count_nonzero(close)) > outliers * close.size:
        first = np.argmin(close)
        sys.exit(
            f"bench: {what}: {wrong} of {close.size} results differ from the baseline's; "
            f"number {first} is {actual[first]}, not {expected[first]}"
        )


def verify(
    name: str,
    implementations: dict[str, Implementation],
    baseline: str,
    tolerance: float,
    outliers: float = 0,
) -> None:
    """Runs each once, which also warms it up, and compares its results with the baseline's."""
    for implementation in implementations.values():
        implementation.run()
    wanted = implementations[baseline].read()
    for label in implementations.keys() - {baseline}:
        for actual, expected in zip(implementations[label].read(), wanted, strict=True):
            compare(f"{name} on {label}", actual, expected, tolerance, outliers)


def best_times(
    implementations: dict[str, Implementation], rounds: int = ROUNDS, pause: float = PAUSE
) -> dict[str, float]:
    """The seconds of each one's fastest run. They take turns, so all meet the same host load."""
    best = dict.fromkeys(implementations, float("inf"))
    for _ in range(rounds):
        for label, implementation in implementations.items():
            time.sleep(pause)
            times: list[float] = []
            while len(times) < RUNS_PER_ROUND and sum(times) < SECONDS_PER_ROUND:
                start = time.perf_counter()
                implementation.run()
                times.append(time.perf_counter() - start)
            best[label] = min(best[label], *times)
    return best
