"""Install Softwarp's import hooks, and run any other sitecustomize that this file shadows.

Every Python under Softwarp runs this file, so it imports nothing that start-up has not loaded. If
the file is not on a Python's path, Softwarp's library runs it later under another module name
(src/loader/python.cpp).
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

FOLDER = __file__.rpartition("/")[0]

# For each hooked module, the module whose `hook(spec)` wraps its loader.
HOOKS = {
    "torch": "softwarp.hooks.pytorch",
    "cuda.bindings._bindings.cyruntime": "softwarp.hooks.cuda_python",
    "cuda.bindings._internal.runtime": "softwarp.hooks.cuda_python",
}


class SoftwarpFinder:
    """A meta path finder that lets the other finders find a module, and then calls its hook."""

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
    """Imports `softwarp` by file location.

    The program may have changed sys.path, or have a folder of that name.
    """
    if getattr(sys.modules.get("softwarp"), "__file__", None) is None:
        from importlib.util import module_from_spec, spec_from_file_location

        spec = spec_from_file_location("softwarp", f"{FOLDER}/softwarp/__init__.py")
        if spec is not None and spec.loader is not None:
            sys.modules["softwarp"] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules["softwarp"])


def run_shadowed_sitecustomize() -> None:
    this = sys.modules.pop(__name__)
    path = sys.path[:]
    ours = [(index, entry) for index, entry in enumerate(path) if entry.rstrip("/") == FOLDER]
    try:
        if ours:
            sys.path[:] = [entry for entry in path if entry.rstrip("/") != FOLDER]
            __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        for index, entry in ours:
            sys.path.insert(index, entry)
        sys.modules.setdefault(__name__, this)


if not any(type(finder).__name__ == SoftwarpFinder.__name__ for finder in sys.meta_path):
    sys.meta_path.insert(0, SoftwarpFinder())
    if sys.modules.get("torch") is not None:
        import_package()
        from softwarp.hooks.autoload import activate_when_imported

        activate_when_imported(sys.modules["torch"])
if __name__ == "sitecustomize":
    run_shadowed_sitecustomize()
