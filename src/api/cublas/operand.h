#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "api/cublas/declarations.h"
#include "hostmath/base/matrix.h"
#include "hostmath/blas/structured.h"

// Turns a routine's pointers, sizes and leading dimensions into matrix views. An invalid argument
// throws Error(InvalidValue).
namespace softwarp::api::cublas {

using hostmath::Matrix;
using hostmath::Number;
using hostmath::Type;

/// The Type of T, an element type in cuBLAS's signatures.
template <class T>
constexpr Type type_for() {
  if constexpr (std::is_integral_v<T>) return sizeof(T) == 4 ? Type::I32 : Type::I64;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::F32 : Type::F64;
  if (std::is_same_v<T, __half>) return Type::F16;
  if (std::is_same_v<T, __nv_bfloat16>) return Type::BF16;
  return std::is_same_v<T, cuComplex> ? Type::C32 : Type::C64;
}

/// A pointer to elements, or to an array of such pointers, with the elements' type.
struct Data {
  std::byte* address;  ///< The host address, as in every Matrix that is made from it.
  Type type;
  bool is_pointer_array = false;

  Data(const void* pointer, Type element, bool pointer_array = false);
  Data(const void* pointer, cudaDataType element);
  Data(const void* const* pointers, cudaDataType element);

  template <class T>
  Data(const T* pointer)
      : Data(static_cast<const void*>(pointer),
             type_for<std::remove_const_t<std::remove_pointer_t<T>>>(), std::is_pointer_v<T>) {}
};

/// One matrix or vector of a routine, or one for each item of a batch.
struct Operand {
  const char* name = "";  ///< For error messages.
  /// The first item's. If `is_pointer_array`, its data is the array of pointers.
  Matrix matrix = {};
  int64_t stride = 0;  ///< In elements, from item to item.
  bool is_pointer_array = false;

  /// The matrix of one batch item. With a pointer array this reads device memory, so call it only
  /// from the stream's work.
  [[nodiscard]] Matrix item(int64_t index) const;
};

/// Throws if it is negative.
void check_size(const char* name, int64_t size);

/// For a size that is passed to OpenBLAS, which takes 32-bit sizes. Throws Error(NotSupported)
/// unless it fits an int.
void check_fits_int(const char* name, int64_t size);

/// A column-major matrix, as it is stored.
Operand matrix(const char* name, Data data, int64_t rows, int64_t columns, int64_t ld);

/// BLAS's op(): a view of the operand as it is, transposed, or conjugated and transposed.
Operand apply(cublasOperation_t operation, Operand operand);

/// The operand that is rows x columns once the operation has been applied.
Operand matrix(const char* name, Data data, cublasOperation_t operation, int64_t rows,
               int64_t columns, int64_t ld);

/// A matrix whose sizes pass check_fits_int.
Operand int_sized_matrix(const char* name, Data data, int64_t rows, int64_t columns, int64_t ld);

/// As in BLAS, a negative increment traverses the vector backwards, and a negative length is zero.
Operand vector(const char* name, Data data, int64_t length, int64_t increment = 1);

/// The same for level 2 (matrix-vector) routines, where the increment must not be zero.
Operand level2_vector(const char* name, Data data, int64_t length, int64_t increment);

/// How one triangle of a matrix is stored. It is packed if it has no leading dimension.
struct TriangleLayout {
  cublasFillMode_t fill;
  int64_t order;  ///< The matrix is order x order.
  std::optional<int64_t> ld;
  std::optional<int64_t> band = std::nullopt;  ///< The number of super- or subdiagonals.
  cublasOperation_t operation = CUBLAS_OP_N;
  cublasDiagType_t diagonal = CUBLAS_DIAG_NON_UNIT;
};

struct TriangleOperand {
  Operand stored;
  hostmath::Triangle shape;

  [[nodiscard]] hostmath::Triangle item(int64_t index = 0) const;
};

TriangleOperand triangle(const char* name, Data data, const TriangleLayout& layout);

hostmath::Operation to_operation(cublasOperation_t operation);
hostmath::Side to_side(cublasSideMode_t side);

}  // namespace softwarp::api::cublas
