"""Softwarp's OpenBLAS and a program's own BLAS stay apart."""

import ctypes
import os
import subprocess

import inside
import numpy as np
import pytest
from cublas.library import F32, Blas, scalar
from decoy import build_decoy


def multiply_beside(decoy, folder, order):
    if order == "program first":
        ctypes.CDLL(decoy, os.RTLD_GLOBAL)
    blas, ones = Blas(folder, 13), np.ones((200, 200), F32)
    a, c = blas.upload(ones), blas.upload(ones)
    blas.call("Sgemm_v2", 0, 0, 200, 200, 200, scalar(1), a, 200, a, 200, scalar(1), c, 200)
    assert (blas.download(c, ones) == 201).all()
    # LD_LIBRARY_PATH leads to the decoy, unless a loaded library has its name.
    assert hasattr(ctypes.CDLL("libopenblas.so.0"), "is_decoy")


@pytest.mark.parametrize("order", ["program first", "program last"])
def test_a_programs_openblas_is_neither_used_nor_replaced(run, build_dir, tmp_path, order):
    symbols = ["sgemm_", "blas_memory_alloc", "gotoblas_dynamic_init", "openblas_set_num_threads"]
    decoy = build_decoy(tmp_path, "libopenblas.so.0", symbols)
    command = inside.command(multiply_beside, decoy, build_dir / "lib", order)
    run(*command, env={"LD_LIBRARY_PATH": str(tmp_path)})


def test_no_symbol_of_openblas_is_exported(build_dir):
    module = build_dir / "lib/softwarp/libopenblas.so"
    listing = subprocess.check_output(["nm", "-D", "--defined-only", module], text=True)
    assert [line.split()[-1] for line in listing.splitlines()] == ["softwarp_start_openblas"]
