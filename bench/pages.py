"""Compare the kinds of host page that could back device memory."""

import mmap
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

SIZE = 512 << 20
ROUNDS = 10
HUGE_PAGE_SETTINGS = Path("/sys/kernel/mm/transparent_hugepage")


def anonymous(advice: int) -> mmap.mmap:
    pages = mmap.mmap(-1, SIZE, flags=mmap.MAP_PRIVATE)
    pages.madvise(advice)
    return pages


def memfd() -> mmap.mmap:
    descriptor = os.memfd_create("pages")
    os.ftruncate(descriptor, SIZE)
    pages = mmap.mmap(descriptor, SIZE)
    os.close(descriptor)
    pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


KINDS: dict[str, Callable[[], mmap.mmap]] = {
    "anonymous, huge pages": partial(anonymous, mmap.MADV_HUGEPAGE),
    "anonymous, small pages": partial(anonymous, mmap.MADV_NOHUGEPAGE),
    "memfd, huge pages requested": memfd,
}


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return time.thread_time() - start


def measure(pages: mmap.mmap) -> list[float]:
    """The times of the first write, a second write, scattered reads, and the release."""
    words = np.frombuffer(pages, np.uint32)
    indices = np.random.default_rng(1).integers(words.size, size=1 << 22)
    times = [cpu_seconds(partial(words.fill, value)) for value in (1, 2)]
    times.append(cpu_seconds(partial(words.take, indices)))
    del words
    return [*times, cpu_seconds(pages.close)]


def main() -> None:
    for setting in ("enabled", "shmem_enabled"):
        print(f"{setting}: {(HUGE_PAGE_SETTINGS / setting).read_text().strip()}")
    # The rounds of one kind run back to back, because a hypervisor reclaims pages that stay free,
    # and faulting them in again would dominate the time of the first write.
    best = np.min([[measure(make()) for _ in range(ROUNDS)] for make in KINDS.values()], axis=1)
    headings = ("first write", "second write", "random reads", "release")
    print(f"{'CPU time, as a ratio':<28}", *(f"{heading:>12}" for heading in headings))
    for name, ratios in zip(KINDS, best / best[0], strict=True):
        print(f"{name:<28}", *(f"{ratio:12.1f}" for ratio in ratios))


if __name__ == "__main__":
    main()
