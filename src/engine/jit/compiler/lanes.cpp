#include "engine/jit/compiler/lanes.h"

#include "ir/semantics/floating.h"

namespace softwarp::engine::jit {
namespace {

using ir::Shape;
using ir::Type;

size_t word_count(const Context& c, const Shape& shape) {
  if (shape.type == Type::B64 && shape.wide.scale == 0) return 0;
  return row_starts(c, shape.word.per_row).size();
}

Value* of_row(const Context& c, const Values& bases, uint32_t lane) {
  return bases[bases.size() == 1 ? 0 : lane / c.rules.row_lanes()];
}

/// Each lane gets the base of its row.
Value* spread(Context& c, const Values& bases) {
  Values rows;
  for (Value* base : bases) rows.push_back(c.b.CreateVectorSplat(kWarpSize / bases.size(), base));
  return c.concatenate(rows);
}

Value* add_index(Context& c, const Shape::Wide& wide, Value* base, Value* index) {
  llvm::Type* type = base->getType();
  return c.b.CreateAdd(base, c.b.CreateMul(c.b.CreateIntCast(index, type, wide.is_signed),
                                           llvm::ConstantInt::get(type, wide.scale)));
}

}  // namespace

Values Lanes::parts() const {
  Values all = word;
  all.append(wide);
  return all;
}

std::vector<llvm::Type*> part_types(Context& c, const Shape& shape) {
  if (shape.type == Type::Pred) return {shape.word.varies ? c.b.getInt32Ty() : c.b.getInt1Ty()};
  const auto part = [](llvm::Type* type, bool varies) {
    return varies ? Context::lanes_of(type) : type;
  };
  std::vector types(word_count(c, shape), part(c.b.getInt32Ty(), shape.word.varies));
  if (shape.type == Type::B64) {
    types.insert(types.end(), row_starts(c, shape.wide.per_row).size(),
                 part(c.b.getInt64Ty(), shape.wide.varies));
  }
  return types;
}

Lanes from_parts(Context& c, const Shape& shape, llvm::ArrayRef<Value*> parts) {
  const size_t words = word_count(c, shape);
  Lanes value{shape, Values(parts.take_front(words)), Values(parts.drop_front(words))};
  if (words != 0 && shape.word.is_exact()) value.word = {c.b.getInt32(shape.word.residue)};
  return value;
}

Lanes from_materialised(Context& c, const Shape& shape, Value* value) {
  return from_parts(c, shape,
                    shape.type == Type::Pred && shape.word.varies ? c.to_mask(value) : value);
}

Lanes from_constant(Context& c, ir::Value constant) {
  Value* value = llvm::ConstantInt::get(c.scalar_type(constant.type), constant.bits);
  if (ir::may_be_host_address(constant.bits)) {
    const uint64_t place = constant.bits - ir::kLowestHostAddress;
    value = c.load(value->getType(), c.at(c.frame_pointer(offsetof(Frame, addresses)), place * 8),
                   ir::Space::Param);
  }
  return from_materialised(c, Shape::of(constant), value);
}

llvm::SmallVector<uint32_t, 4> row_starts(const Context& c, bool per_row) {
  llvm::SmallVector<uint32_t, 4> starts;
  const uint32_t length = per_row ? c.rules.row_lanes() : kWarpSize;
  for (uint32_t lane = 0; lane < kWarpSize; lane += length) starts.push_back(lane);
  return starts;
}

Value* word_at(Context& c, const Lanes& value, uint32_t lane) {
  Value* base = of_row(c, value.word, lane);
  const uint32_t offset = value.shape.word.offsets[lane];
  return offset == 0 ? base : c.b.CreateAdd(base, c.b.getInt32(offset));
}

Value* base_at(const Context& c, const Lanes& value, uint32_t lane) {
  return of_row(c, value.wide, lane);
}

Value* lane_at(Context& c, const Lanes& value, uint32_t lane) {
  if (value.shape.type != Type::B64) return word_at(c, value, lane);
  Value* base = base_at(c, value, lane);
  if (value.word.empty()) return base;
  return add_index(c, value.shape.wide, base, word_at(c, value, lane));
}

Value* word_vector(Context& c, const Lanes& value) {
  const ir::AffineForm& form = value.shape.word;
  if (form.varies) return value.word[0];
  Value* bases = spread(c, value.word);
  return form.is_uniform() ? bases : c.b.CreateAdd(bases, c.words(form.offsets));
}

Value* vector_of(Context& c, const Lanes& value) {
  const Shape& shape = value.shape;
  if (shape.type == Type::Pred) return c.to_bits(mask_of(c, value));
  if (shape.type == Type::B32) return word_vector(c, value);
  if (shape.wide.varies) return value.wide[0];
  Value* bases = spread(c, value.wide);
  return value.word.empty() ? bases : add_index(c, shape.wide, bases, word_vector(c, value));
}

Value* materialise(Context& c, const Lanes& value) {
  return value.shape.is_uniform() ? lane_at(c, value, 0) : vector_of(c, value);
}

Value* mask_of(Context& c, const Lanes& value) {
  return value.shape.word.varies ? value.word[0] : c.b.CreateSExt(value.word[0], c.b.getInt32Ty());
}

Lanes with_exact_bits(Context& c, Lanes value) {
  if (value.shape.nan != Shape::Nan::Deferred) return value;
  value.shape.nan = Shape::Nan::Exact;
  for (Value*& bits : value.word) {
    Value* number = c.b.CreateBitCast(bits, bits->getType()->getWithNewType(c.b.getFloatTy()));
    bits = c.b.CreateSelect(c.b.CreateFCmpUNO(number, number),
                            llvm::ConstantInt::get(bits->getType(), ir::semantics::kCanonicalNan),
                            bits);
  }
  return value;
}

Lanes convert(Context& c, Lanes value, const Shape& shape) {
  if (shape.nan == Shape::Nan::Exact) value = with_exact_bits(c, value);
  if (shape.type == Type::Pred)
    return {shape, {shape.word.varies ? mask_of(c, value) : value.word[0]}};
  if (shape.wide.varies) return {shape, {}, {vector_of(c, value)}};
  Lanes result{shape};
  if (shape.word.varies) {
    result.word = {word_vector(c, value)};
  } else if (!value.word.empty()) {
    for (const uint32_t lane : row_starts(c, shape.word.per_row)) {
      result.word.push_back(word_at(c, value, lane));
    }
  }
  if (shape.type != Type::B64) return result;
  for (const uint32_t lane : row_starts(c, shape.wide.per_row)) {
    result.wide.push_back(base_at(c, value, lane));
  }
  return result;
}

}  // namespace softwarp::engine::jit
