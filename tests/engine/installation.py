"""An installation whose compiler is a shell script, and small programs to run on it."""

import ctypes
import os
import subprocess
import time
from pathlib import Path

import inside
import numpy as np
from instructions.harness.driver import Driver
from instructions.harness.gpu import Gpu, entry, words

LINGERS = "echo $$ > draft; mv draft pid; exec sleep 600"


class Adder:
    """A kernel in which each thread stores its index plus `addend`."""

    def __init__(self, driver, addend):
        body = f"add.u32 %r1, index, {addend}; st.global.u32 [my_out], %r1;"
        self.driver, self.module = driver, Gpu(driver).load(entry("add", body, {"out": words(1)}))

    def run(self, grid=2, block=64):
        """The addends that the threads used."""
        out = words(grid * block)
        self.driver.launch(self.module, "add", [out], grid, block)
        return set((out - np.arange(len(out))).tolist())


def open_driver():
    driver = Driver("lib/libcuda.so.1")
    driver.create(ctypes.c_void_p, "cuCtxCreate_v2", 0, driver.device)
    return driver


def print_addends(*addends):
    driver = open_driver()
    print(*(Adder(driver, addend).run() for addend in addends))


def heat_until_the_compiler_runs(addend=1):
    adder = Adder(open_driver(), addend)
    while not os.path.exists("pid"):
        assert adder.run(grid=2000) == {int(addend)}
    return adder


def wait_for_the_end_of(pid_file):
    process = Path("/proc", pid_file.read_text().strip())
    deadline = time.monotonic() + 60
    while process.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Installation:
    def __init__(self, folder, build_dir):
        self.folder, self.cache = folder, folder / "cache"
        self.compiler = folder / "lib/softwarp/compiler"
        self.compiler.parent.mkdir(parents=True)
        for name in ("libcuda.so.1", "libsoftwarp.so"):
            (folder / "lib" / name).symlink_to(build_dir / "lib" / name)
        self.real = f"'{build_dir}/lib/softwarp/compiler'"
        self.set_compiler(self.real)

    def set_compiler(self, script):
        self.compiler.write_text(f"#!/bin/sh\necho >> log\n{script}\n")
        self.compiler.chmod(0o700)

    def compilations(self):
        log = self.folder / "log"
        return len(log.read_text()) if log.exists() else 0

    def run(self, function, *arguments, engine="jit", **variables):
        settings = {"SOFTWARP_ENGINE": engine, "SOFTWARP_CACHE_DIR": self.cache, **variables}
        result = subprocess.run(
            inside.command(function, *arguments),
            cwd=self.folder,
            env={**os.environ, "TRITON_HOME": self.folder, **settings},
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip(), result.stderr
