"""cuda-python's driver and runtime modules, and cuda.core."""

import sys

import numpy as np
import pytest
from inside import command


def launch_through_the_driver():
    from cuda.bindings import driver, runtime
    from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

    device = Device()
    device.set_current()
    source = 'extern "C" __global__ void square(int* x) { x[threadIdx.x] *= x[threadIdx.x]; }'
    program = Program(source, code_type="c++", options=ProgramOptions(arch="sm_80"))
    values = np.arange(32, dtype=np.int32)
    status, pointer = runtime.cudaMalloc(values.nbytes)
    assert status == 0
    assert driver.cuMemcpyHtoD(pointer, values, values.nbytes) == (0,)
    kernel = program.compile("cubin").get_kernel("square")
    launch(device.default_stream, LaunchConfig(grid=1, block=32), kernel, pointer)
    to_host = runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
    assert runtime.cudaMemcpy(values, pointer, values.nbytes, to_host) == (0,)
    assert values.tolist() == [i * i for i in range(32)]
    assert runtime.cudaGetDeviceProperties(0)[1].multiProcessorCount == 108
    assert runtime.cudaSetDevice(99) == (runtime.cudaError_t.cudaErrorInvalidDevice,)


@pytest.mark.parametrize("per_thread", ["0", "1"])
def test_both_apis_work_on_one_device(run, per_thread):
    settings = {"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": per_thread}
    [message] = run(*command(launch_through_the_driver), env=settings).stderr.splitlines()
    assert "cudaSetDevice: invalid device ordinal 99" in message


def test_without_the_hook_the_runtime_module_is_refused_by_name(run):
    program = "from cuda.bindings import runtime; print(runtime.cudaGetDeviceCount()[0].name)"
    result = run(sys.executable, "-I", "-c", program, check=False)
    assert (result.returncode, result.stdout) == (1, "cudaErrorNotSupported\n")
    assert "holds NVIDIA's CUDA runtime, which cannot be replaced" in result.stderr
