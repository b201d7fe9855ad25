"""A failed call names its invalid argument, unless correct programs provoke that failure."""

import ctypes as c
import re

from inside import command

# From cuda.h, cublas_api.h, cudnn_graph.h, cufft.h, curand.h, nccl.h and nvml.h.
INVALID_VALUE, INVALID_CONTEXT, INVALID_DEVICE, NOT_FOUND = 1, 201, 101, 500
CUBLAS_INVALID, CUDNN_BAD_PARAM, CUFFT_INVALID, NCCL_INVALID = 7, 2000, 4, 4
NVML_UNINITIALIZED, NVML_INVALID, NVML_NOT_SUPPORTED = 1, 2, 3
MEMORY_TYPE = 2

SONAMES = {
    "cuda": "libcudart.so.13",
    "cublasLt": "libcublasLt.so.13",
    "cublas": "libcublas.so.13",
    "cudnn": "libcudnn.so.9",
    "cufft": "libcufft.so.12",
    "nccl": "libnccl.so.2",
    "nvml": "libnvidia-ml.so.1",
    "cu": "libcuda.so.1",
}
HEADERS = [
    "cuda",
    "cuda_runtime_api",
    "cublas_api",
    "cublasLt",
    "cudnn_graph",
    "cufft",
    "nccl",
    "nvml",
]
PTX = b".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u32 n) { ret; }"
OUT = c.create_string_buffer(1024)  # For any result.
size = c.c_size_t

# The function, its arguments, its status, the argument's name in NVIDIA's header, and the reason.
INVALID_CALLS = [
    ("cuDeviceGetCount", [None], INVALID_VALUE, "count", "is null"),
    ("cuDeviceComputeCapability", [OUT, None, 0], INVALID_VALUE, "minor", "is null"),
    ("cuMemAlloc_v2", [None, size(4)], INVALID_VALUE, "dptr", "is null"),
    ("cuMemAlloc_v2", [OUT, size(0)], INVALID_VALUE, "bytesize", "is 0"),
    (
        "cuMemAllocPitch_v2",
        [OUT, None, size(8), size(8), 4],
        INVALID_VALUE,
        "pPitch",
        "is null",
    ),
    (
        "cuMemAllocPitch_v2",
        [OUT, OUT, size(8), size(8), 3],
        INVALID_VALUE,
        "ElementSizeBytes",
        "must be 4, 8 or 16, not 3",
    ),
    (
        "cuMemAddressReserve",
        [OUT, size(1 << 21), size(3), size(0), size(0)],
        INVALID_VALUE,
        "alignment",
        "3 is not a power of two",
    ),
    ("cuMemcpy2D_v2", [None], INVALID_VALUE, "pCopy", "is null"),
    ("cuGraphCreate", [OUT, 6], INVALID_VALUE, "flags", "must be 0, not 0x6"),
    ("cuLaunchHostFunc", [None, None, None], INVALID_VALUE, "fn", "is null"),
    ("cudaMalloc", [None, size(4)], INVALID_VALUE, "devPtr", "is null"),
    ("cudaMallocPitch", [OUT, None, size(8), size(8)], INVALID_VALUE, "pitch", "is null"),
    ("cudaStreamCreateWithFlags", [OUT, 9], INVALID_VALUE, "flags", "9"),
    ("cudaStreamBeginCapture", [None, 7], INVALID_VALUE, "mode", "7"),
    ("cudaSetValidDevices", [OUT, -2], INVALID_VALUE, "len", "is negative (-2)"),
    ("cudaDeviceEnablePeerAccess", [0, 0], INVALID_DEVICE, "peerDevice", "0 is the current device"),
    ("cudaRuntimeGetVersion", [None], INVALID_VALUE, "runtimeVersion", "is null"),
    ("cublasGetProperty", [9, OUT], CUBLAS_INVALID, "type", "9"),
    ("cublasSetVector", [1, 0, OUT, 1, OUT, 1], CUBLAS_INVALID, "elemSize", "must be positive"),
    ("cublasLtHeuristicsCacheGetCapacity", [None], CUBLAS_INVALID, "capacity", "is null"),
    ("cudnnCreate", [None], CUDNN_BAD_PARAM, "handle", "is null"),
    ("cufftGetVersion", [None], CUFFT_INVALID, "version", "is null"),
    ("ncclGetUniqueId", [None], NCCL_INVALID, "uniqueId", "is null"),
    ("nvmlDeviceGetHandleByUUID", [None, OUT], NVML_INVALID, "uuid", "is null"),
]


def call(function, *arguments):
    soname = next(soname for prefix, soname in SONAMES.items() if function.startswith(prefix))
    return c.CDLL(soname)[function](*arguments)


def make_invalid_calls():
    assert call("cudaSetDevice", 0) == call("nvmlInit_v2") == 0
    for function, arguments, status, *_ in INVALID_CALLS:
        assert call(function, *arguments) == status, function


def test_each_message_names_the_argument_as_nvidias_header_does(run, nvcc):
    include = nvcc.parents[1] / "include"
    text = "".join((include / f"{name}.h").read_text(errors="replace") for name in HEADERS)
    lines = run(*command(make_invalid_calls)).stderr.splitlines()
    for line, (function, _, _, name, reason) in zip(lines, INVALID_CALLS, strict=True):
        assert line.startswith(f"softwarp: {function}: ") and f"{name} {reason}" in line, line
        assert re.search(rf"\b{function.removesuffix('_v2')}\([^()]*\b{name}\b", text), function


def probe():
    card, module, kernel = c.c_void_p(), c.c_void_p(), c.c_void_p()
    assert call("nvmlDeviceGetCount_v2", OUT) == NVML_UNINITIALIZED
    assert call("nvmlInit_v2") == call("nvmlDeviceGetHandleByIndex_v2", 0, c.byref(card)) == 0
    assert call("nvmlDeviceGetNvLinkState", card, 17, OUT) == NVML_NOT_SUPPORTED  # It has 12.

    assert call("cuInit", 0) == 0
    assert call("cuCtxGetDevice", OUT) == call("cuCtxPopCurrent_v2", OUT) == INVALID_CONTEXT
    assert call("cuGetProcAddress_v2", b"cuInit", OUT, 99000, size(0), None) == INVALID_VALUE

    assert call("cudaSetDevice", 0) == call("cuModuleLoadData", c.byref(module), PTX) == 0
    assert call("cuModuleGetFunction", c.byref(kernel), module, b"k") == 0
    assert call("cuPointerGetAttribute", OUT, MEMORY_TYPE, OUT) == INVALID_VALUE
    assert call("cuMemGetAddressRange_v2", OUT, OUT, OUT) == NOT_FOUND
    assert call("cuModuleGetGlobal_v2", OUT, OUT, module, b"absent") == NOT_FOUND
    assert call("cuFuncGetParamInfo", kernel, size(1), OUT, OUT) == INVALID_VALUE

    log = c.create_string_buffer(25600)
    assert call("cuLogsDumpToMemory", None, log, c.byref(size(len(log))), 0) == 0
    print(log.value.decode())


def test_probes_print_nothing_but_reach_the_error_log(run):
    result = run(*command(probe), options=["--gpu", "a100"])
    assert result.stderr == ""
    assert "has no variable 'absent'" in result.stdout
    assert "paramIndex is 1, but the kernel has 1 parameters" in result.stdout
