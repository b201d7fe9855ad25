"""Unpack the conda-forge packages of requirements/libraries.txt into the cache; print the folder.

It holds one folder for each package, with that package's files unchanged. Nothing is downloaded if
the cache has it already.
"""

import argparse
import asyncio
import hashlib
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parent.parent / "requirements"
PINS = REQUIREMENTS / "libraries.txt"


def read_pins() -> list[list[str]]:
    return [line.split() for line in PINS.read_text().splitlines() if line and line[0] != "#"]


def install_client(folder: Path) -> None:
    pins = REQUIREMENTS / "conda-client.txt"
    install = ["install", "--quiet", "--no-deps", "--target", str(folder), "-r", str(pins)]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, stdout=sys.stderr)
    sys.path.insert(0, str(folder))


async def download(target: Path, index_cache: Path) -> None:
    rattler = importlib.import_module("rattler")
    streaming = importlib.import_module("rattler.package_streaming")
    networking = importlib.import_module("rattler.networking")
    client = rattler.Client([networking.RetryMiddleware()])
    gateway = rattler.Gateway(cache_dir=index_cache, client=client)
    for name, version, build, sha256 in read_pins():
        spec = f"{name} =={version} {build}"
        found = await gateway.query(["conda-forge"], ["linux-64"], [spec], recursive=False)
        digest = bytes.fromhex(sha256)
        urls = [record.url for records in found for record in records if record.sha256 == digest]
        if not urls:
            sys.exit(f"{PINS}: conda-forge has no package '{spec}' with the SHA-256 {sha256}")
        await streaming.download_and_extract(client, urls[0], target / name, digest)


def fetch(target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Staged and renamed, so that an interrupted download leaves no partial folder.
    with tempfile.TemporaryDirectory(dir=target.parent) as temporary:
        scratch = Path(temporary)
        install_client(scratch / "client")
        asyncio.run(download(scratch / "packages", scratch / "index"))
        if not target.exists():  # Another build may have fetched it meanwhile.
            (scratch / "packages").rename(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--offline", action="store_true", help="fail if it is not in the cache")
    options = parser.parse_args()

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "softwarp-build"
    digest = hashlib.sha256(repr(read_pins()).encode()).hexdigest()
    target = cache / f"libraries-{digest[:12]}"
    if not target.exists():
        if options.offline:
            sys.exit(f"{target} is missing")
        fetch(target)
    print(target)


if __name__ == "__main__":
    main()
