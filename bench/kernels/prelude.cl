// CUDA's built-ins in C++ for OpenCL. bench/opencl.py puts this before the text of a .cu file.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define __device__
#define __shared__ local
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
// This takes the place of the loop of shuffles, on which Intel is several times slower.
#define warp_sum sub_group_reduce_add

#define make_float4(x, y, z, w) (float4)(x, y, z, w)
#define __float2half2_rn(x) (half2)((half)(x))
// Intel vectorises this, unlike its own fma of halves.
#define __hfma2(a, b, c) convert_half2(fma(convert_float2(a), convert_float2(b), convert_float2(c)))
#define __dp4a(a, b, sum) (dot(as_char4(a), as_char4(b)) + (sum))

#define expf exp
#define fabsf fabs
#define fmaxf fmax
#define logf log
#define rsqrtf rsqrt
#define sqrtf sqrt
// Intel's native_exp and native_sin are less accurate than CUDA's intrinsics, and fail the check.
#define __expf exp
#define __sinf sin

#define atomicAdd atomic_add
float __attribute__((overloadable)) atomic_add(global float* total, float value) {
  return atomic_fetch_add_explicit((global atomic_float*)total, value,
                                   (memory_order)memory_order_relaxed);
}
