#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "shfl", "vote", "match", "redux" and "activemask".

namespace softwarp::ptx {
namespace {

Term active_lanes(Instruction& in) {
  return in.builder.emit({.op = Op::ActiveMask}, ir::Type::B32);
}

/// The forms without .sync, from before sm_70, take whichever lanes are there.
Term read_members(Instruction& in, bool synchronises, size_t index) {
  return synchronises ? in.read(index, kU32) : active_lanes(in);
}

Term ballot(Term predicate, Term members) {
  return members.builder->emit({.op = Op::Ballot, .operands = {predicate.value, members.value}},
                               ir::Type::B32);
}

void shuffle(Instruction& in) {
  const bool synchronises = in.take("sync");
  const std::string_view mode = in.take_one("up down bfly idx");
  const Type type = in.take_type("b32");
  const Term value = in.read(1, type);
  const Term b = in.read(2, kU32) & 31;
  const Term c = in.read(3, kU32);
  const Term members = read_members(in, synchronises, 4);

  const Term lane = in.builder.special(ir::SpecialRegister::Lane);
  const Term segment = c >> 8 & 31;
  const Term first = lane & segment;
  const Term bound = first | (c & 31 & ~segment);
  const auto wanted = [&] {
    if (mode == "up") return lane - b;
    if (mode == "down") return lane + b;
    return mode == "bfly" ? lane ^ b : (b & ~segment) | first;
  }();
  const Term in_range = compare_integers(mode == "up" ? "ge" : "le", wanted, bound, true);
  const Term source = select(in_range, wanted, lane);
  const Term d = in.builder.emit(
      {.op = Op::Shuffle, .operands = {value.value, members.value, source.value}}, ir::Type::B32);
  in.write_pair(0, type, d, in_range);
}

void vote(Instruction& in) {
  const bool synchronises = in.take("sync");
  const std::string_view mode = in.take_one("all any uni ballot");
  const Type type = in.take_type(mode == "ballot" ? "b32" : "pred");
  const Term a = in.read(1, kPred);
  const Term members = read_members(in, synchronises, 2);
  if (mode == "all") return in.write(0, type, equal(ballot(~a, members), 0));
  const Term true_lanes = ballot(a, members);
  if (mode == "ballot") return in.write(0, type, true_lanes);
  if (mode == "any") return in.write(0, type, not_equal(true_lanes, 0));
  in.write(0, type, equal(ballot(~a, members), 0) | equal(true_lanes, 0));
}

void match(Instruction& in) {
  in.take_one("sync");
  const bool all = in.take_one("any all") == "all";
  const Type type = in.take_type("b32 b64");
  const Term key = resize(in.read(1, type), ir::Type::B64);
  const Term members = in.read(2, kU32);
  const Term alike =
      in.builder.emit({.op = Op::Match, .operands = {key.value, members.value}}, ir::Type::B32);
  if (!all) return in.write(0, kU32, alike);
  const Term agreed = equal(alike, ballot(in.builder.constant(ir::Type::Pred, 1), members));
  in.write_pair(0, kU32, select(agreed, alike, 0), agreed);
}

Op reduction(std::string_view name, bool is_signed) {
  if (name == "min") return is_signed ? Op::MinS : Op::MinU;
  if (name == "max") return is_signed ? Op::MaxS : Op::MaxU;
  if (name == "add") return Op::Add;
  if (name == "and") return Op::And;
  return name == "or" ? Op::Or : Op::Xor;
}

/// redux on f32: maps each float to an integer with the same order, and reduces those. A NaN maps
/// to the key that loses, or with .NaN to the key that wins.
void reduce_floats(Instruction& in, std::string_view name) {
  const bool absolute = in.take("abs");
  const bool keeps_nan = in.take("NaN");
  const Type type = in.take_type("f32");
  const auto reorder = [](Term bits) { return bits ^ apply(Op::ShrS, bits, 31) >> 1; };
  const uint32_t nan_key = (name == "min") == keeps_nan ? 1U << 31 : low_bits(31);
  const Term a = in.read(1, type) & low_bits(absolute ? 31 : 32);
  const Term key = select(is_nan(a), nan_key, reorder(a));
  const Term best = in.builder.emit({.op = Op::Reduce,
                                     .operands = {key.value, in.read(2, kU32).value},
                                     .combine = reduction(name, true)},
                                    ir::Type::B32);
  in.write(0, type, select(equal(best, nan_key), low_bits(31), reorder(best)));
}

void reduce(Instruction& in) {
  in.take_one("sync");
  const std::string_view name = in.take_one("add min max and or xor");
  if (in.last_type() == kF32) return reduce_floats(in, name);
  const Type type = in.take_type(is_among(name, "add min max") ? kWordTypes : "b32");
  in.write(0, type,
           in.builder.emit({.op = Op::Reduce,
                            .operands = {in.read(1, type).value, in.read(2, kU32).value},
                            .combine = reduction(name, type.is_signed())},
                           ir::Type::B32));
}

void elect(Instruction& in) {
  in.take_one("sync");
  const Term members = ballot(in.builder.constant(ir::Type::Pred, 1), in.read(1, kU32));
  const Term leader = apply(Op::PopulationCount, (members & -members) - 1);
  in.write_pair(0, kU32, leader, equal(in.builder.special(ir::SpecialRegister::Lane), leader));
}

void active_mask(Instruction& in) { in.write(0, in.take_type("b32"), active_lanes(in)); }

}  // namespace

Rules warp_rules() {
  return {{"shfl", shuffle}, {"vote", vote},   {"match", match},
          {"redux", reduce}, {"elect", elect}, {"activemask", active_mask}};
}

}  // namespace softwarp::ptx
