"""Put the bridge's kernels in PyTorch's dispatcher."""

import ctypes
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from softwarp import attention, fused
from softwarp.build import BuildError, Kernel
from softwarp.routes import Route, plan

PYTHON_KERNELS: dict[str, Callable[..., Any]] = {**attention.KERNELS, **fused.KERNELS}

# What `install` did with each overload. Those not listed keep PyTorch's own CUDA code.
routes: list[Route] = []

# Its kernels stay registered for as long as it lives.
_library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]


def install() -> None:
    try:
        path = Kernel(Path(torch.__file__).parent).find_or_compile()
    except BuildError as error:
        raise ImportError(f"softwarp: cannot build the PyTorch bridge: {error}") from None
    routes[:] = plan(written_in_python=PYTHON_KERNELS.keys())
    register_compiled(path)
    register_python()
    keep_cudnn_off()
    keep_cupti_off()


def register_compiled(path: Path) -> None:
    library = ctypes.PyDLL(str(path))
    library.softwarp_take_over_copies()
    register = library.softwarp_route
    register.argtypes = [ctypes.c_char_p] * 4 + [ctypes.c_bool] * 2
    register.restype = ctypes.c_char_p
    for route in routes:
        name, _, overload = route.operator.partition(".")
        words = (word.encode() for word in (name, overload, route.key, route.kernel))
        if failure := register(*words, route.checks_devices, route.widens):
            raise ImportError(f"softwarp: cannot bridge {route.operator}: {failure.decode()}")


def register_python() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Overriding a kernel makes PyTorch warn.
        for name, kernel in PYTHON_KERNELS.items():
            _library.impl(name, kernel, "CUDA")  # type: ignore[no-untyped-call]


def keep_cudnn_off() -> None:
    """Softwarp has no cuDNN, and many programs switch it on as a matter of course."""
    torch._C._set_cudnn_enabled(False)

    def ignore(arg: bool) -> None:
        pass

    torch._C._set_cudnn_enabled = ignore
    vars(type(torch.backends.cudnn))["enabled"].setter = ignore


def keep_cupti_off() -> None:
    """CUPTI crashes without the driver's private tables. The profiler then uses CUDA events."""

    def supported() -> set[torch.profiler.ProfilerActivity]:
        return {torch.profiler.ProfilerActivity.CPU}

    for module in (torch.autograd, torch.autograd.profiler):
        vars(module)["_supported_activities"] = supported
