#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "hostmath/base/convert.h"
#include "hostmath/base/matrix.h"

/// Softwarp's own copy of OpenBLAS, loaded on first use. Each call runs on the calling thread
/// alone, and any number of threads may call at once.
namespace softwarp::hostmath::openblas {

/// Loads the library, or throws. Lets a caller report a broken installation before it queues work.
void load();

/// Whether the CPU has AVX-512 but the chosen kernels do not use it, as with OPENBLAS_CORETYPE.
bool avoids_avx512();

/// Whether `multiply` can read this matrix in place, given that its type is right. That requires
/// has_32_bit_offsets().
bool can_read(const Matrix& matrix);

/// Whether `multiply` can write this matrix in place, given that its type is right.
bool can_write(const Matrix& matrix);

/// c = alpha a b + beta c, for matrices that are not empty and all of one accumulator type. With a
/// beta of zero, c is not read.
void multiply(Number alpha, const Matrix& a, const Matrix& b, Number beta, const Matrix& c);

/// One call of a BLAS or LAPACK routine, in its s, d, c or z form. It uses the Fortran interface,
/// which passes everything by address, so that one call site serves all four types.
class Routine {
 public:
  /// In the name, ? stands for the type's letter. It must be one of those in module/exports.cpp.
  Routine(std::string_view name, Type type);
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;
  ~Routine();

  /// Takes option characters, pointers, integers that fit an int, Numbers for scalars of the
  /// routine's type, and doubles for real scalars.
  template <class Result = void, class... Arguments>
  Result run(const Arguments&... arguments) const {
    return invoke<Result>(hold(arguments)...);
  }

 private:
  union Value {
    char letter;
    int integer;
    float single[2];  // NOLINT(*-avoid-c-arrays)
    double dual[2];   // NOLINT(*-avoid-c-arrays)
  };

  template <class T>
  [[nodiscard]] auto hold(const T& argument) const {
    if constexpr (std::is_pointer_v<T>) {
      return static_cast<const void*>(argument);
    } else if constexpr (std::is_same_v<T, char>) {
      return Value{.letter = argument};
    } else if constexpr (std::is_integral_v<T>) {
      return Value{.integer = static_cast<int>(argument)};
    } else {
      const Number number = argument;
      if (!single_) return Value{.dual = {number.real(), number.imag()}};
      return Value{
          .single = {static_cast<float>(number.real()), static_cast<float>(number.imag())}};
    }
  }

  static const void* address(const Value& value) { return &value; }
  static const void* address(const void* pointer) { return pointer; }

  // Fortran takes the length of each character argument as a hidden trailing argument. No routine
  // has more than four.
  template <class Result, class... Held>
  Result invoke(const Held&... held) const {
    using Function = Result (*)(decltype(address(held))..., size_t, size_t, size_t, size_t);
    return reinterpret_cast<Function>(function_)(address(held)..., 1, 1, 1, 1);
  }

  void (*function_)();
  bool single_;
};

}  // namespace softwarp::hostmath::openblas
