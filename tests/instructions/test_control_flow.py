"""Branches: divergent, irreducible and indirect."""

import random

import numpy as np
import pytest
from instructions.harness.gpu import random_words, words
from numpy.testing import assert_array_equal


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


def test_lanes_leave_a_loop_at_different_times(gpu):
    # The counter is the same in all lanes inside the loop, and differs after it.
    body = """
        add.u32 %r1, index, 1; mov.u32 %r2, 0;
      step:
        setp.eq.u32 %p1, %r1, 1; @%p1 bra done;
        add.u32 %r2, %r2, 1; and.b32 %r3, %r1, 1; setp.eq.u32 %p2, %r3, 0; @%p2 bra even;
        mad.lo.u32 %r1, %r1, 3, 1; bra step;
      even:
        shr.u32 %r1, %r1, 1; bra.uni step;
      done:
        mad.wide.u32 %rd1, %r2, 4, table; ld.global.u32 %r3, [%rd1];
        st.global.v2.u32 [my_out], {%r2, %r3};"""
    table = random_words(200)
    out = gpu.run(body, grid=2, block=50, table=table, out=words(100, 2))
    assert out.tolist() == [[steps, table[steps]] for steps in map(collatz_steps, range(1, 101))]


def test_constants_set_on_different_paths_differ_after_the_join(gpu):
    body = """
        setp.lt.u32 %p1, lane, 11; mov.u32 %r2, 7; @%p1 mov.u32 %r2, 8;
        @%p1 bra low; mov.u32 %r1, 100; bra join;
      low:
        mov.u32 %r1, 200;
      join:
        add.u32 %r1, %r1, %r2; st.global.u32 [my_out], %r1;"""
    assert gpu.run(body, out=words(32)).tolist() == [208] * 11 + [107] * 21


def test_a_predicate_that_guards_its_own_change(gpu):
    body = """
        setp.lt.u32 %p1, lane, 20; @%p1 setp.lt.u32 %p1|%p2, lane, 10;
        selp.u32 %r1, 1, 0, %p1; st.global.u32 [my_out], %r1;"""
    assert gpu.run(body, out=words(32)).tolist() == [1] * 10 + [0] * 22


def test_ret_and_exit_end_only_their_lanes(gpu):
    body = """
        st.global.u32 [my_out], 1; setp.lt.u32 %p1, lane, 8; @%p1 ret;
        st.global.u32 [my_out], 2; setp.ge.u32 %p1, lane, 24; @%p1 exit;
        st.global.u32 [my_out], 3;"""
    assert gpu.run(body, out=words(32)).tolist() == [1] * 8 + [3] * 16 + [2] * 8


def test_inner_scopes_hide_registers_and_labels(gpu):
    scope = "{ .reg .u32 x; mov.u32 x, 5; bra over; mov.u32 x, 6; over: add.u32 %r1, %r1, x; }"
    body = f""".reg .u32 x; mov.u32 x, 100; mov.u32 %r1, lane; {scope} {scope}
               add.u32 %r1, %r1, x; st.global.u32 [my_out], %r1;"""
    assert_array_equal(gpu.run(body, out=words(32)), np.arange(32) + 110)


def test_indexed_branch(gpu):
    body = """
        rem.u32 %r1, index, 5;
      targets: .branchtargets first, second, third, first, done;
        mov.u32 %r2, 0; brx.idx %r1, targets;
      third:  add.u32 %r2, %r2, 100;
      second: add.u32 %r2, %r2, 10; bra done;
      first:  add.u32 %r2, %r2, 1;
      done:   st.global.u32 [my_out], %r2;"""
    assert gpu.run(body, block=50, out=words(50)).tolist() == [1, 10, 110, 1, 0] * 10


@pytest.mark.parametrize("seed", range(12))
def test_random_flow_graphs(gpu, seed):
    """Blocks jump anywhere, so most of these graphs are irreducible. Fuel ends the walk."""
    rng = random.Random(seed)
    count = rng.randint(3, 12)
    blocks = [
        (rng.getrandbits(32) | 1, rng.randrange(8, 32), rng.randrange(count), rng.randrange(count))
        for _ in range(count)
    ]
    # %r3 starts the same in all lanes, and only the path taken makes it differ.
    body = "ld.global.u32 %r1, [my_src]; and.b32 %r2, %r1, 31; mov.u32 %r3, 1;"
    for i, (factor, position, taken, other) in enumerate(blocks):
        body += f"""
          block{i}:
            setp.eq.u32 %p1, %r2, 0; @%p1 bra done; sub.u32 %r2, %r2, 1;
            mad.lo.u32 %r1, %r1, {factor}, {i}; mad.lo.u32 %r3, %r3, 13, {i};
            and.b32 %r4, %r1, {1 << position}; setp.ne.u32 %p1, %r4, 0;
            @%p1 bra block{taken}; bra block{other};"""
    body += "done: st.global.v2.u32 [my_out], {%r1, %r3};"

    def walk(value):
        i, path = 0, 1
        for _ in range(value & 31):
            factor, position, taken, other = blocks[i]
            value, path = (value * factor + i) % 2**32, (path * 13 + i) % 2**32
            i = taken if value >> position & 1 else other
        return [value, path]

    src = random_words(150)
    out = gpu.run(body, grid=2, block=75, src=src, out=words(150, 2))
    assert out.tolist() == list(map(walk, src.tolist()))
