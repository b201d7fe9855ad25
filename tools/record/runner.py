"""Runs probes in processes of their own, so that a crash, a hang or a fault costs one probe."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from .recording import Outcome

# These would change what a card computes or reports.
UNSET = """CUBLAS_WORKSPACE_CONFIG CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING NVCC_PREPEND_FLAGS
    NVIDIA_TF32_OVERRIDE PYTORCH_ALLOC_CONF PYTORCH_CUDA_ALLOC_CONF
    TORCH_ALLOW_TF32_CUBLAS_OVERRIDE""".split()  # noqa: SIM905
EXIT_SECONDS = 10
OUT_OF_TIME = "it ran out of time"


class WorkerError(Exception):
    pass


class Worker:
    """One process of probes/__main__.py, with whatever it starts."""

    def __init__(self, command: Sequence[str], folder: Path, request: dict[str, Any]) -> None:
        environment = {name: value for name, value in os.environ.items() if name not in UNSET}
        environment["CUDA_CACHE_DISABLE"] = "1"
        (folder / "request").write_text(json.dumps(request))
        self.log = folder / "log"
        self.shown = 0
        with (folder / "request").open() as given, self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        self.lines: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self.read, args=[self.process.stdout], daemon=True).start()

    def read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                if line.startswith(b'{"') and line.endswith(b"\n"):
                    self.lines.put(line)
        self.lines.put(b"")

    def receive(self, seconds: float) -> Any:
        try:
            line = self.lines.get(timeout=max(seconds, 0))
        except queue.Empty:
            self.stop(0)
            raise WorkerError(OUT_OF_TIME) from None
        if not line:
            self.stop(EXIT_SECONDS)
            raise WorkerError(f"its process ended with status {self.process.returncode}")
        return json.loads(line)

    def new_output(self) -> str:
        """What it has printed since the last call."""
        text = self.log.read_bytes()[self.shown :]
        self.shown += len(text)
        return text.decode(errors="replace")

    def stop(self, grace: float) -> None:
        if self.process.returncode is not None:
            return
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        # A process that is stuck in the driver may outlive even this.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_SECONDS)


class Runner:
    """`launcher` is put before each process's command."""

    def __init__(self, folder: Path, launcher: Sequence[str]) -> None:
        self.folder = folder
        self.command = [*launcher, sys.executable, "-m", "probes"]

    def section(
        self, name: str, only: Sequence[str], seconds: float, probe_seconds: float
    ) -> Iterator[tuple[str, Outcome, str]]:
        """Yields each probe's name, outcome and printed text.

        If the section cannot start, it yields one failure under the section's name. The section has
        `seconds`, of which one probe may take `probe_seconds`.
        """
        deadline = time.monotonic() + seconds
        done: list[str] = []
        waiting = [name]
        while waiting:
            worker = Worker(
                self.command, self.folder, {"section": name, "only": only, "skip": done}
            )
            try:
                try:
                    waiting = worker.receive(deadline - time.monotonic())["planned"]
                except WorkerError as error:
                    yield from (
                        (probe, {"failure": str(error)}, worker.new_output()) for probe in waiting
                    )
                    return
                last = False
                while waiting and not last:
                    try:
                        outcome = worker.receive(min(probe_seconds, deadline - time.monotonic()))
                    except WorkerError as error:
                        outcome = {"failure": str(error), "last": True}
                    last = outcome.pop("last")
                    done.append(waiting.pop(0))
                    yield done[-1], outcome, worker.new_output()
                worker.stop(EXIT_SECONDS)
            finally:
                worker.stop(0)


@contextlib.contextmanager
def runner_for(sources: dict[str, str], launcher: Sequence[str] = ()) -> Iterator[Runner]:
    with tempfile.TemporaryDirectory(prefix="softwarp-record-") as folder:
        package = Path(folder, "probes")
        package.mkdir()
        for name, text in sources.items():
            (package / name).write_text(text, "utf-8")
        yield Runner(Path(folder), launcher)
