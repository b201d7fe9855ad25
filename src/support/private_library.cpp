#include "support/private_library.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <memory>
#include <string>
#include <tuple>

#include "support/error.h"
#include "support/isolation/host_libc.h"
#include "support/thread.h"

namespace softwarp {
namespace {

using Handle = std::unique_ptr<void, int (*)(void*)>;

std::string installed_path(std::string_view path) {
  Dl_info self{};
  dladdr(reinterpret_cast<const void*>(&open_private_module), &self);
  const std::string_view core = self.dli_fname != nullptr ? self.dli_fname : "";
  return fmt::format("{}softwarp/{}", core.substr(0, core.rfind('/') + 1), path);
}

Handle load(Lmid_t link_map, std::string_view path) {
  const BlockedSignals signals;  // OpenBLAS starts threads as it loads.
  Handle library(dlmopen(link_map, installed_path(path).c_str(), RTLD_NOW | RTLD_LOCAL), dlclose);
  if (library == nullptr) {
    throw Error(Status::NotInitialized, "{}; build or install Softwarp again", dlerror());
  }
  return library;
}

}  // namespace

void* open_private_module(std::string_view path) { return load(LM_ID_BASE, path).release(); }

void* open_isolated_library(std::string_view path) {
  // libc's own functions, not a program's replacements: a leak checker does not search other
  // namespaces for pointers, and would report all that they allocate through it.
  static const HostLibc libc{dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD)};

  Handle first = load(LM_ID_NEWLM, "libisolation.so");
  reinterpret_cast<decltype(&softwarp_connect_libc)>(dlsym(first.get(), "softwarp_connect_libc"))(
      &libc);
  Lmid_t link_map = 0;
  dlinfo(first.get(), RTLD_DI_LMID, &link_map);
  Handle library = load(link_map, path);
  std::ignore = first.release();
  return library.release();
}

}  // namespace softwarp
