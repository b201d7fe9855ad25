#include "api/driver/jit_options.h"

#include <cstring>

#include "api/arguments/handles.h"

namespace softwarp::api::driver {

JitOptions::JitOptions(unsigned count, const CUjit_option* options, void** values) {
  require(count == 0 || options != nullptr, "the array of JIT options is null");
  require(count == 0 || values != nullptr, "the array of JIT option values is null");
  for (unsigned i = 0; i < count; ++i) {
    // A numeric option is stored in the low 32 bits of the pointer itself.
    const auto number = static_cast<unsigned>(device::to_address(values[i]));
    switch (options[i]) {
      case CU_JIT_INFO_LOG_BUFFER: info_.buffer = static_cast<char*>(values[i]); break;
      case CU_JIT_ERROR_LOG_BUFFER: errors_.buffer = static_cast<char*>(values[i]); break;
      case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: info_ = {info_.buffer, number, &values[i]}; break;
      case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES:
        errors_ = {errors_.buffer, number, &values[i]};
        break;
      case CU_JIT_MAX_REGISTERS: ptxas_options_ += fmt::format(" -maxrregcount {}", number); break;
      case CU_JIT_THREADS_PER_BLOCK:
        if (number == 0) break;
        ptxas_options_ += fmt::format(" -maxntid {}", number);
        break;
      case CU_JIT_OPTIMIZATION_LEVEL:  // 4 is the default, as 3 is for ptxas.
        if (number < 3) ptxas_options_ += fmt::format(" -O {}", number);
        break;
      case CU_JIT_WALL_TIME: wall_time_ = &values[i]; break;
      case CU_JIT_GLOBAL_SYMBOL_COUNT:
        if (number == 0) break;
        throw Error(Status::NotSupported,
                    "CU_JIT_GLOBAL_SYMBOL_NAMES is not supported; pass the addresses as arguments");
      default: require_at_most(options[i], CU_JIT_NUM_OPTIONS - 1, "JIT option");
    }
  }
}

void JitOptions::Log::write(std::string_view text) const {
  if (buffer == nullptr || capacity == 0) return;
  const size_t length = text.copy(buffer, capacity - 1);
  buffer[length] = '\0';
  *size = device::to_pointer(length == 0 ? 0 : length + 1);
}

void JitOptions::report(std::string_view errors,
                        std::chrono::steady_clock::time_point start) const {
  info_.write({});
  errors_.write(errors);
  if (wall_time_ == nullptr) return;
  const float milliseconds =
      std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
  std::memcpy(static_cast<void*>(wall_time_), &milliseconds, sizeof milliseconds);
}

}  // namespace softwarp::api::driver
