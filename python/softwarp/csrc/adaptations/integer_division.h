#pragma once

// Integer division with a card's results for a zero divisor and for overflow.

#include <cstdint>

#include "common/operator.h"

namespace softwarp::bridge {

/// A Remainder has the dividend's sign, and a Modulo the divisor's.
enum class IntegerDivision : uint8_t { Trunc, Floor, Remainder, Modulo, Gcd, Lcm };

/// Computes an operator whose first two arguments have an integer common type. A card traps neither
/// on a divisor of 0 nor on overflow.
void divide_integers(const Operator& op, Values& values, IntegerDivision kind);

}  // namespace softwarp::bridge
