"""What would hang or corrupt on a card."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from ctypes import byref

import numpy as np
from nccl.scenarios.library import (
    F32,
    I32,
    INVALID_USAGE,
    LAUNCH_FAILURE,
    MAX,
    REMOTE_ERROR,
    SUM,
    TIMEOUT,
    Failure,
    Rank,
    UniqueId,
    clique,
    fails,
    group,
    last_error,
    nccl,
    new_id,
    total,
)
from nccl.scenarios.lifetimes import assert_nothing_is_left

LARGE = 16 << 20


def disagreements():
    usual = ("AllReduce", 8, F32, SUM), "ncclAllReduce of 8 float32 (sum)"
    send = ("Send", 8, F32, 1), "ncclSend of 8 float32 to rank 1"
    for (ours, our_words), (theirs, their_words) in [
        (usual, (("AllReduce", 9, F32, SUM), "ncclAllReduce of 9 float32 (sum)")),
        (usual, (("AllReduce", 0, F32, SUM), "ncclAllReduce of 0 float32 (sum)")),
        (usual, (("AllReduce", 8, I32, SUM), "ncclAllReduce of 8 int32 (sum)")),
        (usual, (("AllReduce", 8, F32, MAX), "ncclAllReduce of 8 float32 (max)")),
        (usual, (("AllGather", 8, F32), "ncclAllGather of 8 float32")),
        (usual, (("Recv", 8, F32, 0), "ncclRecv of 8 float32 from rank 0")),
        (send, (("Recv", 4, F32, 0), "ncclRecv of 4 float32 from rank 0")),
        (send, (("Send", 8, F32, 0), "ncclSend of 8 float32 to rank 0")),
        (
            (("Bcast", 8, F32, 0), "ncclBroadcast of 8 float32 (root 0)"),
            (("Bcast", 8, F32, 1), "ncclBroadcast of 8 float32 (root 1)"),
        ),
    ]:
        ranks = clique(3)
        for rank, (name, *arguments) in zip(ranks, [ours, theirs], strict=False):
            buffers = [rank.allocate(256) for _ in range(2 if name.startswith("All") else 1)]
            getattr(rank, name)(*buffers, *arguments)
        for rank in ranks:  # The third has done nothing, and is told too.
            with fails(INVALID_USAGE, f"rank 0 is in {our_words}", f"rank 1 is in {their_words}"):
                rank.outcome()
        for rank in ranks:
            rank.abort()
    assert total(clique(3)) == [3] * 3


def an_ignored_failure():
    ranks = clique(2)
    for rank in ranks:
        rank.Bcast(rank.allocate(64), 4 + rank.card, F32, 0)
    for rank in ranks:
        with fails(LAUNCH_FAILURE):
            rank.wait()


def missing_ranks():
    def join(*members):
        unique_id = new_id()
        with group():
            for card, (rank, size) in enumerate(members):
                Rank(card).join(unique_id, rank, size)

    with fails(INVALID_USAGE, "of 2 ranks", "of 3"):
        join((0, 2), (1, 3))
    with fails(INVALID_USAGE, "are rank 1"):
        join((1, 2), (1, 2))
    os.environ["SOFTWARP_NCCL_TIMEOUT"] = "2"
    with fails(TIMEOUT, "for ranks 1, 3 to join"):
        join((0, 4), (2, 4))
    ranks = clique(3)
    for rank in ranks[:2]:
        rank.Bcast(rank.allocate(64), 4, F32, 0)
    with fails(TIMEOUT, "for rank 2 in ncclBroadcast of 4 float32"):
        ranks[0].outcome()
    for rank in ranks:
        rank.abort()
    assert_nothing_is_left()


def victim(unique_id, fate):
    rank = Rank(2).join(UniqueId.from_buffer_copy(bytes.fromhex(unique_id)), 2, 3)
    buffer = rank.allocate(4 * LARGE)
    if fate == "exits":
        rank.Send(rank.write(buffer, np.full(LARGE, 7, "i4")), LARGE, I32, 0)
        rank.wait()
        return
    if os.fork() == 0:  # As a data loader's worker, it outlives its parent with all its files.
        sys.stdin.read()
        os._exit(0)
    for _ in range(200 if fate == "killed at work" else 0):
        rank.AllReduce(buffer, buffer, LARGE, I32, SUM)
    time.sleep(0.3)
    os.kill(os.getpid(), signal.SIGKILL)


def a_rank_exits_or_dies(fate):
    unique_id, ranks = new_id(), [Rank(0), Rank(1)]
    code = "import sys, nccl.scenarios.faults as m; m.victim(*sys.argv[1:])"
    command = [sys.executable, "-c", code, bytes(unique_id).hex(), fate]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as third:
        with group():
            for rank in ranks:
                rank.join(unique_id, rank.card, 3)
        buffers = [rank.allocate(4 * LARGE) for rank in ranks]
        if fate == "exits":
            ranks[0].Recv(buffers[0], LARGE, I32, 2)
            assert (ranks[0].get(buffers[0], LARGE) == 7).all() and third.wait() == 0
            assert ranks[0].ask("CommGetAsyncError") == 0
        for _ in range(0 if fate == "killed at rest" else 200):
            for rank, buffer in zip(ranks, buffers, strict=True):
                with contextlib.suppress(Failure):
                    rank.AllReduce(buffer, buffer, LARGE, I32, SUM)
        third.wait()
        died = time.monotonic()
        for rank in ranks:
            with fails(REMOTE_ERROR, "rank 2 has exited" if fate == "exits" else "rank 2 has died"):
                rank.outcome()
        assert time.monotonic() - died < 10

    survivors = [Rank(0), Rank(1)]
    with group():
        for old, new in zip(ranks, survivors, strict=True):
            nccl.CommShrink(old.comm, np.int32([2]), 1, byref(new.comm), None, 1)
    assert total(survivors) == [1, 1]
    for rank in ranks + survivors:
        rank.abort()
    assert_nothing_is_left()


def sum_until_it_fails(index):
    """Rank 0 prints the id, and rank 1 reads it."""
    if index == "0":
        print(bytes(unique_id := new_id()).hex())
    else:
        unique_id = UniqueId.from_buffer_copy(bytes.fromhex(input()))
    rank = Rank(0).join(unique_id, int(index), 2)
    buffer = rank.allocate(4 * LARGE)
    for _ in range(2000):
        rank.AllReduce(buffer, buffer, LARGE, I32, SUM)
    print("joined")
    with fails(REMOTE_ERROR):
        rank.outcome()
    print(last_error())
    rank.abort()
