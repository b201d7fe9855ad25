#pragma once

#include "loader/libraries.h"
#include "support/environment.h"

// SWITCHCUDART, SWITCHCUBLAS and SWITCHCUDNN, for the libraries that a program loads by itself.
namespace softwarp::loader {

/// A library that is traced, and the variable that chooses another copy of it.
struct Override {
  std::string_view link_name;
  const env::Variable* variable;  ///< May be null.
  bool companion;  ///< It comes from the folder of the library that the variable names.
};

inline constexpr std::array<Override, 5> kOverrides{{
    {"libcudart.so", &env::kSwitchCudart, false},
    {"libcublas.so", &env::kSwitchCublas, false},
    {"libcublasLt.so", &env::kSwitchCublas, true},
    {"libcudnn.so", &env::kSwitchCudnn, false},
    {"libnccl.so", nullptr, false},
}};

/// Null for a library that is not traced.
const Override* override_of(const Library* library);

/// The file to load for `library`, or an empty path to leave that to the dynamic linker. Ends the
/// process, with a message, if the variable names nothing.
Path override_path(const Library& library);

/// The library whose variable names this very file, or null.
const Library* library_overridden_by(const char* path);

}  // namespace softwarp::loader
