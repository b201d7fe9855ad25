#pragma once

#include <library_types.h>

#include "support/error.h"

namespace softwarp::api {

/// The version of an NVIDIA library whose interface Softwarp implements.
struct Release {
  int major;
  int minor;
  int patch;

  [[nodiscard]] int number() const { return major * 1000 + minor * 100 + patch; }

  [[nodiscard]] int property(libraryPropertyType type) const {
    switch (type) {
      case MAJOR_VERSION: return major;
      case MINOR_VERSION: return minor;
      case PATCH_LEVEL: return patch;
    }
    throw Error(Status::InvalidValue, "{} is not a library property", static_cast<int>(type));
  }
};

}  // namespace softwarp::api
