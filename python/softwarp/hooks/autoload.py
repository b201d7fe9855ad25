"""Start the bridge in a PyTorch whose import began before the import hook was installed.

If PYTHONPATH is replaced or ignored, as by `python -I`, the hook arrives only when PyTorch loads
Softwarp's library, early in torch/__init__.py. It is then too late to wrap the loader, and too soon
to use torch. But PyTorch ends its import by calling the entry points of the group `torch.backends`
(its "autoload" of out-of-tree extensions), and importlib.metadata asks the finders on sys.meta_path
for distributions. So a finder offers a distribution with such an entry point until it is called.
"""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from importlib.metadata import Distribution, DistributionFinder, entry_points
from pathlib import Path
from typing import Any

from softwarp.hooks.pytorch import NO_NATIVE_OVERRIDES, activate, default_environment

GROUP = "torch.backends"
SWITCH = "TORCH_DEVICE_BACKEND_AUTOLOAD"


class AutoloadDistribution(Distribution):
    """Package metadata that exists only in memory."""

    def read_text(self, filename: str) -> str | None:
        return {
            "METADATA": "Name: softwarp-autoload\nVersion: 0\n",
            "entry_points.txt": f"[{GROUP}]\nsoftwarp = {__name__}:entry_point\n",
        }.get(filename)

    def locate_file(self, path: "str | os.PathLike[str]") -> Path:
        return Path(__file__).parent / path


class AutoloadFinder(DistributionFinder):
    """Finds that distribution, and no modules."""

    def __init__(self) -> None:
        self.switch = os.environ.get(SWITCH)  # The user's value, which is restored afterwards.

    def find_spec(self, *_: Any) -> None:
        return None

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterator[Distribution]:
        if context is None or context.name is None:
            yield AutoloadDistribution()


FINDER = AutoloadFinder()


def activate_when_imported() -> None:
    if FINDER.switch not in (None, "1"):
        # Autoload can be turned on unnoticed only if it would load nothing else.
        if others := entry_points(group=GROUP).names:
            print(
                f"softwarp: cannot start the PyTorch bridge: this Python ignores Softwarp's "
                f"PYTHONPATH, and {SWITCH} is off for {', '.join(sorted(others))}; keep PYTHONPATH "
                "(no -I or -E), or unset that variable",
                file=sys.stderr,
            )
            return
        os.environ[SWITCH] = "1"
    sys.meta_path.append(FINDER)


def entry_point() -> None:
    sys.meta_path.remove(FINDER)
    if FINDER.switch is not None:
        os.environ[SWITCH] = FINDER.switch
    # Releases that have this module import it after the autoload, when the settings would be gone.
    if importlib.util.find_spec("torch._native") is not None:
        with default_environment(NO_NATIVE_OVERRIDES):
            importlib.import_module("torch._native")
    activate(sys.modules["torch"])
