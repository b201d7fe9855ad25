"""Watch for the imports of PyTorch and cuda-python, and run the sitecustomize that this hides.

Every Python under Softwarp runs this file, so it imports nothing that start-up has not loaded. If
the file is not on a Python's path, Softwarp's library runs it later, under another name.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

FOLDER = __file__.rpartition("/")[0]

# Whose `hook` gets the import of each module.
HOOKS = {
    "torch": "softwarp.startup",
    "cuda.bindings._bindings.cyruntime": "softwarp.cuda_bindings",
    "cuda.bindings._internal.runtime": "softwarp.cuda_bindings",
}


class SoftwarpFinder:
    """Finds those modules as the other finders do, and hands them to their hooks."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in HOOKS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                import_package()
                hooked: ModuleSpec = __import__(HOOKS[name], fromlist=["hook"]).hook(spec)
                return hooked
        return None


def import_package() -> None:
    """By location, since the program may have changed sys.path or have a folder of that name."""
    if getattr(sys.modules.get("softwarp"), "__file__", None) is None:
        from importlib.util import module_from_spec, spec_from_file_location

        spec = spec_from_file_location("softwarp", f"{FOLDER}/softwarp/__init__.py")
        if spec is not None and spec.loader is not None:
            sys.modules["softwarp"] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules["softwarp"])


def run_hidden_sitecustomize() -> None:
    this = sys.modules.pop(__name__)
    path = sys.path[:]
    ours = [(place, entry) for place, entry in enumerate(path) if entry.rstrip("/") == FOLDER]
    try:
        if ours:
            sys.path[:] = [entry for entry in path if entry.rstrip("/") != FOLDER]
            __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        for place, entry in ours:
            sys.path.insert(place, entry)
        sys.modules.setdefault(__name__, this)


if not any(type(finder).__name__ == SoftwarpFinder.__name__ for finder in sys.meta_path):
    sys.meta_path.insert(0, SoftwarpFinder())
    if sys.modules.get("torch") is not None:
        import_package()
        from softwarp.startup import catch_up

        catch_up(sys.modules["torch"])
if __name__ == "sitecustomize":
    run_hidden_sitecustomize()
