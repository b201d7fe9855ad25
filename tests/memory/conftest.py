"""Memory tests call the built libraries through cffi, each test in a fresh process."""

import inspect

import pytest
from memory.harness.bindings import HEADERS, write_bindings
from memory.harness.gpu import Gpu
from memory.harness.isolation import run_isolated


def pytest_pyfunc_call(pyfuncitem):
    names = inspect.signature(pyfuncitem.obj).parameters
    arguments = {name: pyfuncitem.funcargs[name] for name in names}
    run_isolated(f"memory.{pyfuncitem.path.stem}", pyfuncitem.originalname, arguments)
    return True


@pytest.fixture(scope="session")
def folders(build_dir, tmp_path_factory):
    bindings = tmp_path_factory.mktemp("bindings")
    write_bindings(build_dir / "sdk", bindings)
    return bindings, build_dir / "lib"


@pytest.fixture(params=HEADERS)
def gpu(request, folders):
    """Runs the test through the driver and through each runtime."""
    return Gpu(request.param, *folders)


@pytest.fixture(params=["runtime13", "runtime12"])
def runtime(request, folders):
    return Gpu(request.param, *folders)


@pytest.fixture
def driver(folders):
    return Gpu("driver", *folders)
