"""The messages of failed calls reach cuLogs* and cudaLogs*, as cuda.h describes those."""

import ctypes as c
from pathlib import Path

import pytest
from inside import command

INVALID_VALUE = 1
CAPACITY = 25600
CALLBACK = c.CFUNCTYPE(None, c.c_void_p, c.c_int, c.POINTER(c.c_char), c.c_size_t)
both_apis = pytest.mark.parametrize(
    "api", [("libcuda.so.1", "cuLogs"), ("libcudart.so.13", "cudaLogs")], ids=lambda api: api[1]
)


def names(text):
    return [line.partition(":")[0] for line in text.splitlines()]


def listen(soname, prefix):
    library, cuda, heard = c.CDLL(soname), c.CDLL("libcuda.so.1"), []

    @CALLBACK
    def callback(data, level, message, length):
        heard.append((data, level, *names(message[:length].decode())))
        cuda.cuGLCtxCreate()  # A failure in here must not call it again.

    handle = c.c_void_p()
    assert library[prefix + "RegisterCallback"](None, None, None) == INVALID_VALUE
    assert library[prefix + "RegisterCallback"](callback, c.c_void_p(7), c.byref(handle)) == 0
    cuda.cuGLInit()
    cuda.cuGLInit()
    assert [library[prefix + "UnregisterCallback"](handle) for _ in range(2)] == [0, INVALID_VALUE]
    cuda.cuGLInit()
    assert heard == [(7, 0, "cuGLInit")] * 2


@both_apis
def test_a_callback_hears_every_failure_until_it_is_removed(run, api):
    assert run(*command(listen, *api)).stderr.count("cuGLInit") == 1


def dump(soname, prefix, path):
    library, cuda = c.CDLL(soname), c.CDLL("libcuda.so.1")

    def read(iterator, capacity=CAPACITY):
        buffer, size = c.create_string_buffer(b"?" * capacity, capacity), c.c_size_t(capacity)
        code = library[prefix + "DumpToMemory"](iterator, buffer, c.byref(size), 0)
        assert size.value == (len(buffer.value) if code == 0 else 0)
        return code or buffer.value.decode()

    iterator = c.pointer(c.c_uint())
    assert read(None) == ""
    cuda.cuGLInit()
    assert library[prefix + "Current"](iterator, 0) == 0
    cuda.cuGLCtxCreate()
    cuda.cuGLGetDevices()
    everything = read(None)
    assert names(everything) == ["cuGLInit", "cuGLCtxCreate", "cuGLGetDevices"]
    assert read(None, len(everything) + 1) == everything
    assert names(read(None, len(everything)))[1:] == ["cuGLCtxCreate", "cuGLGetDevices"]
    assert "left out" in names(read(None, len(everything)))[0]
    assert read(iterator, 20) == read(c.pointer(c.c_uint(99))) == INVALID_VALUE
    failed_dumps = [prefix + "DumpToMemory"] * 2
    assert names(read(iterator)) == ["cuGLCtxCreate", "cuGLGetDevices", *failed_dumps]
    assert read(iterator) == ""

    for function in (cuda.cuGLInit, cuda.cuGLGetDevices):
        function()
        assert library[prefix + "DumpToFile"](iterator, path.encode(), 0) == 0
    assert names(Path(path).read_text()) == ["cuGLInit", "cuGLGetDevices"]
    assert library[prefix + "DumpToFile"](None, f"{path}/below".encode(), 0) == INVALID_VALUE

    for _ in range(1000):
        cuda.cuGLInit()
    cuda.cuGLCtxCreate()
    kept = read(iterator, 4 * CAPACITY)
    assert CAPACITY - 200 < len(kept) < CAPACITY
    assert "left out" in names(kept)[0]
    assert names(kept)[-1] == "cuGLCtxCreate"


@both_apis
def test_dumps_advance_keep_the_newest_and_mark_a_gap(run, api, tmp_path):
    assert "below: Not a directory" in run(*command(dump, *api, tmp_path / "log")).stderr
