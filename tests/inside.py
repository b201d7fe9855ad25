"""Runs a function of a test file in a process of its own, where it may load CUDA libraries."""

import inspect
import sys
from pathlib import Path


def command(function, *arguments):
    """The command that calls `function` with these strings. A failed assertion makes it fail."""
    folder = str(Path(__file__).parent)
    code = (
        f"import runpy, sys; sys.path.append({folder!r}); "
        f"runpy.run_path({inspect.getfile(function)!r})[{function.__name__!r}](*sys.argv[1:])"
    )
    return [sys.executable, "-c", code, *map(str, arguments)]
