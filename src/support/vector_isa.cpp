#include "support/vector_isa.h"

#include <array>
#include <string>
#include <string_view>

#include "support/environment.h"
#include "support/error.h"

namespace softwarp {
namespace {

#ifdef __x86_64__
// These cover the compiler flags of the loops in engine/interpreter and hostmath/base.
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
  VectorIsa isa;
};

constexpr std::array kChoices{
#ifdef __x86_64__
    Choice{"avx512", &has_avx512, VectorIsa::Avx512},
    Choice{"avx2", &has_avx2, VectorIsa::Avx2},
#endif
    Choice{"portable", [] { return true; }, VectorIsa::Portable},
};

}  // namespace

VectorIsa choose_vector_isa() {
  const std::string_view wanted = env::kSimd.text();
  std::string offered;
  for (const Choice& choice : kChoices) {
    if (!choice.is_available()) continue;
    if (wanted.empty() || wanted == choice.name) return choice.isa;
    offered += fmt::format("{}{}", offered.empty() ? "" : ", ", choice.name);
  }
  env::throw_invalid_value(env::kSimd.name, wanted, "one that this CPU offers: " + offered);
}

}  // namespace softwarp
