"""Wrap the loader of `torch`, so that the bridge is in place when `import torch` returns."""

import contextlib
import functools
import os
from collections.abc import Iterator
from types import ModuleType

from softwarp import library
from softwarp.hooks.loader import after_import

# Without these, torch._native overrides some operators with kernels in Triton and other languages.
# It reads them once, as it is imported.
NO_NATIVE_OVERRIDES = {"TORCH_DISABLE_NATIVE_JIT": "1", "TORCH_DISABLE_NATIVE_AOT": "1"}


@functools.cache
def activate(torch: ModuleType) -> None:
    """Prepares an imported PyTorch for Softwarp, once, if it is a CUDA build."""
    # A user's own torch.py has no version module.
    if getattr(getattr(torch, "version", None), "cuda", None) is None or not library.is_loaded():
        return
    # A dry run launches PyTorch's own kernels too, so that it allocates as on a card.
    dry = library.core().softwarp_dry_run()
    if dry or os.environ.get("SOFTWARP_TORCH") == "kernels":
        from softwarp.bridge.native_kernels import prepare

        prepare(dry=bool(dry))
    else:
        from softwarp.bridge.registration import install

        install()


@contextlib.contextmanager
def default_environment(settings: dict[str, str]) -> Iterator[None]:
    """Sets those variables that the user has not set, and removes them again."""
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


hook = after_import(activate, during=lambda: default_environment(NO_NATIVE_OVERRIDES))
