"""Straight-line kernels of any length, each with its result according to NumPy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from case import Case, integers, zeros
from timing import Array

THREADS = 256

# Thread t starts with x = t, and ends by storing x in the last row of `out`.
KERNEL = """
.version 7.0
.target sm_75
.address_size 64

.visible .entry generated(.param .u64 in, .param .u64 out, .param .u32 n) {{
  .reg .pred %p;
  .reg .b32 %t, %n, %x, %y, %mine, %next;
  .reg .b64 %in, %out, %offset;
  .shared .align 4 .b32 words[{threads}];
  mov.u32 %t, %tid.x;
  mov.u32 %x, %t;
  ld.param.u32 %n, [n];
  mul.wide.u32 %offset, %t, 4;
  ld.param.u64 %in, [in];
  cvta.to.global.u64 %in, %in;
  add.u64 %in, %in, %offset;
  ld.param.u64 %out, [out];
  cvta.to.global.u64 %out, %out;
  add.u64 %out, %out, %offset;
  mov.u32 %y, words;
  mad.lo.u32 %mine, %t, 4, %y;
  add.u32 %next, %t, 1;
  rem.u32 %next, %next, {threads};
  mad.lo.u32 %next, %next, 4, %y;
{body}
  st.global.u32 [%out+{end}], %x;
  ret;
}}
"""


@dataclass(frozen=True)
class Step:
    """The instructions that are repeated. In step {i}, {row} is the offset of row i in bytes."""

    ptx: str
    # The next x, from x, row i of `in`, i and n.
    model: Callable[[Array, Array, int, int], Array]


STEPS = {
    "memory": Step(
        "ld.global.u32 %y, [%in+{row}]; add.u32 %x, %x, %y; st.global.u32 [%out+{row}], %x;",
        lambda x, row, i, n: x + row,
    ),
    "guarded": Step(
        "add.u32 %y, %t, {i}; setp.lt.u32 %p, %y, %n; @%p ld.global.u32 %y, [%in+{row}];"
        "mad.lo.u32 %x, %x, 3, %y;",
        lambda x, row, i, n: 3 * x + np.where(lanes() + i < n, row, lanes() + i),
    ),
    "arithmetic": Step(
        "shr.u32 %y, %x, 7; xor.b32 %x, %x, %y; mad.lo.u32 %x, %x, 1664525, {i};",
        lambda x, row, i, n: (x ^ (x >> 7)) * 1664525 + i,
    ),
    "barriers": Step(
        "st.shared.u32 [%mine], %x; bar.sync 0; ld.shared.u32 %y, [%next]; bar.sync 0;"
        "shr.u32 %y, %y, 3; xor.b32 %x, %x, %y; mad.lo.u32 %x, %x, 1664525, {i};",
        lambda x, row, i, n: (x ^ (np.roll(x, -1) >> 3)) * 1664525 + i,
    ),
}


def lanes() -> Array:
    return np.arange(THREADS, dtype=np.uint32)


def generate(kind: str, instructions: int) -> tuple[str, Case, Array]:
    """The PTX of the kernel `generated`, its launch, and the output that it must give."""
    step = STEPS[kind]
    count = instructions // step.ptx.count(";")
    body = "\n".join(step.ptx.format(i=i, row=4 * THREADS * i) for i in range(count))
    ptx = KERNEL.format(threads=THREADS, body=body, end=4 * THREADS * count)

    rows = integers(1, count * THREADS, 1 << 32, np.uint32)
    expected = np.zeros((count + 1, THREADS), np.uint32)
    x = lanes()
    for i, row in enumerate(rows.reshape(count, THREADS)):
        x = step.model(x, row, i, count)
        if "st.global" in step.ptx:
            expected[i] = x
    expected[count] = x
    case = Case("generated", (1,), (THREADS,), [rows, zeros(expected.size, np.uint32), count], 0)
    return ptx, case, expected.ravel()
