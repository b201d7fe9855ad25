"""Varies elementwise calls: edge values in every tensor, and awkward scalars."""

import math

import torch
from cases import Case, Stored, transform

FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -3.0, 2.5, 0.01, -0.3, 7.7, -20.5, 100.0, -100.0]
FLOATS += [300.0, 2049.0, 60000.0, -60000.0, 1e-7, math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 2, -2, 3, 7, -7, 63, 64, 65, 255, -256, 2**31 - 1, -(2**31), 2**32, 2**40 + 1]
INTEGERS += [2**63 - 1, -(2**63)]
SCALARS = [70000.0, 0.999, 1e-8, -2.5, 0.0, math.inf, math.nan, 2049, 0, -1]
CASTS = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32"]
CASTS += ["float64", "uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2", "complex64"]

# These are elementwise, but lack the tag.
UNTAGGED = {"masked_fill", "fill", "floor_divide", "hardswish", "softshrink", "leaky_relu", "elu"}
UNTAGGED |= {"gelu", "softplus", "log_sigmoid_forward", "hardtanh", "threshold", "polar", "complex"}


def is_elementwise(case):
    return torch.Tag.pointwise in case.function.tags or case.name in UNTAGGED


def edge_values(dtype):
    if dtype.is_floating_point:
        limits = torch.finfo(dtype)
        return torch.tensor([*FLOATS, limits.max, limits.min, limits.tiny / 4], dtype=dtype)
    return torch.tensor(INTEGERS).to(dtype)


def every_pair(tensors):
    """The first two tensors hold every pair of edge values, and the others a random choice."""
    count = len(edge_values(torch.float32))
    indices = torch.arange(count ** min(len(tensors), 2))
    generator = torch.Generator().manual_seed(0)
    varied = {}
    for index, (name, tensor) in enumerate(tensors.items()):
        chosen = indices // count**index
        if index >= 2:
            chosen = torch.randint(count, indices.shape, generator=generator)
        values = edge_values(tensor.dtype)
        if name == "n":  # A polynomial's degree is the length of a loop.
            values = torch.arange(-1, 12).to(tensor.dtype)
        varied[name] = Stored.of(values[chosen % count % len(values)], "cuda")
    return varied


def variations(case):
    tensors = {k: v for k, v in case.arguments.items() if getattr(v, "device", "") == "cuda"}
    if not tensors or any(each.dtype.is_complex for each in tensors.values()):
        return
    # The saved results that a gradient's kernel takes cannot hold just any value.
    if "backward" in case.name:
        return
    edges = case.changed("edges", **every_pair(tensors))
    yield edges
    for argument in case.function._schema.arguments:
        name = argument.name
        if "number" in str(argument.type).lower():
            yield from (edges.changed("scalars", **{name: each}) for each in SCALARS)
        elif name in tensors and len(tensors) == 2 and name != "n":
            rest = every_pair({k: v for k, v in tensors.items() if k != name})
            for dtype, values in [(torch.float32, [65536.0, 0.999]), (torch.int64, [2049, 0])]:
                for value in values:
                    for device in ("cpu", "cuda"):
                        scalar = Stored.of(torch.tensor(value, dtype=dtype), device)
                        yield case.changed("scalars", **rest, **{name: scalar})
            if case.name in ("add", "sub", "mul", "div", "floor_divide") and name == "other":
                yield from (case.changed("scalars", **rest, other=each) for each in SCALARS)


def casts():
    for source in (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int64):
        values = edge_values(source)
        if source.is_floating_point:
            large = [200.7, -200.7, 40000.0, 3e9, -3e9, 5e9, 1e19, -1e19, 2e19]
            values = torch.cat([values, torch.tensor(large).to(source)])
        for target in CASTS:
            arguments = {"self": Stored.of(values, "cuda"), "dtype": getattr(torch, target)}
            yield Case("_to_copy.default", arguments, "edges", "casts")


def vary(cases):
    """Variations of one call for each elementwise operator, with each set of dtypes and modes."""
    chosen = {}
    for case in cases:
        if case.kind == "samples" and is_elementwise(case):
            types = transform(case.arguments, Stored, lambda each: (each.dtype, each.device))
            if len({each.dtype for each in case.tensors()} - {torch.bool}) == 1:
                chosen.setdefault(repr((case.operator, transform(types, int | float, type))), case)
    return [*casts(), *(each for case in chosen.values() for each in variations(case))]
