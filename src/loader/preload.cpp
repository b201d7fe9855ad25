// The part of the core library that does the audit library's job when the user sets LD_PRELOAD.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "loader/libraries.h"
#include "loader/object_file.h"
#include "loader/python.h"
#include "loader/redirect.h"
#include "loader/search_path.h"
#include "machine/run.h"
#include "observe/check/checker.h"
#include "observe/check/host_guard.h"
#include "observe/poisoner.h"
#include "observe/session.h"
#include "observe/tracer.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"

namespace softwarp::loader {
namespace {

bool is_preloaded() {
  return std::ranges::any_of(split_list(env::kLdPreload.text(), ": "), find_library);
}

/// Prints a failure. A preloaded library also exits, since the program has not started yet.
void start_or_report(const char* subject, void (*start)()) {
  try {
    start();
  } catch (const std::exception& error) {
    print_message(fmt::format("no {}: {}", subject, error.what()));
    if (is_preloaded()) _exit(2);
  }
}

__attribute__((constructor)) void enter_process() {
  const std::string python = installed_path(kPythonFolder).data();
  machine::Run::choose_folder_if_unset();
  offer_bridge_to_python();
  start_or_report("report", [] {
    observe::enter_session(is_preloaded(), installed_path("../bin/softwarp").data());
  });
  observe::start_guarding_host();
  observe::start_checking();
  observe::start_poisoning();
  start_or_report("trace", observe::start_tracing);
  if (!is_preloaded()) return;
  env::kPythonPath.set(put_first(python, env::kPythonPath.text(), kPythonFolder).c_str());
  env::kPath.set(with_programs(installed_path(kProgramFolder).data()).c_str());

  // Some linkers leave the call to __gmon_start__ out of programs.
  redirect(*_r_debug.r_map);

  // This finds the links beside the core library, and so teaches the dynamic linker that a
  // preloaded libcuda.so.1 also answers to libcuda.so.
  for (const Library& library : libraries()) dlopen(library.link_name, RTLD_LAZY | RTLD_NOLOAD);
  dlerror();
}

}  // namespace
}  // namespace softwarp::loader

// The _init of every program and library calls this, if it exists, just before its constructors:
// it is meant for gprof. Wrapping dlopen instead would come too late, and would change whose RPATH
// is searched. It may run before the core library's own constructors.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __gmon_start__() {
  softwarp::loader::offer_bridge_to_python();
  if (const link_map* caller = softwarp::loader::object_at(__builtin_return_address(0))) {
    softwarp::loader::redirect(*caller);
  }
}
