#pragma once

#include <optional>
#include <string>

namespace softwarp::api {

/// If the present call comes from a copy of NVIDIA's runtime that was not replaced, the path of the
/// file that holds the copy. src/loader implements it.
std::optional<std::string> calling_foreign_runtime();

}  // namespace softwarp::api
