"""Decide how each of PyTorch's CUDA operators runs.

The rules read the dispatcher and the operators' schemas, so they hold for operators that this file
has never heard of. The lists are the exceptions.
"""

import re
from collections.abc import Collection, Iterator
from importlib.resources import files
from typing import NamedTuple

import torch

# Others (collectives, extensions) bring kernels that Softwarp's libraries and engine run.
NAMESPACES = ("aten::", "quantized::", "quantization::")

# Operators that reach cuBLAS.
MATRIX_PRODUCTS = re.compile(
    r"(add|badd|)b?mm_?|addmv_?|v?dot|_addmm_activation|_int_mm|_scaled_(add)?mm(_v2|_)?"
)

# Operators that launch no kernel: they allocate, or deal in sizes, strides and parts.
BOOKKEEPING = re.compile(
    r"_?empty\w*|_efficientzerotensor|(sparse_)?resize\w*|set_|is_set_to|is_same_size|record_stream"
    r"|_fused_sdp_choice|_use_\w+_ctc_loss|_to_copy|copy_\w*|clone|zeros"
    r"|_sparse_\w+_tensor\w*|_coalesced_|is_coalesced|_dim[IV]|_nnz|(dense|sparse)_dim"
    r"|_nested_tensor_(size|strides|storage_offsets)|_nested_get_\w+|q_\w+|qscheme"
)

# Operators that go to the host although they have no kernel that is the CPU's alone. On a card
# they would choose a backend or launch a kernel without asking the dispatcher.
WHOLE_ON_HOST = (
    "aten::_convolution",
    "aten::convolution_backward",
    "aten::ldexp.Tensor",
    "aten::ldexp.out",
    "aten::ldexp_",
    "aten::mode.values",
    "aten::_scaled_dot_product_flash_attention_for_cpu",
    "aten::_scaled_dot_product_flash_attention_for_cpu_backward",
)

# A card has no kernels for 16-bit floats here either.
SOLVERS = re.compile(r"_?linalg_\w+|\w*cholesky\w*|geqrf|ormqr|lu_unpack|triangular_solve")

KEYS = ("CUDA", "SparseCUDA", "SparseCsrCUDA", "QuantizedCUDA", "NestedTensorCUDA")

has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key


class Route(NamedTuple):
    operator: str  # Such as "aten::add.out".
    key: str  # The dispatch key whose kernel is replaced.
    kernel: str  # "host", "refuse", or the dispatch key of a composite kernel.
    checks_devices: bool = False
    widens: bool = True


def plan(written_in_python: Collection[str]) -> Iterator[Route]:
    strict = strict_about_devices()
    for operator in WHOLE_ON_HOST:
        # In releases where it is made of other operators, so is its gradient.
        if not has_kernel(operator, "CompositeImplicitAutograd"):
            yield Route(operator, "CUDA", "host")
    taken = {*WHOLE_ON_HOST, *written_in_python}
    for key in KEYS:
        for operator in torch._C._dispatch_get_registrations_for_dispatch_key(key):
            if not operator.startswith(NAMESPACES) or (key == "CUDA" and operator in taken):
                continue
            name = operator.partition("::")[2].partition(".")[0]
            if BOOKKEEPING.fullmatch(name) or (key == "CUDA" and MATRIX_PRODUCTS.fullmatch(name)):
                continue
            if kernel := choose_kernel(operator, key):
                checks_devices = key == "CUDA" and operator in strict
                yield Route(operator, key, kernel, checks_devices, not SOLVERS.fullmatch(name))


def choose_kernel(operator: str, key: str) -> str | None:
    name, _, overload = operator.partition(".")
    aliases = [result.alias_info for result in torch._C._get_schema(name, overload).returns]
    if any(alias is not None and not alias.is_write for alias in aliases):
        return None  # A view.
    if has_kernel(operator, key.replace("CUDA", "CPU")):
        # This composite allocates the results on the card and calls the `out` overload, so the CPU
        # kernel writes them in place.
        structured = "CompositeExplicitAutogradNonFunctional"
        if key == "CUDA" and not any(aliases) and has_kernel(operator, structured):
            return structured
        return "host"
    for composite in ("CompositeExplicitAutograd", "CompositeImplicitAutograd"):
        if has_kernel(operator, composite):
            return composite
    return "refuse"


def strict_about_devices() -> set[str]:
    """The overloads whose generated CUDA wrapper wants every tensor on one card.

    The others leave it to their kernels, which let CPU scalars in.
    """
    table = files("torchgen").joinpath("packaged/ATen/native/native_functions.yaml").read_text()
    entries = table.split("\n- func: ")[1:]
    return {
        "aten::" + entry.partition("(")[0]
        for entry in entries
        if "\n  device_check: NoCheck" not in entry
    }
