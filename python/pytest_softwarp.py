"""A pytest plugin that fails the test in which a finding, a fault or dropped work happens.

pytest finds it through the entry point beside it on PYTHONPATH. It stands outside the `softwarp`
package, which a project's own module could shadow. src/observe/test_journal.h describes the folder
through which this process and its children tell it what has happened.
"""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

JOURNAL = "SOFTWARP_TEST_JOURNAL"
MARKER = "softwarp_expect"
# Under --check, a fault comes with a finding of one of these kinds.
FAULT_CAUSES = {"fault", "out-of-bounds", "use-after-free", "misaligned"}


class Entry(NamedTuple):
    kind: str
    process: int
    text: str


def core() -> ctypes.CDLL | None:
    """Softwarp's library, if this process has loaded it."""
    try:
        return ctypes.CDLL("libsoftwarp.so", mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in {"1", "true", "yes", "on"}


def announce_journal(folder: str) -> None:
    os.environ[JOURNAL] = folder
    if library := core():
        library.softwarp_set_test_journal(os.fsencode(folder))


def expected_kinds(item: pytest.Item) -> set[str]:
    return {str(kind) for mark in item.iter_markers(MARKER) for kind in mark.args or ["fault"]}


def accepted_kinds(item: pytest.Item) -> set[str]:
    expected = expected_kinds(item)
    return expected | FAULT_CAUSES if "fault" in expected else expected


class Watcher:
    def __init__(self) -> None:
        self.outer_journal = os.environ.get(JOURNAL, "")
        self.folder = Path(tempfile.mkdtemp(prefix="softwarp-pytest-"))
        self.library: ctypes.CDLL | None = None
        self.checks = is_on("SOFTWARP_CHECK")
        self.strict = is_on("SOFTWARP_STRICT")
        self.seen: set[str] = set()  # The kinds in the current test.
        self.unfinished_test: str | None = None  # The one whose work outlasted the wait.
        announce_journal(str(self.folder))

    def close(self) -> None:
        announce_journal(self.outer_journal)
        shutil.rmtree(self.folder, ignore_errors=True)

    def wait_for_work(self, item: pytest.Item) -> None:
        self.library = self.library or core()
        if self.library is None:
            return
        # A kernel that runs through many tests is waited for only once.
        seconds = 0 if self.unfinished_test else float(item.config.getini("softwarp_wait"))
        finished = self.library.softwarp_wait_for_work(ctypes.c_double(seconds))
        self.unfinished_test = None if finished else self.unfinished_test or item.nodeid

    def take_entries(self) -> list[Entry]:
        paths = [path for path in self.folder.iterdir() if not path.name.startswith(".")]
        entries = []
        for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
            process, _, text = path.read_text("utf-8", "replace").partition("\n")
            path.unlink()
            entries.append(Entry(path.stem, int(process), text))
        return entries

    def is_tolerated(self, entry: Entry) -> bool:
        """A fault spoils its process, so tests provoke one in a child, whose status they check."""
        return entry.kind == "sticky-error" and entry.process != os.getpid() and not self.strict

    def complaints(self, item: pytest.Item, call: pytest.CallInfo[None]) -> list[str]:
        earlier_test = self.unfinished_test
        if call.when != "setup":  # A fixture may hold up a stream for its test.
            self.wait_for_work(item)
        accepted = accepted_kinds(item)
        texts = []
        for entry in self.take_entries():
            kind = "fault" if entry.kind == "sticky-error" else entry.kind
            self.seen.add(kind)
            if kind not in accepted and not self.is_tolerated(entry):
                where = "" if entry.process == os.getpid() else f" (process {entry.process})"
                texts.append(f"softwarp{where}: {entry.text}")
        if texts and earlier_test not in (None, item.nodeid):
            texts.append(f"softwarp: work that {earlier_test} queued was still running")
        if call.when == "call" and call.excinfo is None:
            texts += [
                f"softwarp: the test expects the kind '{kind}', which did not happen"
                for kind in sorted(expected_kinds(item) - self.seen)
                if self.checks or kind == "fault"
            ]
        return texts

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        for entry in self.take_entries():  # pytest has swallowed what collection printed.
            print(f"\nsoftwarp, outside any test: {entry.text}", file=sys.stderr)
        self.seen = set()
        kinds = [kind for kind in accepted_kinds(item) if re.fullmatch(r"[a-z-]{1,40}", kind)]
        flags = [self.folder / f".expect-{kind}" for kind in kinds]
        for flag in flags:
            flag.touch()
        yield
        for flag in flags:
            flag.unlink()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        text = "\n".join(self.complaints(item, call))
        failure = None
        if text and (call.excinfo is None or call.excinfo.errisinstance(pytest.skip.Exception)):
            # As the phase's own exception, it works with xfail and with other plugins.
            failure = pytest.CallInfo.from_call(lambda: pytest.fail(text, False), call.when).excinfo
            call.excinfo = failure
        report = (yield).get_result()
        if not text or call.excinfo is failure:
            return
        if hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("softwarp", text)
        else:
            report.outcome, report.longrepr = "failed", text


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("softwarp_wait", "seconds to wait for a test's queued GPU work", default="10")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(*kinds): the test provokes a GPU fault, or findings of these kinds"
    )
    seconds = config.getini("softwarp_wait")
    if not re.fullmatch(r"\d{1,6}(\.\d*)?", str(seconds)):
        raise pytest.UsageError(f"softwarp_wait: expected seconds, below 1000000, not {seconds!r}")
    watcher = Watcher()
    config.add_cleanup(watcher.close)
    config.pluginmanager.register(watcher)
