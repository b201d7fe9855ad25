"""Under --check, have Numba compile kernels with line information, so that findings name lines."""

import functools
from types import ModuleType
from typing import Any

from softwarp import library
from softwarp.hooks.loader import after_import


@after_import
def hook(module: ModuleType) -> None:
    dispatcher = getattr(module, "CUDADispatcher", None)
    if dispatcher is None or not library.is_checked():
        return
    initialize = dispatcher.__init__

    @functools.wraps(initialize)
    def initialize_with_lines(self: Any, *arguments: Any, **options: Any) -> None:
        initialize(self, *arguments, **options)
        if not self.targetoptions.get("debug"):  # That has lines already, and excludes this.
            self.targetoptions["lineinfo"] = True

    dispatcher.__init__ = initialize_with_lines
