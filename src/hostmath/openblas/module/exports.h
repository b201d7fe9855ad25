#pragma once

#include <array>
#include <span>

// What lib/softwarp/libopenblas.so offers to the core library.
namespace softwarp::hostmath::openblas {

struct RoutineEntry {
  const char* name;  ///< With ? for the type's letter, as in "?gemm".
  /// The Fortran functions for F32, F64, C32 and C64. Null for a type that the routine lacks.
  std::array<void (*)(), 4> forms;
};

struct Exports {
  std::span<const RoutineEntry> routines;
  const char* core_name;  ///< The family of kernels that OpenBLAS chose, such as "Haswell".
};

}  // namespace softwarp::hostmath::openblas

/// The module's only symbol. It makes every routine run on the calling thread alone.
extern "C" [[gnu::visibility("default")]] const softwarp::hostmath::openblas::Exports*
softwarp_start_openblas();
