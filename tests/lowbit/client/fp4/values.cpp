#include <array>

#include "harness.h"

namespace {

struct Route {
  const char* name;
  Device device;
  FP4GemmBackend backend;
  FP4GemmType type;
};

void PrintTo(const Route& route, std::ostream* out) { *out << route.name; }

class Values : public testing::TestWithParam<Route> {
 protected:
  void SetUp() override { use(GetParam().device); }

  template <class T>
  static auto runner() {
    return Factory::createRunner<T>(GetParam().type, GetParam().backend);
  }

  /// The least K is one step.
  static RandomGemm problem(int m, int n, int steps, int batches = 1) {
    return {GetParam().type, m, n, steps * (GetParam().type == kW4A4 ? 32 : 128), batches};
  }

  template <class T>
  static void check_each_config(RandomGemm& problem) {
    const auto made = runner<T>();
    ASSERT_FALSE(made->getConfigs().empty());
    for (const Fp4GemmConfig& config : made->getConfigs()) {
      problem.call<T>(*made).on(*made, config);
      EXPECT_TRUE(problem.is_right<T>()) << config.name << ", " << sizeof(T) << " bytes";
    }
  }

  static void check_each_output(int m, int n, int steps, int batches) {
    SCOPED_TRACE(testing::PrintToString(std::array{m, n, steps, batches}));
    RandomGemm made = problem(m, n, steps, batches);
    check_each_config<float>(made);
    check_each_config<__half>(made);
    check_each_config<__nv_bfloat16>(made);
  }
};

TEST_P(Values, TheLeastShape) { check_each_output(1, 8, 1, 1); }

TEST_P(Values, BatchesOfPartTiles) { check_each_output(131, 136, 3, 2); }

TEST_P(Values, ASumLongerThanThePipeline) {
  RandomGemm made = problem(5, 12, GetParam().type == kW4A4 ? 67 : 17);
  check_each_config<float>(made);
}

TEST_P(Values, RandomShapes) {
  std::mt19937 random(GetParam().device);
  const int most = test_all() ? 600 : 100;
  for (int i = 0; i < (test_all() ? 6 : 1); ++i) {
    const int m = 1 + random() % most, n = 8 + random() % most / 8 * 8, steps = 1 + random() % 5;
    check_each_output(m, n, steps, 1 + random() % 3);
  }
}

TEST_P(Values, AGraphCapturesTheFirstCall) {
  const auto made = runner<__half>();
  RandomGemm small = problem(3, 16, 2, test_all() ? 400 : 3);  // 400 tiles outnumber the SMs.
  Call call = small.call<__half>(*made);
  const Graph graph([&](cudaStream_t stream) {
    call.stream = stream;
    call.on(*made, Fp4GemmConfig{});
  });
  EXPECT_TRUE(small.d().untouched());
  graph.replay();
  EXPECT_TRUE(small.is_right<__half>());
}

INSTANTIATE_TEST_SUITE_P(, Values,
                         testing::Values(Route{"b200_cutlass_w4a4", kB200, kCutlass, kW4A4},
                                         Route{"b200_cutlass_w4a8", kB200, kCutlass, kW4A8},
                                         Route{"b200_cublaslt", kB200, kCublasLt, kW4A4},
                                         Route{"rtx5090_cutlass_w4a4", kRtx5090, kCutlass, kW4A4},
                                         Route{"rtx5090_cutlass_w4a8", kRtx5090, kCutlass, kW4A8},
                                         Route{"rtx5090_cublaslt", kRtx5090, kCublasLt, kW4A4},
                                         Route{"b300_cublaslt", kB300, kCublasLt, kW4A4}),
                         testing::PrintToStringParamName());

TEST(Autotuner, RemembersAWinnerForEachShape) {
  use(kRtx5090);
  Fp4GemmAutotuner tuner(kW4A4, DataType::Float32);
  RandomGemm problem(kW4A4, 3, 8, 32);
  EXPECT_FALSE(tuner.getChoice(3, 8, 32, 1));
  problem.call<float>(tuner).on(tuner);
  EXPECT_TRUE(problem.is_right<float>());
  const auto choice = tuner.getChoice(3, 8, 32, 1);
  ASSERT_TRUE(choice);
  EXPECT_FALSE(tuner.getChoice(4, 8, 32, 1));
  EXPECT_FALSE(tuner.getChoice(3, 8, 32, 2));

  problem.call<float>(tuner).on(tuner);
  EXPECT_TRUE(problem.is_right<float>());
  EXPECT_EQ(tuner.getChoice(3, 8, 32, 1)->microseconds, choice->microseconds);
}

TEST(Autotuner, RunsANewShapeUntunedInACapture) {
  use(kB200);
  Fp4GemmAutotuner tuner(kW4A4, DataType::BFloat16);
  RandomGemm problem(kW4A4, 3, 8, 32);
  Call call = problem.call<__nv_bfloat16>(tuner);
  Graph([&](cudaStream_t stream) {
    call.stream = stream;
    call.on(tuner);
  }).replay();
  EXPECT_TRUE(problem.is_right<__nv_bfloat16>());
  EXPECT_FALSE(tuner.getChoice(3, 8, 32, 1));
}

}  // namespace
