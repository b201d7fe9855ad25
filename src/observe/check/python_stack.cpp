#include "observe/check/python_stack.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "support/file_name.h"

namespace softwarp::observe {
namespace {

constexpr int kMaxDepth = 96;
/// The cache of code objects keeps them alive, so it is emptied at this size.
constexpr size_t kMaxCached = 8192;

/// Functions of CPython 3.10's stable ABI, and PyGILState_Check. Objects are opaque pointers.
struct Python {
  bool is_complete = true;

  template <class Function>
  Function* find(const char* name) {
    void* const found = dlsym(RTLD_DEFAULT, name);
    is_complete = is_complete && found != nullptr;
    return reinterpret_cast<Function*>(found);
  }

  int (*is_initialized)() = find<int()>("Py_IsInitialized");
  void* (*thread_state)() = find<void*()>("PyGILState_GetThisThreadState");
  int (*has_gil)() = find<int()>("PyGILState_Check");
  int (*take_gil)() = find<int()>("PyGILState_Ensure");
  void (*release_gil)(int) = find<void(int)>("PyGILState_Release");
  int (*disable_gc)() = find<int()>("PyGC_Disable");
  int (*enable_gc)() = find<int()>("PyGC_Enable");
  void (*fetch_error)(void**, void**, void**) = find<void(void**, void**, void**)>("PyErr_Fetch");
  void (*restore_error)(void*, void*, void*) = find<void(void*, void*, void*)>("PyErr_Restore");
  void* (*top_frame)(void*) = find<void*(void*)>("PyThreadState_GetFrame");
  void* (*caller)(void*) = find<void*(void*)>("PyFrame_GetBack");
  void* (*code)(void*) = find<void*(void*)>("PyFrame_GetCode");
  int (*line)(void*) = find<int(void*)>("PyFrame_GetLineNumber");
  void* (*attribute)(void*,
                     const char*) = find<void*(void*, const char*)>("PyObject_GetAttrString");
  const char* (*utf8)(void*, void*) = find<const char*(void*, void*)>("PyUnicode_AsUTF8AndSize");
  void (*drop)(void*) = find<void(void*)>("Py_DecRef");

  [[nodiscard]] std::string text_of(void* object, const char* name) const {
    void* const value = attribute(object, name);
    const char* const text = value != nullptr ? utf8(value, nullptr) : nullptr;
    std::string copy = text != nullptr ? text : "?";
    drop(value);
    return copy;
  }
};

struct Function {
  const std::string* name;
  bool is_library;
};

bool is_library(std::string_view path) {
  for (const std::string_view part :
       {"/site-packages/", "/dist-packages/", "/lib/python3", "/softwarp/python/", "/torchinductor",
        "<frozen ", "<eval_with_key>"}) {
    if (path.find(part) != std::string_view::npos) return true;
  }
  return false;
}

/// Takes over the reference to `code`. The GIL guards the tables.
Function function_of(const Python& python, void* code) {
  static auto& by_code = *new std::unordered_map<void*, Function>;
  static auto& names = *new std::unordered_set<std::string>;
  if (const auto found = by_code.find(code); found != by_code.end()) {
    python.drop(code);
    return found->second;
  }
  if (by_code.size() == kMaxCached) {
    for (const auto& [old, function] : std::exchange(by_code, {})) python.drop(old);
  }
  const std::string path = python.text_of(code, "co_filename");
  const std::string name =
      fmt::format("{} at {}", python.text_of(code, "co_name"), file_name(path));
  return by_code[code] = {&*names.insert(name).first, is_library(path)};
}

}  // namespace

PythonStack PythonStack::here(Locks locks) {
  static const Python python;
  if (!python.is_complete || python.is_initialized() == 0) return {};
  void* const thread = python.thread_state();
  if (thread == nullptr || (locks == Locks::MayBeHeld && python.has_gil() == 0)) return {};

  const int gil = python.take_gil();
  // Making frame objects could start a collection, whose finalisers could call CUDA.
  const bool collects = python.disable_gc() != 0;
  std::array<void*, 3> error{};
  python.fetch_error(error.data(), &error[1], &error[2]);
  PythonStack stack;
  size_t count = 0;
  void* frame = python.top_frame(thread);
  for (int depth = 0; frame != nullptr && depth < kMaxDepth && count < stack.frames_.size();
       ++depth) {
    const Function function = function_of(python, python.code(frame));
    if (depth == 0 || !function.is_library)
      stack.frames_[count] = {function.name, python.line(frame)};
    count += function.is_library ? 0 : 1;
    python.drop(std::exchange(frame, python.caller(frame)));
  }
  python.drop(frame);
  python.restore_error(error[0], error[1], error[2]);
  if (collects) python.enable_gc();
  python.release_gil(gil);
  return stack;
}

std::string PythonStack::text() const {
  std::string text;
  for (const Frame& frame : frames_) {
    if (frame.function == nullptr) break;
    text += fmt::format("{}{}:{}", text.empty() ? "" : ", called by ", *frame.function, frame.line);
  }
  return text;
}

}  // namespace softwarp::observe
