"""Correct the line information of Triton's kernels, which faults and findings name.

Triton writes a load as several lines of inline assembly, and LLVM gives each of them the next line
of the Python source. So the `.loc` directives within such a piece are dropped.
"""

import functools
import re
from types import ModuleType
from typing import Any

from softwarp.hooks.loader import after_import

INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
LOCATION = re.compile(r"^[ \t]*\.loc\s.*$", re.MULTILINE)


@after_import
def hook(module: ModuleType) -> None:
    make_ptx = getattr(getattr(module, "CUDABackend", None), "make_ptx", None)
    if make_ptx is None:
        return

    @functools.wraps(make_ptx)
    def make_corrected_ptx(*arguments: Any, **options: Any) -> str:
        ptx = make_ptx(*arguments, **options)
        return INLINE_ASSEMBLY.sub(lambda piece: LOCATION.sub("", piece[0]), ptx)

    module.CUDABackend.make_ptx = make_corrected_ptx
