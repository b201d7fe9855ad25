"""Point cuda-python's runtime module at Softwarp's runtime.

The module holds NVIDIA's runtime, stripped, so its functions cannot be found and replaced. But
every caller takes their addresses from the module's Cython export table, where they have CUDA's
prototypes.
"""

import ctypes
import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType

from softwarp.presence import runs_on_softwarp


class RuntimeLoader(ExtensionFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        # In CUDA 12 some names stand for other symbols. Its first call then gets a message.
        if getattr(sys.modules["cuda.bindings"], "__version__", "").startswith("13."):
            redirect(getattr(module, "__pyx_capi__", {}))


def hook(spec: ModuleSpec) -> ModuleSpec:
    if spec.origin is not None and isinstance(spec.loader, ExtensionFileLoader):
        spec.loader = RuntimeLoader(spec.name, spec.origin)
    return spec


def redirect(capsules: dict[str, object]) -> None:
    try:
        runtime = ctypes.CDLL("libcudart.so.13")
    except OSError:
        return
    if not runs_on_softwarp():
        return
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
    set_pointer = prototype(("PyCapsule_SetPointer", ctypes.pythonapi))
    per_thread = int(os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "0"))
    for name, capsule in capsules.items():
        symbols = [
            name[1:] + suffix for suffix in (("_ptsz", "_ptds", "") if per_thread else ("",))
        ]
        if symbol := next((each for each in symbols if hasattr(runtime, each)), None):
            set_pointer(capsule, runtime[symbol])
