#include "common/operands.h"

#include "common/errors.h"

namespace lowbit {
namespace {

uintptr_t end_of(const Operand& operand) {
  return operand.address + (operand.rows - 1) * operand.pitch + operand.width;
}

}  // namespace

void check_pointer(const Card& card, const char* name, const void* data, size_t alignment) {
  require(data != nullptr, name, " is null");
  require(reinterpret_cast<uintptr_t>(data) % alignment == 0, name, " is not aligned to ",
          alignment, " bytes");
  if (card.reads_pageable_memory) return;
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, data), "look up a pointer");
  require(attributes.devicePointer != nullptr, name, " is not memory that device ", card.device,
          " can reach");
}

size_t size_of(DataType type) {
  switch (type) {
    case DataType::Float32: return 4;
    case DataType::Float16:
    case DataType::BFloat16: return 2;
  }
  fail(Error::Kind::InvalidArgument, "invalid data type ", static_cast<int>(type));
}

Operand check_matrix(const Card& card, const char* name, const ConstMatrix& matrix) {
  const size_t element = size_of(matrix.type);
  require(matrix.stride >= matrix.columns, "the stride of ", name, " is ", matrix.stride,
          ", less than its ", matrix.columns, " columns");
  require(matrix.rows <= kMaxElements / matrix.stride, name, " spans more than ", kMaxElements,
          " elements");
  if (matrix.rows > 0) check_pointer(card, name, matrix.data, element);
  return {name, reinterpret_cast<uintptr_t>(matrix.data), static_cast<size_t>(matrix.rows),
          matrix.columns * element, matrix.stride * element};
}

Operand check_workspace(const Card& card, Workspace workspace, size_t needed) {
  const char* name = "the workspace";
  require(workspace.bytes >= needed, name, " has ", workspace.bytes, " bytes, but needs ", needed);
  check_pointer(card, name, workspace.data, 16);
  return {name, reinterpret_cast<uintptr_t>(workspace.data), 1, needed, needed};
}

void require_disjoint(const Operand& a, const Operand& b) {
  const Operand& low = a.address <= b.address ? a : b;
  const Operand& high = a.address <= b.address ? b : a;
  if (end_of(low) <= high.address) return;
  const size_t offset = (high.address - low.address) % low.pitch;
  const bool side_by_side =
      low.pitch == high.pitch && offset >= low.width && offset + high.width <= low.pitch;
  require(side_by_side, a.name, " overlaps ", b.name);
}

}  // namespace lowbit
