import zlib

import numpy as np
import pytest
from cublas.library import Blas


@pytest.fixture(params=[12, 13])
def blas(build_dir, request):
    library = Blas(build_dir / "lib", request.param)
    with library.cleanup:
        yield library


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so each set of parameters has cases of its own."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
