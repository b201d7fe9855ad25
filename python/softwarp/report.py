"""Write the report from inside a run."""

import ctypes
import os

from softwarp import library


def write(path: str | os.PathLike[str] | None = None) -> None:
    """Write the report as it stands to `path`, or else to the file that `--report` names."""
    ctypes.CDLL("libcuda.so.1")
    if library.core().softwarp_write_report(None if path is None else os.fsencode(path)) != 0:
        raise OSError("Softwarp wrote no report; its message on standard error says why")
