"""Unpack the wheels of requirements/sdk.txt into the SDK folder given on the command line.

The result is cuda13/ (headers and nvcc), cuda12/ (headers) and openblas/.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parent.parent / "requirements" / "sdk.txt"

# Folder in a wheel -> folder in the SDK. NVIDIA's math libraries are large and never used.
KEPT = {
    "nvidia/cu13/bin/": "cuda13/bin/",
    "nvidia/cu13/include/": "cuda13/include/",
    "nvidia/cu13/lib/libcuda": "cuda13/lib/libcuda",
    "nvidia/cu13/nvvm/": "cuda13/nvvm/",
    "nvidia/cuda_nvcc/include/": "cuda12/include/",
    "nvidia/cuda_runtime/include/": "cuda12/include/",
    "scipy_openblas32/": "openblas/",
}


def unpack(wheel: Path, sdk: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            prefix = next((p for p in KEPT if member.filename.startswith(p)), None)
            if prefix is None or member.is_dir():
                continue
            member.filename = KEPT[prefix] + member.filename.removeprefix(prefix)
            executable = (member.external_attr >> 16) & 0o111
            Path(archive.extract(member, sdk)).chmod(0o755 if executable else 0o644)


def main() -> None:
    target = Path(sys.argv[1])
    target.parent.mkdir(parents=True, exist_ok=True)
    # Staged and renamed, so that an interrupted download leaves no half-made SDK.
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        download = ["download", "--quiet", "--no-deps", "-d", scratch, "-r", str(REQUIREMENTS)]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        sdk = Path(scratch) / "sdk"
        for wheel in Path(scratch).glob("*.whl"):
            unpack(wheel, sdk)
        # nvcc expects a toolkit's layout.
        (sdk / "cuda13/lib64").symlink_to("lib")
        (sdk / "cuda13/lib/libcudart.so").symlink_to("libcudart.so.13")
        sdk.rename(target)


if __name__ == "__main__":
    main()
