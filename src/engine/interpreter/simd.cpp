#include "engine/interpreter/simd.h"

#include <array>
#include <string>
#include <string_view>

#include "support/environment.h"
#include "support/error.h"

namespace softwarp::engine::interpreter {
namespace {

#ifdef __x86_64__
// These match the compiler flags in CMakeLists.txt.
bool has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("f16c");
}

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512cd");
}
#endif

struct Choice {
  const char* name;
  bool (*is_available)();
  const SimdLevel* level;
};

constexpr std::array kChoices{
#ifdef __x86_64__
    Choice{"avx512", &has_avx512, &avx512::kLevel},
    Choice{"avx2", &has_avx2, &avx2::kLevel},
#endif
    Choice{"portable", [] { return true; }, &portable::kLevel},
};

}  // namespace

const SimdLevel& choose_simd_level() {
  const std::string_view wanted = env::kSimd.text();
  std::string offered;
  for (const Choice& choice : kChoices) {
    if (!choice.is_available()) continue;
    if (wanted.empty() || wanted == choice.name) return *choice.level;
    offered += fmt::format("{}{}", offered.empty() ? "" : ", ", choice.name);
  }
  env::throw_invalid_value(env::kSimd.name, wanted, "one that this CPU offers: " + offered);
}

}  // namespace softwarp::engine::interpreter
