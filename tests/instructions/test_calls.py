"""Calls: direct, recursive and indirect, and the stack."""

import numpy as np
from instructions.harness.gpu import words
from numpy.testing import assert_array_equal


def function(name, body):
    """One from u32 to u32, written as nvcc writes them. The body turns x into y."""
    return f"""
        .func (.param .b32 result) {name}(.param .b32 argument) {{
          .reg .b32 x, y, t<4>; .reg .b64 a<4>; .reg .pred p;
          ld.param.b32 x, [argument];
          {body}
          st.param.b32 [result], y; ret;
        }}"""


def call(result, target, argument, targets=""):
    return f"""{{
        .param .b32 sent; .param .b32 got; st.param.b32 [sent], {argument};
        call (got), {target}, (sent){targets}; ld.param.b32 {result}, [got]; }}"""


STORE = "st.global.u32 [my_out], %r1;"


def test_register_parameters_and_a_predicated_call(gpu):
    header = """
        .func (.reg .u32 y) distance(.reg .u32 a, .reg .u32 b) {
          .reg .pred p;
          setp.lt.u32 p, a, b; sub.u32 y, b, a; @p ret;
          sub.u32 a, a, b; mov.u32 y, a;
        }"""
    body = f"""
        mov.u32 %r1, 99; setp.lt.u32 %p1, lane, 25; @%p1 call (%r1), distance, (lane, 10);
        mad.lo.u32 %r1, lane, 1000, %r1; {STORE}"""
    expected = [1000 * i + (abs(i - 10) if i < 25 else 99) for i in range(32)]
    assert gpu.run(body, header=header, out=words(32)).tolist() == expected


def test_structures_pass_by_value(gpu):
    header = """
        .func (.param .align 8 .b8 result[16]) swap(.param .align 8 .b8 pair[16], .param .b32 k) {
          .reg .b64 wide; .reg .b32 low, high, extra;
          ld.param.b64 wide, [pair]; ld.param.s8 low, [pair+9]; ld.param.u16 high, [pair+14];
          ld.param.b32 extra, [k]; add.u32 low, low, extra;
          st.param.v2.b32 [result], {low, high}; st.param.b64 [result+8], wide; ret;
        }"""
    body = """{
        .param .align 8 .b8 sent[16]; .param .b32 k; .param .align 8 .b8 got[16];
        st.param.v2.b32 [sent], {lane, 7}; st.param.b64 [sent+8], 0x123400000000fe00;
        st.param.b32 [k], lane;
        call.uni (got), swap, (sent, k);
        ld.param.b64 %rd1, [got]; ld.param.b64 %rd2, [got+8]; }
        st.global.v2.b64 [my_out], {%rd1, %rd2};"""
    out = gpu.run(body, header=header, out=words(32, 4)).view(np.int32)
    assert out.tolist() == [[lane - 2, 0x1234, lane, 7] for lane in range(32)]


def test_recursion_to_a_different_depth_in_each_lane(gpu):
    header = function(
        "fibonacci",
        f"""mov.u32 y, x; setp.lt.u32 p, x, 2; @p bra done;
            sub.u32 t0, x, 1; {call("t1", "fibonacci", "t0")}
            sub.u32 t0, x, 2; {call("t2", "fibonacci", "t0")}
            add.u32 y, t1, t2; done:""",
    )
    body = f"rem.u32 %r2, index, 11; {call('%r1', 'fibonacci', '%r2')} {STORE}"
    out = gpu.run(body, header=header, grid=2, block=44, out=words(88))
    assert out.tolist() == [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55] * 8


def test_mutual_recursion_keeps_a_frame_for_each_call(gpu):
    def half(name, other, factor):
        return function(
            name,
            f""".local .u32 kept; st.local.u32 [kept], x;
                mov.u32 y, 0; setp.eq.u32 p, x, 0; @p bra done;
                sub.u32 t0, x, 1; {call("t1", other, "t0")}
                ld.local.u32 t2, [kept]; mad.lo.u32 y, t1, {factor}, t2; done:""",
        )

    def expected(x, factor=3):
        return x and x + factor * expected(x - 1, 8 - factor)

    header = ".func (.param .b32 result) pong(.param .b32 argument);"
    header += half("ping", "pong", 3) + half("pong", "ping", 5)
    body = f"and.b32 %r2, lane, 7; {call('%r1', 'ping', '%r2')} {STORE}"
    assert gpu.run(body, header=header, out=words(32)).tolist() == [*map(expected, range(8))] * 4


def test_each_lane_calls_through_its_own_pointer(gpu):
    header = function("twice", "add.u32 y, x, x;") + function("square", "mul.lo.u32 y, x, x;")
    header += function("again", call("t0", "square", "x") + "add.u32 y, t0, 1;")
    header += ".global .u64 table[3] = {twice, square, again};"
    body = f"""
        shape: .callprototype (.param .b32 _) _ (.param .b32 _);
        known: .calltargets twice, square;
        rem.u32 %r2, lane, 3; mov.u64 %rd1, table; mad.wide.u32 %rd1, %r2, 8, %rd1;
        ld.global.u64 %rd1, [%rd1]; {call("%r3", "%rd1", "lane", ", shape")}
        mov.u64 %rd1, twice; setp.lt.u32 %p1, lane, 16; @%p1 mov.u64 %rd1, square;
        {call("%r1", "%rd1", "%r3", ", known")} {STORE}"""
    first = [[2 * i, i * i, i * i + 1][i % 3] for i in range(32)]
    expected = [x * x if i < 16 else 2 * x for i, x in enumerate(first)]
    assert gpu.run(body, header=header, out=words(32)).tolist() == expected


def test_a_callee_writes_to_its_callers_frame(gpu):
    header = """
        .func fill(.reg .u64 where, .reg .u32 value) {
          .local .u32 own[4];
          st.local.u32 [own], 0; st.u32 [where+4], value;
        }"""
    body = f"""
        .local .u32 pair[2]; st.local.u32 [pair], 1000; cvta.local.u64 %rd1, pair;
        call fill, (%rd1, index);
        ld.local.u32 %r1, [pair]; ld.local.u32 %r2, [pair+4]; add.u32 %r1, %r1, %r2; {STORE}"""
    assert_array_equal(gpu.run(body, header=header, block=40, out=words(40)), np.arange(40) + 1000)


def test_barriers_and_shuffles_work_in_a_function_called_from_two_places(gpu):
    header = ".shared .u32 slots[64];" + function(
        "exchange",
        """mov.u32 t0, %tid.x; mov.u32 t1, slots; mad.lo.u32 t2, t0, 4, t1; st.shared.u32 [t2], x;
           barrier.sync 0; xor.b32 t0, t0, 33; mad.lo.u32 t2, t0, 4, t1; ld.shared.u32 y, [t2];
           shfl.sync.bfly.b32 y, y, 2, 31, -1;""",
    )
    body = f"""
        and.b32 %r2, lane, 2; setp.eq.u32 %p1, %r2, 0; @%p1 bra other;
        {call("%r1", "exchange", "thread")} add.u32 %r1, %r1, 100; bra done;
        other: {call("%r1", "exchange", "thread")}
        done: {STORE}"""
    out = gpu.run(body, header=header, block=64, out=words(64))
    assert out.tolist() == [(i ^ 35) + 50 * (i & 2) for i in range(64)]


def test_exit_in_a_function_ends_the_thread(gpu):
    header = function("filter", "setp.lt.u32 p, x, 9; @p exit; mov.u32 y, x;")
    out = gpu.run(call("%r1", "filter", "lane") + STORE, header=header, out=words(32))
    assert out.tolist() == [0] * 9 + list(range(9, 32))


def test_alloca_gives_separate_aligned_space_that_stackrestore_takes_back(gpu):
    header = function(
        "scratch",
        """mov.u32 y, 0; mov.u32 t0, 0; and.b32 t1, x, 7; mad.wide.u32 a0, t1, 4, 4;
         round:
           stacksave.u64 a3; alloca.u64 a1, a0; alloca.u64 a2, 32, 16;
           add.u64 a1, a1, a0; st.local.u32 [a1+-4], x;
           st.local.v4.u32 [a2], {1, 1, 1, 1}; st.local.v4.u32 [a2+16], {1, 1, 1, 1};
           ld.local.u32 t1, [a1+-4]; ld.local.u32 t2, [a2+28];
           add.u32 y, y, t1; add.u32 y, y, t2; stackrestore.u64 a3;
           add.u32 t0, t0, 1; setp.lt.u32 p, t0, 500; @p bra round;""",
    )
    out = gpu.run(call("%r1", "scratch", "index") + STORE, header=header, block=40, out=words(40))
    assert_array_equal(out, 500 * (np.arange(40) + 1))
