#pragma once

#include <cstdint>
#include <functional>

#include "ptx/syntax/declaration.h"

namespace softwarp::ptx {

// Variables' initializers, which are read only when a module gets its memory.

/// The address of the variable or function that a token names.
using ResolveAddress = std::function<uint64_t(const Token& name)>;

/// Receives the bits of the `index`th scalar of a variable.
using StoreScalar = std::function<void(uint64_t index, uint64_t bits)>;

/// Evaluates a variable's initializer. Scalars that it leaves out are not stored.
void read_initializer(const Variable& variable, const ResolveAddress& resolve,
                      const StoreScalar& store);

/// The extent that the initializer gives to a first dimension written "[]".
uint64_t count_initializer_rows(const Variable& variable);

}  // namespace softwarp::ptx
