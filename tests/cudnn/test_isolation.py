"""Softwarp's oneDNN stays apart from a program's own, and outlasts the program's destructors."""

import ctypes as c
import os
from pathlib import Path

import numpy as np
import pytest
from cudnn.library import Cudnn
from cudnn.library import scalar as one
from cudnn.reference import Window
from cudnn.test_convolution import describe
from decoy import build_decoy
from inside import command


def convolve_ones(dnn):
    x, w = dnn.tensor(np.ones((1, 16, 9, 9))), dnn.filter(np.ones((16, 16, 3, 3)))
    y = dnn.tensor(np.zeros((1, 16, 7, 7)))
    settings = describe(dnn, Window((0, 0), (0, 0), (1, 1), (1, 1)))
    dnn.run("ConvolutionForward", one(1), x, w, settings, 1, None, 0, one(0), y)
    assert (y.read() == 16 * 3 * 3).all()


def convolve_beside(decoy, folder, order):
    if order == "program first":
        c.CDLL(decoy, os.RTLD_GLOBAL)
    convolve_ones(Cudnn(folder))
    # LD_LIBRARY_PATH leads to the decoy, unless a loaded library has its name.
    assert hasattr(c.CDLL("libdnnl.so.3"), "is_decoy")


@pytest.mark.parametrize("order", ["program first", "program last"])
def test_a_programs_onednn_is_neither_used_nor_replaced(run, build_dir, tmp_path, order):
    symbols = ["dnnl_engine_create", "dnnl_memory_desc_get_size", "dnnl_primitive_execute"]
    decoy = build_decoy(tmp_path, "libdnnl.so.3", symbols)
    scenario = command(convolve_beside, decoy, build_dir / "lib", order)
    run(*scenario, env={"LD_LIBRARY_PATH": str(tmp_path)})


def exit_with_work_queued(library):
    c.CDLL(library).start()


def test_a_destructor_can_use_cudnn_and_cublas_at_exit(run, build_dir, tmp_path):
    source, library = Path(__file__).with_name("work_at_exit.c"), tmp_path / "libwork.so"
    flags = ["-shared", "-fPIC", "-w", f"-I{build_dir}/sdk/cuda13/include"]
    run("cc", *flags, source, "-lcudnn", "-lcublas", "-lcudart", "-o", library)
    result = run(*command(exit_with_work_queued, library))
    assert (result.stdout.split(), result.stderr) == ([f"{32 * 9}", f"{24 * 9}", "300"], "")
