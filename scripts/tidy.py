"""Run clang-tidy in parallel, and remember which files passed.

A pass is remembered with a digest of the file and of every header that it read, in a folder that
all checkouts share. It stands until one of them, the flags, the checks or clang-tidy changes.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = Path(sys.executable).parent / "clang-tidy"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "softwarp-build/tidy-1"

# What decides how a file parses. Warnings and code generation are left to the build's compiler,
# whose flags clang may not know.
PARSE_FLAG = re.compile(r"-[DUI].|-std=|-march=|-m(avx|sse|fma|f16c|bmi|popcnt|lzcnt)|-pthread")
PARSE_FLAGS_WITH_VALUE = {"-isystem", "-iquote", "-include"}

# These folders are compiled as one unit, since their libraries' headers are slow to read. They are
# checked in the same way.
JOINED = [ROOT / "python/softwarp/csrc", ROOT / "src/engine/jit/compiler"]
APART = {ROOT / "src/engine/jit/compiler/lane_ops.cpp"}


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: tuple[str, ...]


def parse_flags(command: str) -> tuple[str, ...]:
    kept: list[str] = []
    words = iter(shlex.split(command))
    for word in words:
        if word in PARSE_FLAGS_WITH_VALUE:
            value = next(words)
            # Without the precompiled headers, a file must include all that it uses.
            kept += [] if "cmake_pch" in value else [word, value]
        elif PARSE_FLAG.match(word):
            kept.append(word)
    return tuple(kept)


def cuda_flags(build: Path) -> tuple[str, ...]:
    """nvcc's commands are not in the database. The host pass parses device code as well."""
    sdk = build / "sdk"
    return (
        *("-xcuda", "-std=c++17", "--cuda-host-only", "--cuda-gpu-arch=sm_80", "-fgpu-rdc"),
        *("-nocudalib", f"--cuda-path={sdk}/cuda13", "-isystem", f"{sdk}/cuda13/include/cccl"),
        # Clang searches --cuda-path last, after any toolkit that /usr/local/include links to.
        *("-isystem", f"{sdk}/cuda13/include"),
        *("-isystem", f"{sdk}/cutlass/include", "-DCUTLASS_SM90_COLLECTIVE_BUILDER_SUPPORTED"),
    )


def lowbit_flags(file: Path, build: Path) -> tuple[str, ...]:
    """lowbit and its clients are CMake projects of their own, so they are not in the database."""
    includes = (f"-I{ROOT}/lowbit/include", f"-I{ROOT}/lowbit/src")
    if file.suffix == ".cu":
        return (*cuda_flags(build), *includes)
    standard = "-std=c++17" if file.suffix == ".cpp" else "-std=c99"
    return (standard, "-isystem", f"{build}/sdk/cuda13/include", *includes)


def join(folder: Path, build: Path) -> Path:
    unit = build / f"tidy_{folder.name}.cpp"
    parts = (file for file in sorted(folder.rglob("*.cpp")) if file not in APART)
    note = "// NOLINT(bugprone-suspicious-include)"
    unit.write_text("".join(f'#include "{os.path.relpath(p, build)}"  {note}\n' for p in parts))
    return unit


def find_units(files: Sequence[Path], build: Path) -> list[Unit]:
    """Headers are checked through the files that include them."""
    database = build / "compile_commands.json"
    if not database.exists():
        sys.exit(f"lint: {database} is missing; run `make build`")
    # A file that is compiled several times, say once for each vector width, is checked once.
    commands = {Path(e["file"]).resolve(): e["command"] for e in json.loads(database.read_text())}
    units = []
    for file in files:
        joined = next((folder for folder in JOINED if folder in file.parents), None)
        if "lowbit" in file.relative_to(ROOT).parts and file.suffix in (".c", ".cpp", ".cu"):
            units.append(Unit(file, lowbit_flags(file, build)))
        elif file.suffix == ".cu":
            units.append(Unit(file, cuda_flags(build)))
        elif file in commands and joined and file not in APART:
            units.append(Unit(join(joined, build), parse_flags(commands[file])))
        elif file in commands:
            units.append(Unit(file, parse_flags(commands[file])))
        elif file.suffix in (".c", ".cpp"):
            units.append(Unit(file, ("-std=c++20" if file.suffix == ".cpp" else "-std=gnu17",)))
    return list(dict.fromkeys(units))


@functools.cache
def digest(name: str) -> str:
    """Of the file at `name`, which is absolute or relative to the checkout."""
    path = ROOT / name
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "missing"


def portable(text: str) -> str:
    return text.replace(f"{ROOT}/", "")


def record_path(unit: Unit) -> Path:
    source = portable(str(unit.source))
    settings = (folder / ".clang-tidy" for folder in Path(source).parents)
    checks = [digest(str(file)) for file in settings if (ROOT / file).exists()]
    key = [version("clang-tidy"), *checks, source, digest(source)]
    key += map(portable, unit.flags)
    return CACHE / hashlib.sha256(json.dumps(key).encode()).hexdigest()


def passed_before(unit: Unit) -> bool:
    try:
        headers = json.loads(record_path(unit).read_text())
    except (OSError, ValueError):
        return False
    return all(digest(name) == value for name, value in headers.items())


def check(unit: Unit) -> bool:
    record = record_path(unit)
    # -H lists each header on standard error, after one dot for each level of nesting.
    command = [str(CLANG_TIDY), "--quiet", str(unit.source), "--", *unit.flags, "-w", "-H"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    header_line = re.compile(r"^\.+ (.*)\n", re.M)
    if result.returncode != 0:
        print(result.stdout or header_line.sub("", result.stderr), end="", flush=True)
        return False
    names = {portable(name) for name in header_line.findall(result.stderr)}
    with tempfile.NamedTemporaryFile("w", dir=CACHE, delete=False) as staged:
        json.dump({name: digest(name) for name in names}, staged)
    os.replace(staged.name, record)
    return True


def run_clang_tidy(files: Sequence[Path], build: Path, jobs: int) -> bool:
    if not files:
        return True
    CACHE.mkdir(parents=True, exist_ok=True)
    units = find_units(files, build)
    stale = [unit for unit in units if not passed_before(unit)]
    print(f"clang-tidy: {len(stale)} to check, {len(units) - len(stale)} unchanged", flush=True)
    with ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(check, stale)))
