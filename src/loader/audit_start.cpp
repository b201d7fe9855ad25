// The first call that the dynamic linker makes into either audit library.
#include <link.h>

#include <algorithm>

#include "loader/libraries.h"

[[gnu::visibility("default")]] unsigned int la_version(unsigned int version) {
  softwarp::loader::installed_path("");  // Resolves our folder before the program can chdir.
  return std::min<unsigned int>(version, LAV_CURRENT);
}
