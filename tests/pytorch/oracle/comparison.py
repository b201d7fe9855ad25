"""Whether the bridge's outcome of a case differs from the kernels' by more than rounding."""

import allowances
import torch
from cases import Failure, Stored
from edges import is_elementwise

# Relative. In 16 bits that is 3 units in the last place, for kernels that round more than once.
TOLERANCES = {torch.float16: 3 * 2**-10, torch.bfloat16: 3 * 2**-7, torch.float32: 1e-4}
TOLERANCES |= {torch.complex32: 3 * 2**-10, torch.complex64: 1e-4}
TOLERANCES |= {torch.float64: 1e-9, torch.complex128: 1e-9}


def numbers(stored):
    tensor = stored.tensor("cpu")
    if tensor.is_complex():
        return torch.view_as_real(tensor).double()
    return tensor.double() if tensor.is_floating_point() else tensor


def typical_magnitude(values):
    """The root mean square, without outliers."""
    ordinary = values[values.abs() < 6e4]
    return ordinary.square().mean().sqrt().item() if ordinary.numel() else 0


def mismatches(case, ours, theirs, dtype):
    """Which elements differ. Terms can cancel, so an error is also measured against their size."""
    inputs = [each for each in case.tensors() if each.dtype in TOLERANCES]
    tolerance = TOLERANCES.get(dtype, 0)
    if case.kind == "long sums" and dtype == torch.float32:
        tolerance *= 10  # Some kernels add 20,000 terms one by one.
    if is_elementwise(case) and not allowances.rounds_often(case):
        floor = 1e-6  # fp32's rounding of terms near 1.
    else:
        tolerance = max([tolerance, *(TOLERANCES[each.dtype] for each in inputs)])
        sizes = [typical_magnitude(theirs)]
        if case.kind not in ("long sums", "repeated indices") or "_norm" in case.name:
            sizes += [min(typical_magnitude(numbers(each)), 10) for each in inputs]
        floor = tolerance * max(sizes) * (8 if allowances.rounds_often(case) else 1)
    limits = torch.finfo(dtype)
    floor += 2 * limits.tiny * limits.eps
    return ~torch.isclose(ours, theirs, rtol=tolerance, atol=floor, equal_nan=True)


def difference_of_tensors(case, index, found, expected):
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype}{list(found.shape)}, not {expected.dtype}{list(expected.shape)}"
    if found == expected:
        return None
    ours, theirs = numbers(found), numbers(expected)
    if ours.is_floating_point():
        wrong = mismatches(case, ours, theirs, found.dtype)
    else:
        wrong = ours != theirs
    if wrong.any():
        wrong &= ~allowances.allowed_mismatches(case, index, ours, theirs, wrong)
    if not wrong.any():
        return None
    indices = wrong.flatten().nonzero().flatten()
    indices = indices[:: max(1, len(indices) // 3)][:4]
    given = [t.tensor("cpu") for t in case.tensors() if t.shape == wrong.shape]

    def show(tensor):
        return " ".join(f"{each:.6g}" for each in tensor.flatten()[indices].tolist())

    inputs = f" for {'; '.join(map(show, given))}" if given and is_elementwise(case) else ""
    return f"{int(wrong.sum())} of {wrong.numel()}: {show(ours)}, not {show(theirs)}{inputs}"


def difference(case, found, expected):
    """A description of the difference, or None."""
    if isinstance(found, Failure) or isinstance(expected, Failure):
        ours, theirs = (getattr(each, "kind", "values") for each in (found, expected))
        if ours == theirs:
            return None
        message = (found if isinstance(found, Failure) else expected).message
        return f"{ours}, not {theirs}: {' '.join(message.split())[:160]}"
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        if allowances.is_unspecified_output(case, index):
            continue
        if isinstance(ours, Stored) and isinstance(theirs, Stored):
            if message := difference_of_tensors(case, index, ours, theirs):
                return f"result {index}: {message}"
        elif ours != theirs:
            return f"result {index}: {str(ours)[:60]}, not {str(theirs)[:60]}"
    return None
