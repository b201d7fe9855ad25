"""Copy beside the libraries in a folder whatever they need that a bare system lacks.

Usage: bundle_libraries.py FOLDER
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

EVERYWHERE = re.compile(r"lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+)\.so")


def needs_of(library: Path) -> dict[str, Path]:
    """By soname, direct or not."""
    listing = subprocess.check_output(["ldd", library], text=True)
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"{library} needs {', '.join(missing)}, which this system lacks")
    found = re.findall(r"(\S+) => (.+) \(0x", listing)
    return {name: Path(path) for name, path in found if not EVERYWHERE.match(name)}


def main() -> None:
    folder = Path(sys.argv[1])
    for library in list(folder.glob("lib*.so*")):
        for name, path in needs_of(library).items():
            if not (folder / name).exists():
                shutil.copy(path, folder / name)
    for library in [each for each in folder.glob("lib*.so*") if needs_of(each)]:
        subprocess.run(["patchelf", "--set-rpath", "$ORIGIN", library], check=True)


if __name__ == "__main__":
    main()
