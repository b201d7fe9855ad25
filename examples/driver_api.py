"""Runs a PTX kernel through CUDA's driver API, with nothing but the standard library.

softwarp run python3 driver_api.py
"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

COUNT = 1000
BLOCK = 128

PTX = b"""
.version 7.0
.target sm_75
.address_size 64

.visible .entry square(.param .u64 values, .param .u32 count) {
  .reg .pred %outside;
  .reg .u32 %block, %size, %i, %count, %value;
  .reg .u64 %address;

  mov.u32 %block, %ctaid.x;
  mov.u32 %size, %ntid.x;
  mov.u32 %i, %tid.x;
  mad.lo.u32 %i, %block, %size, %i;
  ld.param.u32 %count, [count];
  setp.ge.u32 %outside, %i, %count;
  @%outside ret;

  ld.param.u64 %address, [values];
  mad.wide.u32 %address, %i, 4, %address;
  ld.u32 %value, [%address];
  mul.lo.u32 %value, %value, %value;
  st.u32 [%address], %value;
  ret;
}
"""


def main() -> int:
    cuda = ctypes.CDLL("libcuda.so.1")

    def check(status: int) -> None:
        if status != 0:
            error = c_char_p()
            cuda.cuGetErrorName(status, byref(error))
            sys.exit(f"CUDA error: {(error.value or b'unknown').decode()}")

    device, context, module, kernel = c_int(), c_void_p(), c_void_p(), c_void_p()
    name = ctypes.create_string_buffer(256)
    check(cuda.cuInit(0))
    check(cuda.cuDeviceGet(byref(device), 0))
    check(cuda.cuDeviceGetName(name, len(name), device))
    check(cuda.cuDevicePrimaryCtxRetain(byref(context), device))
    check(cuda.cuCtxSetCurrent(context))
    check(cuda.cuModuleLoadData(byref(module), PTX))
    check(cuda.cuModuleGetFunction(byref(kernel), module, b"square"))

    values = (c_uint32 * COUNT)(*range(COUNT))
    size, pointer, count = c_size_t(ctypes.sizeof(values)), c_uint64(), c_uint32(COUNT)
    check(cuda.cuMemAlloc_v2(byref(pointer), size))
    check(cuda.cuMemcpyHtoD_v2(pointer, values, size))
    arguments = (c_void_p * 2)(ctypes.addressof(pointer), ctypes.addressof(count))
    grid = (COUNT + BLOCK - 1) // BLOCK
    check(cuda.cuLaunchKernel(kernel, grid, 1, 1, BLOCK, 1, 1, 0, None, arguments, None))
    check(cuda.cuMemcpyDtoH_v2(values, pointer, size))
    check(cuda.cuMemFree_v2(pointer))
    check(cuda.cuDevicePrimaryCtxRelease_v2(device))

    right = sum(value == i * i for i, value in enumerate(values))
    print(f"{name.value.decode()}: {right} of {COUNT} squares are right")
    return 0 if right == COUNT else 1


if __name__ == "__main__":
    sys.exit(main())
