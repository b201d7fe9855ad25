#include "harness.h"

namespace {

using cublaslt_kernels::CublasLtFp4GemmRunner;
using cutlass_kernels::CutlassFp4GemmRunner;
using Backends = std::vector<FP4GemmBackend>;

static_assert(std::is_same_v<CutlassFp4GemmRunnerInterface, IFp4GemmRunner>);

TEST(Factory, RecommendsByTypeAndCard) {
  for (const Device device : {kB200, kRtx5090}) {
    use(device);
    EXPECT_EQ(Factory::getAvailableBackends(), (Backends{kCutlass, kCublasLt}));
    EXPECT_EQ(Factory::getRecommendedBackend(kW4A4), kCublasLt);
    EXPECT_EQ(Factory::getRecommendedBackend(kW4A8), kCutlass);
    EXPECT_EQ(Factory::createRunner<float>(kW4A4)->getBackendType(), kCutlass);
  }
  use(kB300);
  EXPECT_FALSE(Factory::isBackendAvailable(kCutlass));
  EXPECT_TRUE(Factory::isBackendAvailable(kCublasLt));
}

TEST(Factory, RunnersCanBeMadeDirectly) {
  use(kB200);
  const CutlassFp4GemmRunner<__half, kW4A8> cutlass;
  const CublasLtFp4GemmRunner<__nv_bfloat16, kW4A4> cublaslt;
  EXPECT_EQ(cutlass.getBackendType(), kCutlass);
  EXPECT_TRUE(cutlass.supportsGemmType(kW4A4) && cutlass.supportsGemmType(kW4A8));
  EXPECT_EQ(cublaslt.getBackendType(), kCublasLt);
  EXPECT_TRUE(cublaslt.supportsGemmType(kW4A4) && !cublaslt.supportsGemmType(kW4A8));
}

TEST(Refusals, TypesAndBackEnds) {
  use(kB200);
  const char* w4a8 = "cuBLASLt has no W4A8_MXFP4_MXFP8";
  EXPECT_TRUE(lacks(w4a8, [] { Factory::createRunner<float>(kW4A8, kCublasLt); }));
  EXPECT_TRUE(lacks(w4a8, [] { const CublasLtFp4GemmRunner<float, kW4A8> runner; }));
  EXPECT_TRUE(lacks("output type must be", [] { Factory::createRunner<double>(kW4A4); }));
  EXPECT_TRUE(lacks("output type must be", [] { const CutlassFp4GemmRunner<int> runner; }));
  EXPECT_TRUE(refuses("invalid GEMM type 7", [] { Factory::createRunner<float>(FP4GemmType{7}); }));
  EXPECT_TRUE(
      refuses("invalid back end 9", [] { Factory::isBackendAvailable(FP4GemmBackend{9}); }));
  EXPECT_TRUE(
      refuses("invalid data type 3", [] { const Fp4GemmAutotuner tuner(kW4A4, DataType{3}); }));
}

TEST(Refusals, OtherCards) {
  use(kH100);
  const char* older = "needs a Blackwell card (sm_100 or later), but device 3 is sm_90";
  EXPECT_EQ(Factory::getAvailableBackends(), Backends{});
  EXPECT_TRUE(lacks(older, [] { Factory::createRunner<float>(kW4A4, kCutlass); }));
  EXPECT_TRUE(lacks(older, [] { Factory::createRunner<float>(kW4A4, kCublasLt); }));
  EXPECT_TRUE(lacks(older, [] { const Fp4GemmAutotuner tuner(kW4A4, DataType::Float32); }));
  use(kB300);
  EXPECT_TRUE(lacks("not on sm_103", [] { Factory::createRunner<float>(kW4A4, kCutlass); }));
}

template <class Runner, class... Config>
void check_spoilt_calls(Runner& runner, const Config&... config) {
  RandomGemm problem(kW4A4, 4, 16, 64);
  const Call good = problem.call<__half>(runner);
  const auto check = [&](const char* cause, const std::function<void(Call&)>& spoil) {
    Call call = good;
    spoil(call);
    EXPECT_TRUE(refuses(cause, [&] { call.on(runner, config...); }));
    EXPECT_TRUE(problem.d().untouched()) << cause;
  };
  check("k is 48, but W4A4_NVFP4_NVFP4 needs a multiple of 32", [](Call& c) { c.k = 48; });
  check("n is 12, but an output of 16 bits needs a multiple of 8", [](Call& c) { c.n = 12; });
  check("k is 0", [](Call& c) { c.k = 0; });
  check("m is -1", [](Call& c) { c.m = -1; });
  check("n is 2147483640", [](Call& c) { c.n = 2147483640; });
  check("batch_count is 0", [](Call& c) { c.batches = 0; });
  check("batch_count is 65536", [](Call& c) { c.batches = 65536; });
  check("more than 17179869184 elements", [](Call& c) { c.m = c.k = 1 << 18; });
  check("D has more than", [](Call& c) { c.m = c.n = 1 << 22; });
  check("D is not aligned to 16 bytes", [](Call& c) { c.d += 2; });
  check("A is not aligned to 16 bytes", [](Call& c) { c.a += 8; });
  check("B is not aligned to 16 bytes", [](Call& c) { c.b += 1; });
  check("input_sf is not aligned to 16 bytes", [](Call& c) { c.a_scales += 4; });
  check("weight_sf is null", [](Call& c) { c.b_scales = nullptr; });
  check("global_sf is null", [](Call& c) { c.alpha = nullptr; });
  check("global_sf is not memory that device 0", [](Call& c) { c.alpha = &RandomGemm::kAlpha; });
  check("D overlaps A", [](Call& c) { c.a = c.d + 16; });
  if (good.bytes > 0) {
    check("the workspace has 33554431 bytes, but needs 33554432", [](Call& c) { --c.bytes; });
    check("the workspace is null", [](Call& c) { c.workspace = nullptr; });
    check("the workspace overlaps B", [](Call& c) { c.b = c.workspace + 256; });
  }
  check("made for device 0, but the current device is 3", [](Call&) { use(kH100); });
  use(kB200);

  Call empty = good;
  empty.m = 0;
  empty.a = nullptr;
  empty.on(runner, config...);
  EXPECT_TRUE(problem.d().untouched());
}

TEST(Refusals, BadArgumentsLeaveDUntouched) {
  use(kB200);
  for (const auto backend : {kCutlass, kCublasLt}) {
    check_spoilt_calls(*Factory::createRunner<__half>(kW4A4, backend), Fp4GemmConfig{});
  }
  Fp4GemmAutotuner tuner(kW4A4, DataType::Float16);
  check_spoilt_calls(tuner);
}

TEST(Refusals, SizesOfW4A8AndForeignConfigurations) {
  use(kRtx5090);
  const CutlassFp4GemmRunner<float, kW4A8> runner;
  EXPECT_TRUE(refuses("multiple of 128", [&] { runner.getWorkspaceSize(1, 4, 64, 1); }));
  EXPECT_TRUE(refuses("multiple of 4", [&] { runner.getWorkspaceSize(1, 6, 128, 1); }));
  RandomGemm problem(kW4A8, 1, 4, 128);
  const Fp4GemmConfig foreign = CublasLtFp4GemmRunner<float>().getConfigs().at(0);
  EXPECT_TRUE(refuses("CUTLASS has no configuration 'heuristic0'",
                      [&] { problem.call<float>(runner).on(runner, foreign); }));
  EXPECT_TRUE(problem.d().untouched());
}

// Each of the Odd tests needs a process with another library.

TEST(Odd, NoHeuristic) {
  use(kRtx5090);
  const CublasLtFp4GemmRunner<float> runner;
  RandomGemm problem(kW4A4, 2, 8, 32);
  for (const Fp4GemmConfig& config : runner.getConfigs()) {
    EXPECT_TRUE(lacks("heuristic has no algorithm for m=2 n=8 k=32",
                      [&] { problem.call<float>(runner).on(runner, config); }));
    EXPECT_TRUE(problem.d().untouched());
  }
  Fp4GemmAutotuner tuner(kW4A4, DataType::Float32);
  problem.call<float>(tuner).on(tuner);
  EXPECT_TRUE(problem.is_right<float>());
  EXPECT_EQ(tuner.getChoice(2, 8, 32, 1)->backend, kCutlass);
}

TEST(Odd, NoCublasLt) {
  use(kB200);
  EXPECT_EQ(Factory::getAvailableBackends(), Backends{kCutlass});
  EXPECT_EQ(Factory::getRecommendedBackend(kW4A4), kCutlass);
  EXPECT_TRUE(lacks("cannot load cuBLASLt", [] { const CublasLtFp4GemmRunner<float> runner; }));
}

TEST(Odd, NotBuilt) {
  use(kB200);
  EXPECT_EQ(Factory::getAvailableBackends(), Backends{});
  EXPECT_TRUE(lacks("-DLOWBIT_FP4_CUTLASS=ON", [] { Factory::createRunner<float>(kW4A4); }));
  EXPECT_TRUE(lacks("cuBLASLt back end was not built",
                    [] { Factory::createRunner<float>(kW4A4, kCublasLt); }));
}

}  // namespace
