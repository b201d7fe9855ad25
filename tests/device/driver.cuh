#pragma once

#include "support.cuh"

inline CUmodule load_module(const void* image) {
  CUDA(cudaFree(nullptr));
  CUmodule module = nullptr;
  DRIVER(cuModuleLoadData(&module, image));
  return module;
}

inline CUfunction function_in(CUmodule module, const char* name) {
  CUfunction function = nullptr;
  DRIVER(cuModuleGetFunction(&function, module, name));
  return function;
}

/// What one thread of a kernel with the parameters of kFillPtx's stores.
inline int run_fill(CUfunction function, int base) {
  int* result = pinned();
  void* arguments[] = {&result, &base};
  DRIVER(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  DRIVER(cuCtxSynchronize());
  return *result;
}
