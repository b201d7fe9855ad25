"""Decide which kernel replaces each of PyTorch's CUDA kernels.

The rules read the dispatcher's tables and the operators' schemas, so they also cover operators that
later releases add. The lists are the exceptions.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from importlib.resources import files
from typing import NamedTuple

import torch

# Operators in other namespaces (collectives, extensions) keep their kernels, which run on
# Softwarp's libraries and engine.
NAMESPACES = ("aten::", "quantized::", "quantization::", "fsdp::")

# PyTorch's domain libraries, whose wheels have no PTX either.
DOMAIN_LIBRARIES = ("torchvision::", "torchaudio::")

# Operators whose CUDA code calls cuBLAS or cuDNN. They keep it.
LIBRARY_CALLS = re.compile(
    r"(add|badd|)b?mm_?|addmv_?|v?dot|_addmm_activation|_int_mm|_scaled_(add)?mm(_v2|_)?"
    r"|_?cudnn_\w+"
)

# Operators that launch no kernel: they allocate, handle metadata, or call other operators.
KERNEL_FREE = re.compile(
    r"_?empty\w*|_efficientzerotensor|(sparse_)?resize\w*|set_|is_set_to|is_same_size|record_stream"
    r"|_fused_sdp_choice|_use_\w+_ctc_loss|_to_copy|copy_\w*|clone|zeros"
    r"|_sparse_\w+_tensor\w*|_coalesced_|is_coalesced|_dim[IV]|_nnz|(dense|sparse)_dim"
    r"|_nested_tensor_(size|strides|storage_offsets)|_nested_get_\w+|q_\w+|qscheme"
    r"|_scaled_dot_product_(flash|efficient|cudnn)_attention(_backward)?"
)

# These random operators keep their CUDA code, which launches its kernels through DispatchStubs that
# the bridge overrides. Those in RANDOM are replaced whole, by csrc/random/operators.cpp.
RANDOM_STUBS = re.compile(
    r"(uniform|log_normal|cauchy|geometric|exponential|random)_|(normal|bernoulli)_?|multinomial"
)
RANDOM = re.compile(
    r"native_dropout(_backward)?|_fused_dropout|_masked_scale|_fill_mem_eff_dropout_mask_"
    r"|rrelu_with_noise_?|randperm|poisson|_standard_gamma|_sample_dirichlet|binomial"
)

# Operators that need the CPU fallback although they have no kernel for the CPU dispatch key. For a
# CUDA tensor, their shared kernel would launch a GPU kernel without going through the dispatcher.
FORCED_FALLBACKS = (
    "aten::conj_physical_",
    "aten::kaiser_window",
    "aten::kaiser_window.beta",
    "aten::kaiser_window.periodic",
    "aten::ldexp.Tensor",
    "aten::ldexp.out",
    "aten::ldexp_",
    "aten::mode.values",
)
CONVOLUTIONS = ("aten::_convolution", "aten::convolution_backward")

# These have no CUDA kernels for 16-bit floats, so the fallback must not widen those to fp32.
SOLVERS = re.compile(r"_?linalg_\w+|\w*cholesky\w*|geqrf|ormqr|lu_unpack|triangular_solve")

KEYS = ("CUDA", "SparseCUDA", "SparseCsrCUDA", "QuantizedCUDA", "NestedTensorCUDA")

has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key


class Route(NamedTuple):
    """One registration, for softwarp_register_kernel in csrc/dispatch/registration.cpp."""

    operator: str  # Such as "aten::add.out".
    key: str  # The dispatch key whose kernel is replaced.
    kernel: str  # "fallback", "convolution", "random", "refuse", or a composite's dispatch key.
    checks_devices: bool = False  # This and the next are explained in csrc/common/operator.h.
    widens: bool = True


def plan(written_in_python: Mapping[str, Collection[str]]) -> Iterator[Route]:
    device_checked = device_checked_overloads()
    for operator in FORCED_FALLBACKS:
        # Where a release decomposes it above autograd, that decomposition gives its gradient too.
        if not has_kernel(operator, "CompositeImplicitAutograd"):
            yield Route(operator, "CUDA", "fallback")
    yield from (Route(operator, "CUDA", "convolution") for operator in CONVOLUTIONS)
    for key in KEYS:
        taken = {*written_in_python.get(key, ())}
        if key == "CUDA":
            taken.update(FORCED_FALLBACKS, CONVOLUTIONS)
        for operator in torch._C._dispatch_get_registrations_for_dispatch_key(key):
            if not operator.startswith(NAMESPACES) or operator in taken:
                continue
            name = operator.partition("::")[2].partition(".")[0]
            if KERNEL_FREE.fullmatch(name) or (key == "CUDA" and LIBRARY_CALLS.fullmatch(name)):
                continue
            # On sparse and nested tensors, the random operators call their dense forms.
            if RANDOM_STUBS.fullmatch(name) or (key != "CUDA" and RANDOM.fullmatch(name)):
                continue
            if kernel := "random" if RANDOM.fullmatch(name) else choose_kernel(operator, key):
                checks_devices = key == "CUDA" and operator in device_checked
                yield Route(operator, key, kernel, checks_devices, not SOLVERS.fullmatch(name))


def plan_domain_libraries() -> Iterator[Route]:
    for operator in torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"):
        if operator.startswith(DOMAIN_LIBRARIES) and (kernel := choose_kernel(operator, "CUDA")):
            yield Route(operator, "CUDA", kernel)


def choose_kernel(operator: str, key: str) -> str | None:
    name, _, overload = operator.partition(".")
    schema = torch._C._get_schema(name, overload)
    aliases = [result.alias_info for result in schema.returns]
    if any(alias is not None and not alias.is_write for alias in aliases):
        return None  # A view.
    # The CPU's generator would give other numbers than a card's.
    is_random = any(argument.name == "generator" for argument in schema.arguments)
    if has_kernel(operator, key.replace("CUDA", "CPU")) and not is_random:
        # A structured operator's composite kernel allocates the results on the card and calls the
        # `out` overload, so the CPU kernel writes them in place.
        structured = "CompositeExplicitAutogradNonFunctional"
        if key == "CUDA" and not any(aliases) and has_kernel(operator, structured):
            return structured
        return "fallback"
    for composite in ("CompositeExplicitAutograd", "CompositeImplicitAutograd"):
        if has_kernel(operator, composite):
            return composite
    return "refuse"


def device_checked_overloads() -> set[str]:
    """The overloads whose generated CUDA wrapper checks that all tensors are on one device.

    Those with `device_check: NoCheck` leave it to their kernels, which accept CPU scalars.
    """
    table = files("torchgen").joinpath("packaged/ATen/native/native_functions.yaml").read_text()
    entries = table.split("\n- func: ")[1:]
    return {
        "aten::" + entry.partition("(")[0]
        for entry in entries
        if "\n  device_check: NoCheck" not in entry
    }
