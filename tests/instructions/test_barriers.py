"""Block barriers, named and reducing, and mbarrier."""

import numpy as np
import pytest
from instructions.harness.gpu import random_words, words
from numpy.testing import assert_array_equal

# %r10 is the thread's own slot, and %r11 the array's start.
SLOTS = """.shared .u32 slots[1024]; mov.u32 %r11, slots; mad.lo.u32 %r10, thread, 4, %r11;"""


def rotation(block, barrier, setup=""):
    """Five times over, each thread takes the value of the thread 33 places on."""
    return f"""{SLOTS} {setup}
        add.u32 %r1, thread, 33; rem.u32 %r1, %r1, {block}; mad.lo.u32 %r1, %r1, 4, %r11;
        ld.global.u32 %r2, [my_out]; mov.u32 %r3, 0;
      round:
        st.shared.u32 [%r10], %r2; {{ {barrier}; }}
        ld.shared.u32 %r2, [%r1]; {{ {barrier}; }}
        add.u32 %r3, %r3, 1; setp.lt.u32 %p1, %r3, 5; @%p1 bra round;
        st.global.u32 [my_out], %r2;"""


def check_rotation(gpu, block, barrier, setup=""):
    values = random_words(3 * block)
    out = gpu.run(rotation(block, barrier, setup), grid=3, block=block, out=values.copy())
    assert_array_equal(out.reshape(3, block), np.roll(values.reshape(3, block), -5 * 33, axis=1))


@pytest.mark.parametrize(
    ("block", "barrier"),
    [
        (1024, "bar.sync 0"),
        (70, "bar.cta.sync 15"),
        (96, "barrier.sync.aligned 3, 96"),
        (96, "mov.u32 %r20, 7; mov.u32 %r21, 96; barrier.cta.sync %r20, %r21"),
    ],
)
def test_barrier_separates_rounds(gpu, block, barrier):
    check_rotation(gpu, block, barrier)


def test_an_unaligned_barrier_is_met_from_divergent_branches(gpu):
    barrier = """and.b32 %r20, lane, 1; setp.eq.u32 %p2, %r20, 0; @%p2 bra even;
                 barrier.sync 0; bra met; even: barrier.sync 0; met: mov.u32 %r20, 0"""
    check_rotation(gpu, 96, barrier)


def test_exited_threads_are_not_waited_for(gpu):
    body = f"""{SLOTS}
        setp.ge.u32 %p1, thread, 40; @%p1 exit;
        st.shared.u32 [%r10], thread; barrier.sync 0;
        sub.u32 %r1, 39, thread; mad.lo.u32 %r1, %r1, 4, %r11; ld.shared.u32 %r1, [%r1];
        st.global.u32 [my_out], %r1;"""
    assert_array_equal(gpu.run(body, block=128, out=words(40)), np.arange(40)[::-1])


def test_named_barriers_pair_producers_with_consumers(gpu):
    # Warps 0 and 1 consume what warps 2 and 3 produce; each pair has two barriers of its own.
    body = f"""{SLOTS}
        bfe.u32 %r1, thread, 5, 1; add.u32 %r2, %r1, 1; add.u32 %r3, %r1, 3;
        mov.u32 %r4, 0; mov.u32 %r5, 0; setp.ge.u32 %p1, thread, 64; @%p1 bra produce;
      consume:
        bar.sync %r2, 64; ld.shared.u32 %r6, [%r10+256]; bar.arrive %r3, 64;
        mad.lo.u32 %r5, %r5, 7, %r6;
        add.u32 %r4, %r4, 1; setp.lt.u32 %p2, %r4, 4; @%p2 bra consume;
        st.global.u32 [my_out], %r5; ret;
      produce:
        add.u32 %r6, thread, %r4; st.shared.u32 [%r10], %r6;
        bar.arrive %r2, 64; bar.sync %r3, 64;
        add.u32 %r4, %r4, 1; setp.lt.u32 %p2, %r4, 4; @%p2 bra produce;"""
    expected = [sum((thread + i) * 7 ** (3 - i) for i in range(4)) for thread in range(64, 128)]
    assert gpu.run(body, block=128, out=words(64)).tolist() == expected


@pytest.mark.parametrize("opcode", ["bar.red", "barrier.red"])
def test_reducing_barriers(gpu, opcode):
    body = f"""
        ld.global.u32 %r1, [my_src]; setp.ne.u32 %p1, %r1, 0;
        {opcode}.popc.u32 %r2, 0, %p1; {opcode}.popc.u32 %r3, 1, !%p1;
        {opcode}.and.pred %p2, 0, %p1; {opcode}.or.pred %p1, 0, %p1;
        selp.u32 %r4, 1, 0, %p2; selp.u32 %r5, 1, 0, %p1;
        st.global.v4.u32 [my_out], {{%r2, %r3, %r4, %r5}};"""
    one = np.arange(75) == 70
    votes = np.array([one & ~one, one, ~one, one | ~one, random_words(75, below=2)], np.uint32)
    out = gpu.run(body, grid=5, block=75, src=votes.ravel(), out=words(375, 4))
    expected = [[sum(row), 75 - sum(row), all(row), any(row)] for row in votes.tolist()]
    assert_array_equal(out, np.repeat(expected, 75, axis=0))


def mbarrier(count):
    return f""".shared .align 8 .b64 gate; setp.eq.u32 %p7, thread, 0;
               @%p7 mbarrier.init.shared.b64 [gate], {count}; bar.sync 0;"""


@pytest.mark.parametrize(
    "barrier",
    [
        """mbarrier.arrive.shared.b64 %rd5, [gate];
           wait: mbarrier.test_wait.shared.b64 %p2, [gate], %rd5; @!%p2 bra wait""",
        """cvta.shared.u64 %rd6, gate; mbarrier.arrive.release.cta.b64 %rd5, [%rd6];
           wait: mbarrier.test_wait.acquire.cta.b64 %p2, [%rd6], %rd5;
           @!%p2 nanosleep.u32 20; @!%p2 bra wait""",
        """mbarrier.arrive.shared.b64 _, [gate];
           wait: mbarrier.test_wait.parity.shared.b64 %p2, [gate], %r25; @!%p2 bra wait;
           xor.b32 %r25, %r25, 1""",
    ],
    ids=["state", "generic", "parity"],
)
def test_mbarrier_separates_rounds(gpu, barrier):
    check_rotation(gpu, 70, barrier, mbarrier(70) + "mov.u32 %r25, 0;")


def test_mbarrier_counts_and_drops(gpu):
    def record(slot):
        return f"""mbarrier.test_wait.shared.b64 %p1, [gate], %rd1;
                   selp.u32 %r1, 1, 0, %p1; st.global.u32 [out+{4 * slot}], %r1;"""

    body = f"""{mbarrier(6)}
        mbarrier.arrive.noComplete.shared.b64 %rd1, [gate], 3;
        mbarrier.arrive_drop.noComplete.shared.b64 %rd1, [gate], 2; {record(0)}
        mbarrier.pending_count.b64 %r1, %rd1; st.global.u32 [out+16], %r1;
        mbarrier.arrive_drop.shared.b64 %rd1, [gate]; {record(1)}
        mbarrier.arrive.noComplete.shared.b64 %rd1, [gate], 2; {record(2)}
        mbarrier.arrive.shared.b64 %rd1, [gate]; {record(3)}
        mbarrier.inval.shared.b64 [gate];"""
    # The state that an arrival returns is the one from before it.
    assert gpu.run(body, block=1, out=words(5)).tolist() == [0, 1, 0, 1, 3]


@pytest.mark.parametrize(("noinc", "count"), [("", 64), (".noinc", 128)])
def test_mbarrier_tracks_asynchronous_copies(gpu, noinc, count):
    body = f"""{SLOTS} {mbarrier(count)}
        cp.async.ca.shared.global [%r10], [my_src], 4;
        cp.async.mbarrier.arrive{noinc}.shared.b64 [gate];
        mbarrier.arrive.shared.b64 %rd1, [gate];
      wait:
        mbarrier.test_wait.shared.b64 %p1, [gate], %rd1; @!%p1 bra wait;
        xor.b32 %r1, thread, 63; mad.lo.u32 %r1, %r1, 4, %r11; ld.shared.u32 %r1, [%r1];
        st.global.u32 [my_out], %r1;"""
    src = random_words(64)
    assert_array_equal(gpu.run(body, block=64, src=src, out=words(64)), src[::-1])
