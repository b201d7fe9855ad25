"""Where the test environment keeps NVIDIA's own libraries."""

import sysconfig
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib"))
CUDA12_LIBRARIES = PACKAGES / "nvidia/cuda_runtime/lib"
CUDA13_LIBRARIES = PACKAGES / "nvidia/cu13/lib"
