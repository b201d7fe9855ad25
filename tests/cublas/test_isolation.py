"""Softwarp's OpenBLAS and a host program's own stay apart."""

import re
import sys

import pytest

# The host's copy is the very release that Softwarp's was made from: the same names throughout.
PROGRAM = """
import ctypes, os, sys
tests, folder, original, order = sys.argv[1:]
sys.path.insert(0, tests)
from cublas.library import F32, Blas, np, scalar

def load_host_copy():
    host = ctypes.CDLL(original, os.RTLD_GLOBAL)
    host.scipy_openblas_set_num_threads(3)
    return host

host = load_host_copy() if order == "host first" else None
blas = Blas(folder, 13)
ones = np.ones((200, 200), F32)
a, c = blas.upload(ones), blas.upload(ones)
blas.call("Sgemm_v2", 0, 0, 200, 200, 200, scalar(1), a, 200, a, 200, scalar(1), c, 200)
assert (blas.download(c, ones) == 201).all()
if host is None:
    assert not hasattr(ctypes.CDLL(None), "scipy_cblas_sgemm")
    host = load_host_copy()
ours = ctypes.CDLL(f"{folder}/softwarp/libopenblas.so", os.RTLD_NOLOAD)
assert ctypes.CDLL("libscipy_openblas.so")._handle == host._handle != ours._handle
print(host.scipy_openblas_get_num_threads(), ours.scipy_openblas_get_num_threads())
"""


@pytest.mark.parametrize("order", ["host first", "host last"])
def test_neither_copy_binds_to_the_other(run, root_dir, build_dir, order):
    sdk = re.search(r"^SOFTWARP_SDK:\w+=(.*)", (build_dir / "CMakeCache.txt").read_text(), re.M)[1]
    arguments = [root_dir / "tests", build_dir / "lib", f"{sdk}/openblas/lib/libscipy_openblas.so"]
    trace = ["env", "LD_DEBUG=bindings", "LD_BIND_NOW=1"]
    result = run(*trace, sys.executable, "-c", PROGRAM, *arguments, order)
    assert result.stdout == "3 1\n"
    bindings = set(re.findall(r"binding file \S*/(\S+) \[0\] to \S*/(\S+)", result.stderr))
    targets = {target for source, target in bindings if source == "libopenblas.so"}
    assert "libc.so.6" in targets
    assert {target for target in targets if "blas" in target} <= {"libopenblas.so"}
    assert {source for source, target in bindings if target == "libopenblas.so"} <= {
        "libopenblas.so"
    }
