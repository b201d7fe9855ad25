#include "api/cublas/operand.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "api/cublas/precision.h"
#include "support/device_address.h"
#include "support/error.h"

namespace softwarp::api::cublas {
namespace {

/// The option that an enumerator stands for, of those that count up from 0.
template <class Option>
Option choose(const char* what, unsigned value, std::initializer_list<Option> options) {
  if (value >= options.size()) {
    throw Error(Status::InvalidValue, "invalid {} {}", what, static_cast<int>(value));
  }
  return options.begin()[value];
}

/// BLAS passes a vector's lowest address. With a negative increment, element 0 is at the highest
/// address, so this moves the pointer there.
Matrix at_first_element(Matrix m) {
  if (m.row_stride >= 0 || m.empty() || m.data == nullptr) return m;
  const uint64_t back = static_cast<uint64_t>(m.rows - 1) * m.row_stride * size_of(m.type);
  m.data = reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(m.data) - back);
  return m;
}

}  // namespace

Data::Data(const void* pointer, Type element, bool pointer_array)
    : address(static_cast<std::byte*>(const_cast<void*>(host_address(pointer)))),
      type(element),
      is_pointer_array(pointer_array) {}

Data::Data(const void* pointer, cudaDataType element) : Data(pointer, to_type(element)) {}

Data::Data(const void* const* pointers, cudaDataType element)
    : Data(pointers, to_type(element), true) {}

Matrix Operand::item(int64_t index) const {
  Matrix item = matrix;
  if (item.data == nullptr || item.empty()) return item;
  if (!is_pointer_array) {
    // A stride may lead from one kind of memory to another.
    item.data = host_address(device_address(item.data) + index * stride * size_of(item.type));
    return item;
  }
  item.data = host_address(reinterpret_cast<std::byte* const*>(item.data)[index]);
  return at_first_element(item);
}

void check_size(const char* name, int64_t size) {
  if (size < 0) throw Error(Status::InvalidValue, "{} is negative ({})", name, size);
}

void check_fits_int(const char* name, int64_t size) {
  if (size > INT_MAX) {
    throw Error(Status::NotSupported, "a size of {} is {}; this routine takes at most {}", name,
                size, INT_MAX);
  }
}

Operand matrix(const char* name, Data data, int64_t rows, int64_t columns, int64_t ld) {
  if (std::min(rows, columns) < 0) {
    throw Error(Status::InvalidValue, "a size of {} is negative: it is {} x {}", name, rows,
                columns);
  }
  if (ld < std::max<int64_t>(rows, 1)) {
    throw Error(Status::InvalidValue, "the leading dimension of {} is {}, but must be at least {}",
                name, ld, std::max<int64_t>(rows, 1));
  }
  return {name, {data.address, data.type, rows, columns, 1, ld}, 0, data.is_pointer_array};
}

Operand apply(cublasOperation_t operation, Operand operand) {
  to_operation(operation);
  if (operation == CUBLAS_OP_T) operand.matrix = operand.matrix.transposed();
  if (operation == CUBLAS_OP_C) operand.matrix = operand.matrix.adjoint();
  return operand;
}

Operand matrix(const char* name, Data data, cublasOperation_t operation, int64_t rows,
               int64_t columns, int64_t ld) {
  if (to_operation(operation) != hostmath::Operation::None) std::swap(rows, columns);
  return apply(operation, matrix(name, data, rows, columns, ld));
}

Operand int_sized_matrix(const char* name, Data data, int64_t rows, int64_t columns, int64_t ld) {
  const Operand operand = matrix(name, data, rows, columns, ld);
  check_fits_int(name, std::max(rows, columns));
  return operand;
}

Operand vector(const char* name, Data data, int64_t length, int64_t increment) {
  const Matrix column{data.address, data.type, std::max<int64_t>(length, 0), 1, increment, 0};
  return {name, data.is_pointer_array ? column : at_first_element(column), 0,
          data.is_pointer_array};
}

Operand level2_vector(const char* name, Data data, int64_t length, int64_t increment) {
  check_size("a size", length);
  if (increment == 0) throw Error(Status::InvalidValue, "the increment of {} is zero", name);
  return vector(name, data, length, increment);
}

hostmath::Triangle TriangleOperand::item(int64_t index) const {
  hostmath::Triangle item = shape;
  item.stored = stored.item(index);
  return item;
}

TriangleOperand triangle(const char* name, Data data, const TriangleLayout& layout) {
  using namespace hostmath;
  const int64_t order = layout.order;
  Triangle shape{
      .order = order,
      .fill = choose("fill mode", layout.fill, {Fill::Lower, Fill::Upper}),
      .diagonal = choose("diagonal type", layout.diagonal, {Diagonal::Stored, Diagonal::Unit}),
      .operation = to_operation(layout.operation)};
  check_size("n", order);
  check_fits_int(name, order);
  if (!layout.ld) {
    shape.storage = Storage::Packed;
    return {vector(name, data, order * (order + 1) / 2), shape};
  }
  int64_t rows = order;
  if (layout.band) {
    check_size("k", *layout.band);
    check_fits_int(name, *layout.band);
    shape.storage = Storage::Banded;
    rows = *layout.band + 1;
  }
  return {int_sized_matrix(name, data, rows, order, *layout.ld), shape};
}

hostmath::Operation to_operation(cublasOperation_t operation) {
  using enum hostmath::Operation;
  return choose("transpose operation", operation, {None, Transpose, Adjoint});
}

hostmath::Side to_side(cublasSideMode_t side) {
  return choose("side mode", side, {hostmath::Side::Left, hostmath::Side::Right});
}

}  // namespace softwarp::api::cublas
