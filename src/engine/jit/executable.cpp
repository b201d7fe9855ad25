#include "engine/jit/executable.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "support/descriptor.h"
#include "support/error.h"

namespace softwarp::engine::jit {

Executable::Executable(std::string_view code)
    : pages_(code.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE) {
  auto* start = reinterpret_cast<char*>(pages_.data());
  std::memcpy(start, code.data(), code.size());
  if (mprotect(start, code.size(), PROT_READ | PROT_EXEC) != 0) {
    throw Error(Status::NotPermitted, "cannot make code executable: {}", system_reason());
  }
  __builtin___clear_cache(start, start + code.size());
}

}  // namespace softwarp::engine::jit
