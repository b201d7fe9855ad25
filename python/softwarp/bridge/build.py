"""Compile the bridge's C++ extension against an installed PyTorch, or find it compiled.

As a program, `python build.py FOLDER` compiles it for that Python's PyTorch into FOLDER.
"""

import fcntl
import hashlib
import importlib.util
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "csrc"
PREBUILT = Path(__file__).resolve().parents[1] / "prebuilt"
OLDEST_RELEASE = 208  # 100 * major + minor
FLAGS = [
    *("-std=c++20", "-O1", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden", "-s", "-w"),
    *("-fopenmp-simd", "-fno-math-errno", "-fno-trapping-math"),  # For common/vectorized.h.
]
LIBRARIES = ["-Wl,--no-as-needed", "-lc10", "-lc10_cuda", "-ltorch_cpu", "-ltorch_cuda"]


class BuildError(RuntimeError):
    """The extension cannot be compiled, or there is no safe folder to keep it in."""


class Extension:
    """The extension for the PyTorch in one folder. Nothing here imports that PyTorch."""

    def __init__(self, torch_folder: Path) -> None:
        self.torch_folder = torch_folder
        version = runpy.run_path(str(torch_folder / "version.py"))
        self.torch_version: str = version["__version__"]
        self.cuda_major = (version["cuda"] or "0").partition(".")[0]
        major, minor = self.torch_version.split(".")[:2]
        self.release = 100 * int(major) + int(minor)
        digest = hashlib.sha256()
        build_info = (
            self.torch_version,
            version["git_version"],
            version["cuda"],
            os.uname().machine,
        )
        digest.update(repr((build_info, FLAGS, LIBRARIES)).encode())
        for source in sorted([*SOURCES.rglob("*.cpp"), *SOURCES.rglob("*.h")]):
            digest.update(source.read_bytes())
        release = re.sub(r"[^\w.+]", "_", self.torch_version)
        self.file_name = f"bridge-{release}-{digest.hexdigest()[:16]}.so"

    def find_or_compile(self) -> Path:
        if (PREBUILT / self.file_name).exists():
            return PREBUILT / self.file_name
        return self.ensure_in(private_cache())

    def ensure_in(self, folder: Path) -> Path:
        """Of several processes that ask at once, one compiles and the others wait for it."""
        target = folder / self.file_name
        if not target.exists():
            with (folder / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not target.exists():
                    self._compile(target)
        return target

    def _compile(self, target: Path) -> None:
        compiler = find_compiler()
        if os.environ.get("SOFTWARP_QUIET") != "1":
            notice = f"compiling the bridge for PyTorch {self.torch_version} (once; under a minute)"
            print(f"softwarp: {notice}", file=sys.stderr)
        # One translation unit, because nearly all of the time goes on PyTorch's headers.
        sources = (source.relative_to(SOURCES) for source in sorted(SOURCES.rglob("*.cpp")))
        unit = "".join(f'#include "{source}"\n' for source in sources)
        headers = headers_of(self.torch_folder)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            output = Path(scratch) / target.name
            command = [
                *compiler,
                *FLAGS,
                f"-DSOFTWARP_CUDA_MAJOR={self.cuda_major}",
                f"-DSOFTWARP_TORCH_RELEASE={self.release}",
                *("-iquote", str(SOURCES), "-isystem", str(headers)),
                *("-isystem", str(SOURCES / "cuda")),
                *("-x", "c++", "-", "-o", str(output), "-L", str(self.torch_folder / "lib")),
                *LIBRARIES,
            ]
            result = subprocess.run(
                command, input=unit, capture_output=True, text=True, cwd=scratch
            )
            if result.returncode != 0:
                raise BuildError(
                    f"{compiler[0]} cannot compile it for PyTorch {self.torch_version}:\n"
                    + result.stderr[-4000:]
                )
            output.rename(target)


def headers_of(torch_folder: Path) -> Path:
    """PyTorch's include folder. It is beside its libraries, which conda keeps outside torch/."""
    return (torch_folder / "lib/libtorch_cpu.so").resolve().parents[1] / "include"


def find_compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if path := shutil.which(command[0]):
            return [os.path.abspath(path), *command[1:]]
    missing = f"CXX names {chosen[0]!r}, which is not there" if chosen else "there is none"
    raise BuildError(f"it needs a C++20 compiler and {missing}; install g++, or set CXX to one")


def private_cache() -> Path:
    """The user's cache. Code is loaded from it, so nobody else may be able to write to it."""
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(root).absolute() / "softwarp" / "bridge"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BuildError(f"{error}; set XDG_CACHE_HOME to a folder that you can write to") from None
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise BuildError(f"other users can write to {folder}; remove it, or set XDG_CACHE_HOME")
    return folder


def main() -> None:
    folder = Path(sys.argv[1]).absolute()
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return
    extension = Extension(Path(spec.origin).parent)
    if extension.cuda_major == "0" or extension.release < OLDEST_RELEASE:
        return  # Softwarp installs beside such a PyTorch all the same.
    folder.mkdir(parents=True, exist_ok=True)
    try:
        current = extension.ensure_in(folder)
    except BuildError as error:
        sys.exit(f"softwarp: cannot build the PyTorch bridge: {error}")
    for stale in set(folder.glob("*.so")) - {current}:
        stale.unlink()


if __name__ == "__main__":
    main()
