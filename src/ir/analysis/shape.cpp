#include "ir/analysis/shape.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/address.h"

namespace softwarp::ir {

Shape Shape::of(Value constant) {
  if (may_be_host_address(constant.bits)) return any(constant.type, Scope::Block);
  Shape shape{Range::exactly(constant.type, constant.bits), Scope::Constant};
  if (constant.type == Type::B32 &&
      !std::isnan(std::bit_cast<float>(static_cast<uint32_t>(constant.bits)))) {
    shape.nan = Nan::Absent;
  }
  return shape;
}

Range Shape::values() const {
  if (is_guessed()) return Range::any(type());
  return offsets != nullptr ? sum(range, offsets->range) : range;
}

Shape Shape::widened(Scope wider) const {
  if (scope >= wider) return *this;
  Shape shape = *this;
  shape.scope = wider;
  if (wider == Scope::Varying) {
    shape.range = values();
    shape.offsets = nullptr;
    shape.guess = Guess::None;
  } else if (wider == Scope::Warp && offsets != nullptr) {
    shape.range = sum(range, offsets->warp_starts);
    shape.offsets = offsets->within_warps;
  }
  return shape;
}

Shape join(const Shape& a, const Shape& b) {
  using enum Shape::Scope;
  for (const Shape::Scope scope : {Constant, Block, Warp, Varying}) {
    Shape x = a.widened(scope);
    const Shape y = b.widened(scope);
    if (x.scope != scope || y.scope != scope || x.offsets != y.offsets) continue;
    if (scope == Constant ? x.range != y.range : x.type() == Type::Pred && x.offsets != nullptr)
      continue;
    x.range = join(x.range, y.range);
    x.guess = std::max(x.guess, y.guess);
    x.nan = std::max(x.nan, y.nan);
    x.from_memory = x.from_memory || y.from_memory;
    return x;
  }
  return Shape::any(a.type(), Varying);
}

}  // namespace softwarp::ir
