"""What the hooks share that act once their module has been imported."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType


def after_import(
    action: Callable[[ModuleType], None],
    during: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Callable[[ModuleSpec], ModuleSpec]:
    """The `hook` that imports the module within `during()`, and then calls `action` with it."""

    class Loader(SourceFileLoader):
        def exec_module(self, module: ModuleType) -> None:
            with during():
                super().exec_module(module)
            action(module)

    def hook(spec: ModuleSpec) -> ModuleSpec:
        if spec.origin is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = Loader(spec.name, spec.origin)
        return spec

    return hook
