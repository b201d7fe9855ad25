#include "loader/compilers.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "loader/exports.h"
#include "support/file_name.h"

// Given -lineinfo, ptxas copies the PTX into the cubin, which then works wherever it is cached or
// sent. The function that takes a compiler's options is wrapped to add that one. Clients find it by
// linking and by dlsym, so the wrapper's address goes into the library's own symbol table.

namespace softwarp::loader {
namespace {

using CompileFunction = int (*)(void* subject, int count, const char* const* options);

constexpr size_t kMaxOptions = 4096;
/// nvJitLink has a function for each of its past releases, and a process may load several copies.
constexpr size_t kMaxWrapped = 128;

struct Wrapped {
  CompileFunction function;
  const char* option;
};

// The dynamic linker's lock guards the writes.
std::array<Wrapped, kMaxWrapped> wrapped;

/// With full debug information ptxas keeps the PTX anyway, and warns about -lineinfo.
bool is_debug_option(const char* option) {
  const std::string_view text = option != nullptr ? option : "";
  return text == "-G" || text == "-g" || text == "--device-debug";
}

int call_with_option(const Wrapped& original, void* subject, int count,
                     const char* const* options) {
  const auto size = static_cast<size_t>(count);
  if (size >= kMaxOptions || (size != 0 && options == nullptr) ||
      std::ranges::any_of(std::span(options, size), is_debug_option)) {
    return original.function(subject, count, options);
  }
  std::array<const char*, kMaxOptions> all;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  *std::copy_n(options, size, all.begin()) = original.option;
  return original.function(subject, count + 1, all.data());
}

template <size_t Number>
int wrapper(void* subject, int count, const char* const* options) {
  return call_with_option(wrapped[Number], subject, count, options);
}

constexpr auto kWrappers = []<size_t... Number>(std::index_sequence<Number...> /*numbers*/) {
  return std::array<CompileFunction, kMaxWrapped>{&wrapper<Number>...};
}(std::make_index_sequence<kMaxWrapped>());

const char* option_for(std::string_view function) {
  if (function == "nvrtcCompileProgram") return "--ptxas-options=-lineinfo";
  const bool links = function == "nvJitLinkCreate" || function.starts_with("__nvJitLinkCreate_");
  return links ? "-Xptxas=-lineinfo" : nullptr;
}

const void* wrap(std::string_view name, const void* address) {
  const char* const option = option_for(name);
  const auto function = reinterpret_cast<CompileFunction>(const_cast<void*>(address));
  if (option == nullptr || std::ranges::count(kWrappers, function) != 0) return address;
  auto* place = std::ranges::find_if(wrapped, [&](const Wrapped& entry) {
    return entry.function == nullptr || (entry.function == function && entry.option == option);
  });
  if (place == wrapped.end()) return address;
  *place = {function, option};
  return reinterpret_cast<const void*>(kWrappers[place - wrapped.begin()]);
}

}  // namespace

void keep_ptx_in_cubins(const link_map& object, const ObjectFile& file) {
  const std::string_view name = file_name(object.l_name);
  if (!name.starts_with("libnvrtc") && !name.starts_with("libnvJitLink")) return;
  // A failure is left for cuModuleLoadData to report, as a cubin with no PTX.
  repoint_exports(object, file, wrap);
}

}  // namespace softwarp::loader
