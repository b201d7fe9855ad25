// The LD_AUDIT library: see rtld-audit(7).
#include <link.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "loader/libraries.h"
#include "loader/redirect.h"
#include "loader/static_tls.h"
#include "support/file_name.h"

namespace softwarp::loader {
namespace {

/// The library to load in place of `request`, a name or a path.
const Library* substitute_for(const char* request) {
  const Library* library = find_library(request);
  if (library == nullptr) return nullptr;
  const std::string_view name = file_name(request);

  // The dynamic linker checks symbol versions by file name, and aborts if a copy that auditwheel
  // has renamed is not loaded under that name. So such a copy is loaded, and then patched.
  const std::string_view link_name = library->link_name;
  if (!name.starts_with(link_name)) return nullptr;

  // A toolkit's libcudart.so is a link to the version that its user means.
  Path target{};
  if (name == link_name && name != request && realpath(request, target.data()) != nullptr) {
    return find_library(target.data());
  }
  return library;
}

}  // namespace
}  // namespace softwarp::loader

#pragma GCC visibility push(default)

char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned int flag) {
  const auto* library = flag == LA_SER_ORIG ? softwarp::loader::substitute_for(name) : nullptr;
  if (library == nullptr) return const_cast<char*>(name);
  // Static is safe: the dynamic linker holds its lock until it has copied the path.
  static softwarp::loader::Path path;
  path = softwarp::loader::installed_path(library->soname);
  return path.data();
}

unsigned int la_objopen(link_map* map, Lmid_t /*lmid*/, uintptr_t* /*cookie*/) {
  using namespace softwarp::loader;
  const ObjectFile file(*map);
  reserve_static_tls(*map, file);
  redirect(*map, file);
  return 0;  // Symbol bindings are not audited, so they cost nothing extra.
}

#pragma GCC visibility pop
