#include "observe/check/call_site.h"

#include <backtrace.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <unwind.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "support/file_name.h"
#include "support/message.h"

namespace softwarp::observe {
namespace {

constexpr size_t kMostShown = 4;

struct Walk {
  std::span<uintptr_t> free_slots;
  bool skips;  ///< Until the frame that a signal interrupted.
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  auto& walk = *static_cast<Walk*>(data);
  int interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  walk.skips = walk.skips && interrupted == 0;
  if (walk.skips) return _URC_NO_REASON;
  if (address == 0 || walk.free_slots.empty()) return _URC_END_OF_STACK;
  walk.free_slots.front() = interrupted != 0 ? address : address - 1;  // Back into the call.
  walk.free_slots = walk.free_slots.subspan(1);
  return _URC_NO_REASON;
}

std::string_view folder(std::string_view path) { return path.substr(0, path.rfind('/')); }

std::string_view object_at(uintptr_t address) {
  Dl_info info{};
  return dladdr(std::bit_cast<void*>(address), &info) != 0 ? info.dli_fname : "";
}

void ignore_error(void* /*data*/, const char* /*message*/, int /*code*/) {}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts,
                             [&](auto part) { return text.find(part) != std::string_view::npos; });
}

struct Place {
  std::string function;
  std::string line;
};

/// One for each function that is inlined at the address.
std::vector<Place> places_at(uintptr_t address) {
  static backtrace_state* const state = backtrace_create_state(nullptr, 1, ignore_error, nullptr);
  std::vector<Place> places;
  const auto add_line = [](void* data, uintptr_t, const char* file, int line, const char* name) {
    if (file != nullptr && name != nullptr) {
      static_cast<std::vector<Place>*>(data)->push_back(
          {demangle(name), fmt::format(" at {}:{}", file_name(file), line)});
    }
    return 0;
  };
  backtrace_pcinfo(state, address, add_line, ignore_error, &places);
  if (!places.empty()) return places;

  Place place{"?", fmt::format(" in {}", file_name(object_at(address)))};
  const auto set_name = [](void* data, uintptr_t, const char* name, uintptr_t, uintptr_t) {
    if (name != nullptr) static_cast<Place*>(data)->function = demangle(name);
  };
  backtrace_syminfo(state, address, set_name, ignore_error, &place);
  return {place};
}

}  // namespace

CallSite CallSite::here(PythonStack::Locks locks) {
  CallSite site(PythonStack::here(locks));
  if (!site.python_.empty()) return site;
  Walk walk{site.frames_, false};
  _Unwind_Backtrace(add_frame, &walk);
  return site;
}

CallSite CallSite::interrupted() {
  CallSite site;
  Walk walk{site.frames_, true};
  _Unwind_Backtrace(add_frame, &walk);
  return site;
}

uint64_t CallSite::hash() const {
  static_assert(std::has_unique_object_representations_v<CallSite>);
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(this), sizeof(CallSite)});
}

std::string CallSite::text() const {
  if (!python_.empty()) return python_.text();
  constexpr size_t kLongestName = 80;
  const std::string_view own = folder(object_at(std::bit_cast<uintptr_t>(&add_frame)));
  std::vector<std::string> shown;
  bool follows_stub = false;
  for (const uintptr_t address : frames_) {
    if (address == 0) break;
    if (folder(object_at(address)) == own) continue;
    for (Place& place : places_at(address)) {
      // cuda_runtime.h wraps calls in templates. nvcc wraps a launch in a stub, and that in a
      // function with the kernel's name.
      const bool is_stub = has_any(place.function, {"__device_stub"});
      if (std::exchange(follows_stub, is_stub) || is_stub) continue;
      if (shown.empty() &&
          has_any(place.function, {"cudaMalloc", "cudaHostAlloc", "cudaLaunch", "cudaMemcpy"}))
        continue;
      if (place.function == "start_thread")
        return fmt::format("{}", fmt::join(shown, ", called by "));
      if (place.function.size() > kLongestName) {
        place.function.replace(kLongestName, std::string::npos, "...");
      }
      shown.push_back(place.function + place.line);
      if (place.function == "main" || shown.size() == kMostShown) {
        return fmt::format("{}", fmt::join(shown, ", called by "));
      }
    }
  }
  return fmt::format("{}", fmt::join(shown, ", called by "));
}

}  // namespace softwarp::observe
