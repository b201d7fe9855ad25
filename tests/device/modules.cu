#include <cstring>

#include "driver.cuh"

namespace {

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int total = 50;

__global__ void weigh() { total += weights[0] + 10 * weights[3]; }

const std::string kHeader = ".version 7.0\n.target sm_75\n.address_size 64\n";

const std::string kCaller = kHeader + R"(
.extern .func (.param .u32 result) triple(.param .u32 value);
.visible .entry fill(.param .u64 out, .param .u32 base) {
  .reg .u32 %r;
  .reg .u64 %p;
  ld.param.u64 %p, [out];
  ld.param.u32 %r, [base];
  {
    .param .u32 argument;
    .param .u32 answer;
    st.param.u32 [argument], %r;
    call (answer), triple, (argument);
    ld.param.u32 %r, [answer];
  }
  st.u32 [%p], %r;
  ret;
})";

const std::string kCallee = kHeader + R"(
.visible .func (.param .u32 result) triple(.param .u32 value) {
  .reg .u32 %r;
  ld.param.u32 %r, [value];
  mul.lo.u32 %r, %r, 3;
  st.param.u32 [result], %r;
  ret;
})";

const std::string kWithMultiSampleTexture = std::string(kFillPtx) + R"(
.visible .entry sample(.param .u64 texture) {
  .reg .u64 %t;
  .reg .s32 %i;
  .reg .f32 %f<4>;
  ld.param.u64 %t, [texture];
  mov.s32 %i, 0;
  tex.2dms.v4.f32.s32 {%f0, %f1, %f2, %f3}, [%t, {%i, %i, %i, %i}];
  ret;
})";

CUresult add_ptx(CUlinkState state, std::string text) {
  return cuLinkAddData(state, CU_JIT_INPUT_PTX, text.data(), text.size() + 1, "unit", 0, nullptr,
                       nullptr);
}

/// The options that ask for a compiler's error log.
struct ErrorLog {
  char text[512] = {};
  CUjit_option options[2] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[2] = {text, reinterpret_cast<void*>(sizeof text)};
};

}  // namespace

CASE(a_module_gives_its_kernels_and_variables) {
  std::string text = kFillPtx;
  CUmodule module = load_module(text.c_str());
  text.assign(text.size(), '?');
  CUfunction fill = function_in(module, "fill");
  EXPECT(run_fill(fill, 5) == 105);
  CUdeviceptr offset = 0;
  size_t size = 0;
  DRIVER(cuModuleGetGlobal(&offset, &size, module, "offset"));
  DRIVER(cuMemsetD32(offset, 700, 1));
  EXPECT(size == 4 && run_fill(fill, 5) == 705);
  EXPECT(run_fill(function_in(load_module(kFillPtx), "fill"), 5) == 105);

  unsigned count = 0;
  CUfunction listed = nullptr;
  CUmodule owner = nullptr;
  const char* name = nullptr;
  DRIVER(cuModuleGetFunctionCount(&count, module));
  DRIVER(cuModuleEnumerateFunctions(&listed, 1, module));
  DRIVER(cuFuncGetModule(&owner, fill));
  DRIVER(cuFuncGetName(&name, fill));
  EXPECT(count == 1 && listed == fill && owner == module && std::strcmp(name, "fill") == 0);
  RETURNS(CUDA_ERROR_NOT_FOUND, cuModuleGetFunction(&listed, module, "absent"));
  RETURNS(CUDA_ERROR_NOT_FOUND, cuModuleGetGlobal(&offset, &size, module, "absent"));
}

CASE(a_queued_launch_outlives_its_module) {
  CUmodule module = load_module(kFillPtx);
  CUfunction fill = function_in(module, "fill");
  int* result = pinned();
  int base = 1;
  void* arguments[] = {&result, &base};
  const Gate gate(nullptr);
  DRIVER(cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  DRIVER(cuModuleUnload(module));
  gate.open();
  DRIVER(cuCtxSynchronize());
  EXPECT(*result == 101);
  RETURNS(CUDA_ERROR_INVALID_HANDLE,
          cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  RETURNS(CUDA_ERROR_INVALID_HANDLE, cuModuleUnload(module));
}

CASE(modules_and_libraries_load_from_files) {
  CUDA(cudaFree(nullptr));
  CUmodule module = nullptr;
  RETURNS(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad(&module, "fill.ptx"));
  std::FILE* file = std::fopen("fill.ptx", "w");
  std::fputs(kFillPtx, file);
  std::fclose(file);
  DRIVER(cuModuleLoad(&module, "fill.ptx"));
  EXPECT(run_fill(function_in(module, "fill"), 1) == 101);
  CUlibrary library = nullptr;
  DRIVER(cuLibraryLoadFromFile(&library, "fill.ptx", nullptr, nullptr, 0, nullptr, nullptr, 0));
  DRIVER(cuLibraryGetModule(&module, library));
  EXPECT(run_fill(function_in(module, "fill"), 2) == 102);
  RETURNS(CUDA_ERROR_NOT_PERMITTED, cuModuleUnload(module));
}

CASE(ptx_that_a_card_would_refuse_is_refused_with_a_log) {
  CUDA(cudaFree(nullptr));
  CUmodule module = nullptr;
  ErrorLog log;
  const std::string broken = kHeader + ".entry k() {\n  add.u32 %r1, ;\n}\n";
  RETURNS(CUDA_ERROR_INVALID_PTX,
          cuModuleLoadDataEx(&module, broken.c_str(), 2, log.options, log.values));
  EXPECT(std::strstr(log.text, "line 5") != nullptr);
  EXPECT(reinterpret_cast<size_t>(log.values[1]) == std::strlen(log.text) + 1);
  const char* too_new = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() { ret; }";
  RETURNS(CUDA_ERROR_INVALID_PTX, cuModuleLoadData(&module, too_new));
  const std::string too_large = kHeader + ".const .b8 table[65537];";
  RETURNS(CUDA_ERROR_INVALID_PTX, cuModuleLoadData(&module, too_large.c_str()));
  RETURNS(CUDA_ERROR_INVALID_VALUE, cuModuleLoadData(&module, nullptr));
}

CASE(only_the_launch_of_an_unsupported_kernel_fails) {
  CUmodule module = load_module(kWithMultiSampleTexture.c_str());
  unsigned long long texture = 0;
  void* arguments[] = {&texture};
  RETURNS(CUDA_ERROR_NOT_SUPPORTED, cuLaunchKernel(function_in(module, "sample"), 1, 1, 1, 1, 1, 1,
                                                   0, nullptr, arguments, nullptr));
  EXPECT(run_fill(function_in(module, "fill"), 1) == 101);
}

CASE(a_librarys_kernel_runs_in_any_context_with_that_contexts_variables) {
  cudaLibrary_t library = nullptr;
  CUDA(cudaLibraryLoadData(&library, kFillPtx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  cudaKernel_t kernel = nullptr;
  cudaKernel_t listed = nullptr;
  CUDA(cudaLibraryGetKernel(&kernel, library, "fill"));
  CUDA(cudaLibraryEnumerateKernels(&listed, 1, library));
  EXPECT(listed == kernel);
  RETURNS(cudaErrorSymbolNotFound, cudaLibraryGetKernel(&listed, library, "absent"));
  void* offset = nullptr;
  CUDA(cudaLibraryGetGlobal(&offset, nullptr, library, "offset"));
  CUDA(cudaMemset(offset, 0, 4));
  EXPECT(run_fill(reinterpret_cast<CUfunction>(kernel), 1) == 1);
  CUDA(cudaSetDevice(1));
  CUfunction function = nullptr;
  DRIVER(cuKernelGetFunction(&function, kernel));
  EXPECT(run_fill(function, 1) == 101);

  constexpr auto kShared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  int here = 0;
  int there = 0;
  DRIVER(cuKernelSetAttribute(kShared, 65536, kernel, 1));
  DRIVER(cuFuncGetAttribute(&here, kShared, function));
  DRIVER(cuKernelGetAttribute(&there, kShared, kernel, 0));
  EXPECT(here == 65536 && there == 49152);
  CUDA(cudaLibraryUnload(library));
  RETURNS(CUDA_ERROR_INVALID_HANDLE, cuKernelGetFunction(&function, kernel));
}

CASE(a_librarys_managed_variable_is_one_for_all_devices) {
  std::string text = kFillPtx;
  text.replace(text.find(".align 4"), 0, ".attribute(.managed) ");
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  void* offset = nullptr;
  CUDA(cudaLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  CUDA(cudaLibraryGetKernel(&kernel, library, "fill"));
  CUDA(cudaLibraryGetManaged(&offset, nullptr, library, "offset"));
  *static_cast<int*>(offset) += 20;
  CUDA(cudaSetDevice(1));
  EXPECT(run_fill(reinterpret_cast<CUfunction>(kernel), 1) == 121);
}

CASE(the_linker_joins_units) {
  CUDA(cudaFree(nullptr));
  CUlinkState state = nullptr;
  void* image = nullptr;
  size_t size = 0;
  DRIVER(cuLinkCreate(0, nullptr, nullptr, &state));
  DRIVER(add_ptx(state, kCaller));
  DRIVER(add_ptx(state, kCallee));
  DRIVER(cuLinkComplete(state, &image, &size));
  const std::string kept(static_cast<char*>(image), size);
  DRIVER(cuLinkDestroy(state));
  RETURNS(CUDA_ERROR_INVALID_HANDLE, cuLinkDestroy(state));
  EXPECT(run_fill(function_in(load_module(kept.data()), "fill"), 14) == 42);
}

CASE(a_function_that_is_defined_twice_or_never_is_named) {
  CUfunction caller = function_in(load_module(kCaller.c_str()), "fill");
  RETURNS(CUDA_ERROR_NOT_SUPPORTED, cuFuncLoad(caller));
  ErrorLog log;
  CUlinkState state = nullptr;
  void* image = nullptr;
  DRIVER(cuLinkCreate(2, log.options, log.values, &state));
  DRIVER(add_ptx(state, kCallee));
  DRIVER(add_ptx(state, kCallee));
  RETURNS(CUDA_ERROR_INVALID_PTX, cuLinkComplete(state, &image, nullptr));
  EXPECT(std::strstr(log.text, "triple") != nullptr);
}

// Programs keep linked images on disk, so this text must load in every later release.
CASE(a_linked_image_of_version_1_loads) {
  std::string image = "// Softwarp linked PTX, version 1\n";
  for (const std::string& unit : {kCaller + "\n", kCallee + "\n"}) {
    image += "// unit of " + std::to_string(unit.size()) + " bytes\n" + unit;
  }
  EXPECT(run_fill(function_in(load_module(image.c_str()), "fill"), 5) == 15);
  CUmodule module = nullptr;
  RETURNS(CUDA_ERROR_INVALID_IMAGE,
          cuModuleLoadData(&module, image.substr(0, image.size() - 9).c_str()));
  image[image.find('1')] = '9';
  RETURNS(CUDA_ERROR_INVALID_IMAGE, cuModuleLoadData(&module, image.c_str()));
}

CASE(symbols_are_read_and_written_in_stream_order) {
  int* result = pinned();
  const int weight = 9;
  cudaStream_t stream = new_stream();
  weigh<<<1, 1>>>();
  CUDA(cudaMemcpyToSymbol(weights, &weight, sizeof weight));
  weigh<<<1, 1>>>();
  CUDA(cudaMemcpyToSymbolAsync(weights, &weight, 4, 12, cudaMemcpyHostToDevice, stream));
  weigh<<<1, 1, 0, stream>>>();
  CUDA(cudaMemcpyFromSymbolAsync(result, total, 4, 0, cudaMemcpyDeviceToHost, stream));
  CUDA(cudaStreamSynchronize(stream));
  EXPECT(*result == 50 + 41 + 49 + 99);

  void* address = nullptr;
  size_t size = 0;
  CUDA(cudaGetSymbolAddress(&address, total));
  CUDA(cudaGetSymbolSize(&size, weights));
  CUDA(cudaMemset(address, 1, 4));
  CUDA(cudaMemcpyFromSymbol(result, total, 4));
  EXPECT(size == 16 && *result == 0x01010101);
  RETURNS(cudaErrorInvalidValue, cudaMemcpyToSymbol(weights, &weight, 4, 13));
  RETURNS(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(weight, &weight, 4));
  RETURNS(cudaErrorInvalidMemcpyDirection,
          cudaMemcpyToSymbol(total, &weight, 4, 0, cudaMemcpyDeviceToHost));
}
