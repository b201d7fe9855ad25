#include "loader/python.h"

#include <atomic>
#include <string>
#include <string_view>

#include "loader/libraries.h"
#include "loader/search_path.h"

// Null unless the program is a Python.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] int Py_AddPendingCall(int (*function)(void*), void* argument);
[[gnu::weak]] int PyRun_SimpleStringFlags(const char* code, void* flags);
}
// NOLINTEND(readability-identifier-naming)

namespace softwarp::loader {
namespace {

/// A build with SOFTWARP_LIBRARIES=OFF has no Python folder.
constexpr bool kHasBridge = SOFTWARP_HAS_BRIDGE;

/// One expression, so that it leaves no name in __main__. Every byte of the path is escaped.
int run_hook_file(void* /*argument*/) {
  const std::string file = std::string(installed_path(kPythonFolder).data()) + "/sitecustomize.py";
  std::string code =
      "(lambda path: exec(__import__('importlib.machinery').machinery"
      ".SourceFileLoader('hook', path).get_code('hook'), {'__name__': 'hook', '__file__': path}))"
      "(__import__('os').fsdecode(b'";
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const unsigned char byte : file) code += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
  code += "'))";
  PyRun_SimpleStringFlags(code.c_str(), nullptr);  // It prints its own errors.
  return 0;
}

}  // namespace

void offer_bridge_to_python() {
  if (!kHasBridge) return;
  static constinit std::atomic<bool> offered = false;
  if (Py_IsInitialized == nullptr || Py_IsInitialized() == 0 || offered.exchange(true)) return;
  // The caller is inside dlopen, where running Python could deadlock. A pending call runs on the
  // main thread, between two bytecodes.
  Py_AddPendingCall(run_hook_file, nullptr);
}

}  // namespace softwarp::loader
