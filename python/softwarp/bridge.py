"""Put the bridge's kernels in PyTorch's dispatcher."""

import ctypes
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from softwarp import attention, detours, fused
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
    detours.avoid_cudnn()
    detours.avoid_cupti()
    detours.avoid_nccl()


def register_compiled(path: Path) -> None:
    try:
        library = ctypes.PyDLL(str(path))
    except OSError as error:
        raise ImportError(
            f"softwarp: cannot load the bridge into PyTorch {torch.__version__}: {error}; "
            "delete that file if it is damaged, or use PyTorch 2.8 or later"
        ) from None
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
