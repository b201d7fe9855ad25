import pytest
from engine.installation import Installation
from instructions.conftest import any_gpu, driver, gpu, ptxas, use_tier

__all__ = ["any_gpu", "driver", "gpu", "ptxas", "use_tier"]


@pytest.fixture
def installation(tmp_path, build_dir):
    return Installation(tmp_path, build_dir)
