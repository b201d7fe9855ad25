"""Which products are fused with the sum that they feed. The manual leaves that to the compiler."""

import numpy as np
import pytest
from instructions.harness.rounding import arithmetic


@pytest.mark.parametrize(("t", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_a_product_with_one_use_is_fused_unless_a_rounding_is_named(gpu, softwarp_only, t, dtype):
    mul, add, fma = (arithmetic(opcode, t, ".rn") for opcode in ("mul", "add", "fma"))
    references = {
        "mul.T x, a, b; add.T d, x, c": fma,
        "mul.T x, a, b; add.T d, c, x": fma,
        "mul.T x, a, b; sub.T d, x, c": lambda a, b, c: fma(a, b, -c),
        "mul.T x, a, b; sub.T d, c, x": lambda a, b, c: fma(-a, b, c),
        "mul.T x, a, 3.0; sub.T d, c, x": lambda a, b, c: fma(a, -3.0, c),
        "mul.T x, a, b; sub.T d, x, 1.0": lambda a, b, c: fma(a, b, -1.0),
        "mul.T x, a, b; mul.T y, b, c; sub.T d, x, y": lambda a, b, c: fma(a, b, -mul(b, c)),
        "mul.rn.T x, a, b; add.T d, x, c": lambda a, b, c: add(mul(a, b), c),
        "mul.T x, a, b; add.rn.T d, x, c": lambda a, b, c: add(mul(a, b), c),
        "mul.T x, a, b; sub.T d, x, x": lambda a, b, c: 0.0,
        # The factor is gone by the time of the sum.
        "mov.T y, a; mul.T x, y, b; mov.T y, c; add.T d, x, y": lambda a, b, c: add(mul(a, b), c),
    }
    inputs = np.random.default_rng(0).normal(size=(64, 3)).astype(dtype)
    size = inputs.itemsize
    body = "".join(
        f".reg .T {name}; ld.global.T {name}, [my_inputs+{i * size}];"
        for i, name in enumerate("abc")
    )
    for i, text in enumerate(references):
        body += f"{{ .reg .T x, y, d; {text}; st.global.T [my_out+{i * size}], d; }}"
    out = np.ones((64, len(references)), dtype)
    gpu.run(body.replace(".T", f".{t}"), block=64, inputs=inputs, out=out)
    for column, (text, reference) in zip(out.T, references.items(), strict=True):
        assert column.tolist() == [reference(*row) for row in inputs.tolist()], text
