"""Which APIs exist, which headers describe them, and which libraries export them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Api:
    """One set of functions. `name` is its folder under src/api and its C++ namespace."""

    name: str
    sdk: str  # Folder of the SDK that holds the headers.
    prefix: str  # A regular expression for the start of a function's name.
    status: str  # The type of its error codes.
    family: str  # The enumerator of api::entry::Family that maps errors to those codes.
    headers: tuple[str, ...]  # What definitions are compiled against.
    # Further preprocessor runs, which reveal old versions and rarely used headers.
    hidden: tuple[tuple[str, ...], ...]
    # An API whose definitions serve this one too, where the prototypes agree.
    base: str | None = None


@dataclass(frozen=True)
class Library:
    """One thin library."""

    stem: str
    major: int
    api: str
    versioned: bool = False  # Whether NVIDIA gives its symbols the soname as their version.
    selects: str = ""  # A regular expression for its share of the API's names.

    @property
    def soname(self) -> str:
        return f"lib{self.stem}.so.{self.major}"


_INTERNAL = "#define __CUDA_API_VERSION_INTERNAL"
_DRIVER = ("cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h")
_RUNTIME = ("cuda_runtime_api.h", "cuda_gl_interop.h", "cuda_egl_interop.h", "cuda_vdpau_interop.h")
_RUNTIME_PREFIX = "(?:__)?cuda[A-Z]"

APIS = (
    Api("driver", "cuda13", "cu[A-Z]", "CUresult", "Driver", _DRIVER[:2], ((_INTERNAL, *_DRIVER),)),
    Api(
        "runtime",
        "cuda13",
        _RUNTIME_PREFIX,
        "cudaError_t",
        "Runtime",
        ("cuda_runtime_api.h", "cuda_profiler_api.h"),
        ((_INTERNAL, *_RUNTIME),),
    ),
    Api(
        "runtime12",
        "cuda12",
        _RUNTIME_PREFIX,
        "cudaError_t",
        "Runtime",
        ("cuda_runtime_api.h",),
        ((_INTERNAL, *_RUNTIME), ("../../cuda13/include/cuda_profiler_api.h",)),
        base="runtime",
    ),
    Api(
        "nvml",
        "cuda13",
        "nvml[A-Z]",
        "nvmlReturn_t",
        "Nvml",
        ("nvml.h",),
        (("#define NVML_NO_UNVERSIONED_FUNC_DEFS", "nvml.h"),),
    ),
    Api(
        "cublas",
        "cuda13",
        "cublas[A-Z]",
        "cublasStatus_t",
        "Cublas",
        ("cublas_v2.h", "cublasLt.h", "cublasXt.h"),
        (("cublas.h",),),
    ),
)

LIBRARIES = (
    Library("cuda", 1, "driver"),
    Library("cudart", 12, "runtime12", versioned=True),
    Library("cudart", 13, "runtime", versioned=True),
    Library("nvidia-ml", 1, "nvml"),
    *(Library("cublas", major, "cublas", True, "(?!cublasLt)") for major in (12, 13)),
    *(Library("cublasLt", major, "cublas", True, "cublasLt") for major in (12, 13)),
)

# Headers of other vendors that the interop headers include. Empty files stand in for them.
FOREIGN_HEADERS = ("GL/gl.h", "EGL/egl.h", "EGL/eglext.h", "vdpau/vdpau.h")

# The calls that nvcc writes into programs. Their headers compile only under nvcc.
COMPILER_HEADERS = ("crt/host_runtime.h", "crt/device_functions.h")
COMPILER_CALLS = (
    "__cuda(?:GetKernel|InitModule|LaunchKernel|P[a-z]+CallConfiguration|UnregisterFatBinary"
    "|Register(?:FatBinary|Function|ManagedVar|Var))"
)

# Types whose layout differs between CUDA 12 and 13, so that one definition cannot serve both.
CHANGED_TYPES = frozenset(
    {
        "cudaDeviceProp",
        "cudaExternalMemoryBufferDesc",
        "cudaExternalMemoryHandleDesc",
        "cudaExternalMemoryMipmappedArrayDesc",
        "cudaExternalSemaphoreHandleDesc",
        "cudaPointerAttributes",
        "cudaResourceDesc",
        "cudaResourceViewDesc",
    }
)

# Old versions whose prototype reads like the current one, but which fill a shorter structure.
SHORTER_RESULTS = frozenset(
    {
        "cudaGetDeviceProperties",
        "nvmlDeviceGetAttributes",
        "nvmlDeviceGetPciInfo",
        "nvmlDeviceGetPciInfo_v2",
        "nvmlDeviceGetNvLinkRemotePciInfo",
    }
)

# They are defined, but only to refuse in a way of their own.
DEFINED_TO_REFUSE = frozenset({"cuGetExportTable", "cudaGetExportTable"})

# They report the last error, so their result is not one.
READS_LAST_ERROR = frozenset({"cudaGetLastError", "cudaPeekAtLastError"})
