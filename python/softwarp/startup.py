"""Wrap `import torch`, so that the bridge is in place when the import returns."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

from softwarp.presence import runs_on_softwarp

# Read once, while torch is imported. A value that the user has set is kept.
IMPORT_SETTINGS = {
    # PyTorch would put kernels written in Triton and other languages in front of some operators.
    "TORCH_DISABLE_NATIVE_JIT": "1",
    "TORCH_DISABLE_NATIVE_AOT": "1",
}


class TorchLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with default_environment(IMPORT_SETTINGS):
            super().exec_module(module)
        switch_on(module)


def hook(spec: ModuleSpec) -> ModuleSpec:
    if spec.origin is not None and isinstance(spec.loader, SourceFileLoader):
        spec.loader = TorchLoader(spec.name, spec.origin)
    return spec


def catch_up(torch: ModuleType) -> None:
    """For an import that began before the hook was in place."""
    spec = torch.__spec__
    if spec is None or not getattr(spec, "_initializing", False):
        switch_on(torch)
        return
    settings = contextlib.ExitStack()
    settings.enter_context(default_environment(IMPORT_SETTINGS))

    class WatchedSpec(ModuleSpec):
        """importlib clears `_initializing` as the last step of an import, even a failed one."""

        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name == "_initializing":
                self.__class__ = ModuleSpec  # type: ignore[assignment]
                settings.close()
                if "torch" in sys.modules:
                    switch_on(torch)

    spec.__class__ = WatchedSpec


def switch_on(torch: ModuleType) -> None:
    # A user's own torch.py has no version module.
    if getattr(getattr(torch, "version", None), "cuda", None) is None or not runs_on_softwarp():
        return
    # A dry run launches PyTorch's own kernels too, so that it allocates as on a card.
    dry = ctypes.CDLL("libsoftwarp.so", mode=os.RTLD_NOLOAD).softwarp_dry_run()
    if dry or os.environ.get("SOFTWARP_TORCH") == "kernels":
        from softwarp.own_kernels import prepare

        prepare(dry=bool(dry))
    else:
        from softwarp.bridge import install

        install()


@contextlib.contextmanager
def default_environment(settings: dict[str, str]) -> Iterator[None]:
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
