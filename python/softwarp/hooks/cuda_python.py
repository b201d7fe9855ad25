"""Point cuda-python's runtime module at Softwarp's runtime.

The module links NVIDIA's runtime statically and is stripped, so the loader cannot find its
functions to patch them. But every caller takes their addresses from the module's Cython export
table, `__pyx_capi__`, where they have CUDA's prototypes.
"""

import ctypes
import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType

from softwarp import library


class RuntimeLoader(ExtensionFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        # CUDA 12's headers map some names to other symbols (such as *_v2), so its table is left
        # alone. The first call into that runtime is then refused with a message.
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
    if not library.is_loaded():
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
