"""The differences that the comparison allows, and why. docs/reference/pytorch.md lists them too."""

import math
import re

import torch
from cases import Failure, Stored, transform

# Results that only the operator's own gradient reads, or that the call did not ask for.
UNSPECIFIED_OUTPUTS = {
    "log_sigmoid_forward": [1],
    "_ctc_loss": [1],
    "_scaled_dot_product_flash_attention": [6, 7],
    "_scaled_dot_product_efficient_attention": [2, 3],
    "_flash_attention_forward": [2, 3],
    "_efficient_attention_forward": [2, 3],
}

# Their second result holds the indices of their first result's elements in the input.
SELECTING = {"sort", "topk", "kthvalue", "median", "nanmedian", "mode"}

# Each result depends on many inputs, and the algorithm decides which results an infinity or a NaN
# reaches.
SPREADS_NAN = re.compile(
    r"_fft_\w+|convolution\w*|\w*(layer|rms|batch)_norm\w*|\w*attention\w*|grid_sampler\w+"
    r"|_[cp]dist_\w+"
)

# An intermediate value can overflow where the result would not, depending on order and dtype.
OVERFLOWING = re.compile(
    rf"{SPREADS_NAN.pattern}|(std|var)(_mean)?|sgn|histc|_upsample_\w+_aa|(cum)?prod|multi_margin\w+"
)

BICUBIC = 2

# A card rounds every step of these to 16 bits.
ROUNDING_OFTEN = re.compile(
    r"(tanh|sigmoid|grid_sampler_\dd|\w+attention)_backward|convolution|_fft_\w+"
)


def values_in(case):
    tensors = [each.tensor("cpu") for each in case.tensors() if each.dtype.itemsize > 1]
    tensors = [torch.view_as_real(each) if each.is_complex() else each for each in tensors]
    return [each for each in tensors if each.is_floating_point()]


def is_near_overflow(tensor):
    return (tensor.isfinite() & (tensor.abs() > torch.finfo(tensor.dtype).max / 64)).any()


def skip_reason(case, expected):
    """Why the case cannot be compared, or None."""
    if isinstance(expected, Failure) and "INTERNAL ASSERT" in expected.message:
        return "PyTorch fails an internal assert"
    if torch.__version__ < "2.10" and re.match("_fused_rms_norm|hash_tensor|hypot", case.name):
        return "this release lacks the operator, or its form with a CPU scalar"
    scalars = [each for each in case.arguments.values() if isinstance(each, float)]
    if case.name in ("elu", "celu") and not all(map(math.isfinite, scalars)):
        return "a parameter is not finite"
    if case.kind != "outliers":
        return None
    if case.name.startswith("max_unpool"):
        return "different values race for one index"
    values = values_in(case)
    if OVERFLOWING.fullmatch(case.name) and any(map(is_near_overflow, values)):
        return "a step overflows"
    if case.name in ("mode", "_unique2", "hash_tensor") and any(t.isnan().any() for t in values):
        return "NaN has no order and no fixed bits"
    if re.fullmatch(r"_[cp]dist_\w+", case.name) and case.arguments.get("p") in (0, 1, math.inf):
        return None if all(t.isfinite().all() for t in values) else "a card compares with NaN"
    return None


def changed_since_recording(case):
    """Whether the PyTorch of `make test` gives other values than the one that has PTX."""
    # In 2.16 a cast to e4m3 saturates, angle(-0.0) is pi, and exponential_ draws differently.
    if case.arguments.get("dtype") == torch.float8_e4m3fn:
        return True
    return case.name in ("exponential", "multinomial") or (case.name, case.kind) == (
        "angle",
        "edges",
    )


def rounds_often(case):
    narrow = case.tensors()[0].dtype.itemsize == 2 if case.tensors() else False
    return narrow and ROUNDING_OFTEN.fullmatch(case.name)


def is_unspecified_output(case, index):
    given = case.arguments
    if case.name in ("unique_dim", "unique_consecutive"):
        return index > 0 and not given.get(["return_inverse", "return_counts"][index - 1])
    if case.name == "nll_loss2d_forward":
        return index == 1 and given["reduction"] == 0
    return index in UNSPECIFIED_OUTPUTS.get(case.name, ())


def ties(case, index, ours, theirs):
    """Whether both results are, or point at, equal elements or equally frequent ones."""
    source = torch.atleast_1d(case.arguments["self"].tensor("cpu")).double()
    axis = case.arguments.get("dim", -1)
    both = [each if each.dim() == source.dim() else each.unsqueeze(axis) for each in (ours, theirs)]
    if index == 1:
        both = [source.gather(axis, each) for each in both]
    if case.name == "mode":
        both = [(source == each).sum(axis) for each in both]
    return both[0].isclose(both[1], 0, 0, equal_nan=True).view(ours.shape)


def is_as_exact(case, index, ours, theirs):
    """Whether the bridge is at most twice as far from the CPU's result in fp64 as the kernels."""
    given = transform(case.arguments, Stored, lambda each: each.tensor("cpu").double())
    exact = case.function(**given)[index]
    errors = [(each - exact).nan_to_num(0, 0, 0).abs().max() for each in (ours, theirs)]
    return errors[0] <= 2 * errors[1]


def allowed_mismatches(case, index, ours, theirs, wrong):
    """The elements of a result that may differ by more than their type's tolerance."""
    name, given = case.name, case.arguments
    if name == "mode" or (name in SELECTING and index == 1):
        return ties(case, index, ours, theirs)
    if name == "multinomial" and given["self"].dtype.itemsize == 2:
        return wrong.sum() <= 2  # The last bit of two close quotients decides their order.
    if given.get("interpolation_mode") == BICUBIC and rounds_often(case) and index == 1:
        # A card rounds the cancelling terms of the weights to 16 bits.
        return is_as_exact(case, index, ours, theirs)
    if case.kind == "outliers" and SPREADS_NAN.fullmatch(name):
        # The first result must still show that something went wrong.
        shows = index > 0 or ours.isfinite().all() == theirs.isfinite().all()
        return ~(ours.isfinite() & theirs.isfinite()) & shows
    if name == "logspace" and not ours.is_floating_point():  # It truncates a rounded power.
        return (ours - theirs).abs() <= 1 + 1e-5 * theirs.abs()
    if name == "special_zeta":  # Its series underflows, and then divides 0 by 0.
        return theirs.isnan() & (ours.abs() < 1e-30)
    if name == "polygamma":  # Between two poles, terms of this size cancel in fp32.
        terms = math.factorial(given["n"]) * 2 ** (given["n"] + 1)
        return ((ours - theirs).abs() < 1e-6 * terms) & (given["self"].tensor("cpu") < 0)
    if "_polynomial_" in name:  # For NaN, both kernels return a variable that they never set.
        return given["x"].tensor("cpu").isnan() | given["n"].tensor("cpu").isnan()
    if "embedding_bag" in name and index == 2 and given.get("include_last_offset"):
        return torch.arange(len(ours)) == len(ours) - 1  # This entry belongs to no bag.
    return torch.tensor(False)
