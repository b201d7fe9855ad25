#pragma once

#include <optional>
#include <string>

namespace softwarp::api {

/// NVIDIA's own code, which cannot work without the driver's private interface.
struct ForeignRuntime {
  std::string path;  ///< Of the file that holds it.
  bool is_library;   ///< A library such as cuTENSOR, rather than a runtime that was not replaced.
};

/// The foreign runtime from which the current call comes, if any. src/loader implements it.
std::optional<ForeignRuntime> calling_foreign_runtime();

}  // namespace softwarp::api
