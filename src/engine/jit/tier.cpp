#include "engine/jit/tier.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <fstream>
#include <string>
#include <string_view>
#include <utility>

#include "engine/jit/request.h"
#include "support/environment.h"
#include "support/error.h"

namespace softwarp::engine::jit {
namespace {

/// The time in the interpreter, in nanoseconds, that triggers an action: a fixed part, and a part
/// for each instruction of the kernel.
struct Threshold {
  uint64_t fixed;
  uint64_t per_instruction;
};

// Each is of the order of what its action costs, and the compiler has a low priority, so a program
// that ends before it has gained anything loses little.
constexpr Threshold kLookInCache{300'000, 2'000};
constexpr Threshold kCompile{50'000'000, 100'000};

uint64_t cpu_model() {
#ifdef __x86_64__
  std::array<unsigned, 4> vendor{};
  std::array<unsigned, 4> model{};
  __get_cpuid(0, &vendor[0], &vendor[1], &vendor[2], &vendor[3]);
  __get_cpuid(1, &model[0], &model[1], &model[2], &model[3]);
  return uint64_t{vendor[1]} << 32 | model[0];
#else
  return 0;
#endif
}

}  // namespace

Variant::Variant(const ir::Kernel& kernel, const interpreter::Code& code, const Launch& launch)
    : kernel_(kernel),
      code_(code),
      block_(launch.block),
      parameter_bytes_(static_cast<uint32_t>(launch.parameters.size())) {}

Compilation& Variant::compilation() {
  std::call_once(requested_, [this] {
    static const uint64_t cpu = cpu_model();
    Request request{kernel_, block_, parameter_bytes_, code_.simd().vector_bits == 512, cpu};
    addresses_ = take_out_addresses(request.kernel);
    std::string bytes = encode(std::move(request));
    if (const char* path = env::kJitRequest.find()) std::ofstream(path) << bytes;
    published_ = &compilation_.emplace(kernel_.name, std::move(bytes));
  });
  return *compilation_;
}

void Variant::add_interpreted_time(uint64_t nanoseconds) {
  const uint64_t before = interpreted_time_.fetch_add(nanoseconds, std::memory_order_relaxed);
  const auto passes = [&](Threshold threshold) {
    const uint64_t time = threshold.fixed + threshold.per_instruction * code_.step_count();
    return before < time && before + nanoseconds >= time;
  };
  if (passes(kLookInCache)) compilation();
  if (passes(kCompile)) compilation().start();
}

void Variant::compile_now() {
  if (entry() == nullptr) compilation().wait();
}

Entry Variant::entry() const {
  const Compilation* published = published_.load(std::memory_order_acquire);
  if (published == nullptr) return nullptr;
  return reinterpret_cast<Entry>(const_cast<void*>(published->entry()));
}

Tier::Tier(const ir::Kernel& kernel, const interpreter::Code& code)
    : kernel_(kernel), code_(code), choice_(choose(code)) {}

Tier::Choice Tier::choose(const interpreter::Code& code) {
  const std::string_view name = env::kEngine.get();
  const bool can_compile = code.simd().vector_bits >= 256;
  if (name == "interpreter") return Choice::Interpreter;
  if (name != "jit") return can_compile ? Choice::Auto : Choice::Interpreter;
  if (!can_compile) {
    throw Error(Status::NotSupported, "the engine 'jit' needs AVX2; use --engine auto");
  }
  return Choice::Jit;
}

Variant* Tier::variant_for(const Launch& launch) {
  if (choice_ == Choice::Interpreter || code_.is_interpreter_only() ||
      launch.cluster.volume() > 1) {
    return nullptr;
  }
  const std::array<uint64_t, 4> key{launch.block.x, launch.block.y, launch.block.z,
                                    launch.parameters.size()};
  std::unique_lock lock(mutex_);
  Variant& variant = variants_.try_emplace(key, kernel_, code_, launch).first->second;
  lock.unlock();
  if (choice_ == Choice::Jit) variant.compile_now();
  return &variant;
}

}  // namespace softwarp::engine::jit
