"""The C functions of liblowbit.so, which is installed two folders above this package."""

import ctypes
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

KINDS = {1: "invalid argument", 2: "unsupported", 3: "file", 4: "cuda", 5: "out of host memory"}


class Error(RuntimeError):
    """The message names the cause. `kind` is one of the values of KINDS, or "internal"."""

    def __init__(self, message: str, kind: str = KINDS[1]) -> None:
        super().__init__(message)
        self.kind = kind


def require(holds: bool, message: str) -> None:
    if not holds:
        raise Error(message)


def index_of(what: str, value: object, choices: Sequence[object]) -> int:
    """The index of `value` in `choices`, which is the value of the C enum."""
    require(value in choices, f"{what} is {value}, not one of {', '.join(map(str, choices))}")
    return choices.index(value)


class Matrix(ctypes.Structure):
    """orth_matrix_t"""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int),
        ("rows", ctypes.c_int64),
        ("columns", ctypes.c_int64),
        ("stride", ctypes.c_int64),
    )


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Path(__file__).resolve().parents[2] / "liblowbit.so"))
    loaded.orth_last_error.restype = ctypes.c_char_p
    return loaded


def call(name: str, *arguments: Any) -> None:
    """A Python int is passed as a C int, so anything wider must come as a ctypes value."""
    for argument in arguments:
        if isinstance(argument, int) and not -(2**31) <= argument < 2**31:
            raise Error(f"a size of {argument} does not fit 32 bits")
    function = getattr(library(), name, None)
    if function is None:
        raise Error("this build of lowbit has no FP4; that needs CUDA 12.8 or later", KINDS[2])
    if status := function(*arguments):
        message = library().orth_last_error().decode(errors="replace")
        raise Error(message, KINDS.get(status, "internal"))


def ask_size(name: str, *arguments: Any) -> int:
    size = ctypes.c_size_t()
    call(name, *arguments, ctypes.byref(size))
    return size.value
