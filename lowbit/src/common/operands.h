#pragma once

// Checks of the device memory that callers pass.

#include <cstddef>
#include <cstdint>

#include "common/card.h"
#include "lowbit/matrix.h"

namespace lowbit {

/// With these limits, indices fit in 64 bits and grid sizes in 31.
constexpr int64_t kMaxRows = int64_t{1} << 30;
constexpr int64_t kMaxElements = int64_t{1} << 38;

size_t size_of(DataType type);

/// Checks on the host, because a kernel that faults destroys the caller's whole context.
void check_pointer(const Card& card, const char* name, const void* data, size_t alignment);

/// `rows` runs of `width` bytes, each `pitch` bytes after the one before.
struct Operand {
  const char* name;
  uintptr_t address;
  size_t rows;
  size_t width;
  size_t pitch;
};

/// Checks the type, shape and pointer of a matrix that has at least one column.
Operand check_matrix(const Card& card, const char* name, const ConstMatrix& matrix);

Operand check_workspace(const Card& card, Workspace workspace, size_t needed);

/// Throws if they overlap. Disjoint column ranges of one wider matrix do not.
void require_disjoint(const Operand& a, const Operand& b);

}  // namespace lowbit
