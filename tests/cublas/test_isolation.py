"""Softwarp's OpenBLAS and a host program's own stay apart."""

import ctypes
import os
import re

import inside
import numpy as np
import pytest
from cublas.library import F32, Blas, scalar


def multiply_beside(original, folder, order):
    """The host's copy is the release that Softwarp's was made from, with all the same names."""

    def load_host_copy():
        host = ctypes.CDLL(original, os.RTLD_GLOBAL)
        host.scipy_openblas_set_num_threads(3)
        return host

    host = load_host_copy() if order == "host first" else None
    blas, ones = Blas(folder, 13), np.ones((200, 200), F32)
    a, c = blas.upload(ones), blas.upload(ones)
    blas.call("Sgemm_v2", 0, 0, 200, 200, 200, scalar(1), a, 200, a, 200, scalar(1), c, 200)
    assert (blas.download(c, ones) == 201).all()
    if host is None:
        assert not hasattr(ctypes.CDLL(None), "scipy_cblas_sgemm")
        host = load_host_copy()
    ours = ctypes.CDLL(f"{folder}/softwarp/libopenblas.so", os.RTLD_NOLOAD)
    assert ctypes.CDLL("libscipy_openblas.so")._handle == host._handle != ours._handle
    assert (host.scipy_openblas_get_num_threads(), ours.scipy_openblas_get_num_threads()) == (3, 1)


@pytest.mark.parametrize("order", ["host first", "host last"])
def test_neither_copy_binds_to_the_other(run, build_dir, order):
    original = build_dir / "sdk/openblas/lib/libscipy_openblas.so"
    command = inside.command(multiply_beside, original, build_dir / "lib", order)
    result = run("env", "LD_DEBUG=bindings", "LD_BIND_NOW=1", *command)
    bindings = set(re.findall(r"binding file \S*/(\S+) \[0\] to \S*/(\S+)", result.stderr))
    targets = {target for source, target in bindings if source == "libopenblas.so"}
    assert "libc.so.6" in targets
    assert {target for target in targets if "blas" in target} <= {"libopenblas.so"}
    assert {source for source, target in bindings if target == "libopenblas.so"} <= {
        "libopenblas.so"
    }
