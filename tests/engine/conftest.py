from instructions.conftest import any_gpu, driver

__all__ = ["any_gpu", "driver"]
