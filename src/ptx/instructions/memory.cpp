#include <algorithm>
#include <string>
#include <utility>

#include "ptx/instructions/access.h"
#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "ld", "st", "cp.async" and the cache instructions. An ordered access is acquire or
// release on the host whatever the instruction asks for, so none needs a fence.

namespace softwarp::ptx {
namespace {

constexpr std::string_view kTypes = "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64";

/// The modifiers of ld and st.
struct Transfer {
  explicit Transfer(Instruction& in)
      : space(in), length(in.take_vector()), type(in.take_type(kTypes)) {
    // Code from before the memory model waits for other blocks with .cg and .cv.
    using enum ir::MemoryOrder;
    semantics = Semantics::take(in, in.take("volatile cg cv wt") ? Legacy : Weak);
    if (in.take("nc")) semantics.order = Weak;
    in.take_all("weak mmio ca cs lu wb");
    take_cache_hints(in);
  }

  /// An IR access has at most four elements, so a .v8 becomes four of twice the width.
  [[nodiscard]] ir::Instruction access(Op op, const Address& address) const {
    ir::Instruction instruction = access_at(
        op, address, length == 8 ? 2 * type.bytes() : std::min(type.bytes(), 8U), semantics);
    instruction.ordered = semantics.order != ir::MemoryOrder::Weak;
    return instruction;
  }

  SpaceOrCluster space;
  size_t length;
  Type type;
  Semantics semantics;
};

void load(Instruction& in) {
  const Transfer transfer(in);
  const Type type = transfer.type;
  ir::Instruction access = transfer.access(Op::Load, transfer.space.read(in, 1));
  const bool in_pairs = transfer.length == 8;
  std::vector<Term> values(type.bits == 128 ? 2 : std::min<size_t>(transfer.length, 4));
  for (Term& value : values) {
    value =
        in.builder.add_register(in_pairs && type.bits == 32 ? ir::Type::B64 : register_type(type));
    access.results.push_back(value.value);
  }
  in.builder.emit(std::move(access));
  if (in_pairs) values = split(values, type.bits);
  if ((type.is_signed() || in_pairs) && type.bits < 32) {
    for (Term& value : values) value = extract(value, 0, type.bits, type.is_signed());
  }
  in.write_vector(0, type, values);
}

/// st.bulk, as a loop of ordinary stores, so that faults and the checker see them.
void store_zeros(Instruction& in) {
  constexpr uint32_t kUnit = 8;
  ir::Builder& builder = in.builder;
  in.take("weak");
  const Address start =
      in.read_address(0, in.take("shared::cta") ? ir::Space::Shared : ir::Space::Generic);
  const Term size = in.read(1, kU32);  // At most 2^24, also in a 64-bit register.
  if (in.read_constant(2) != 0) in.reject(in.position(), "st.bulk can only store 0");
  constexpr std::string_view kUneven = "the size of st.bulk is not a multiple of 8";
  if (!size.value.is_register && size.value.bits % kUnit != 0) in.reject(in.position(), kUneven);
  builder.emit({.op = Op::RequireAligned,
                .operands = {equal(size & (kUnit - 1), 0).value},
                .immediate = in.function.kernel.add_trap_reason(std::string(kUneven))});
  const Term done = builder.add_register(ir::Type::B32);
  builder.assign(done, 0);
  const ir::BlockId test = builder.add_block();
  const ir::BlockId body = builder.add_block();
  const ir::BlockId after = builder.add_block();
  builder.jump(test);
  builder.move_to(test);
  builder.terminate({.op = Op::Branch, .operands = {below(done, size).value}}, {body, after});
  builder.move_to(body);
  builder.store(start.space, start.base + resize(done, start.base.type()), start.offset,
                builder.constant(ir::Type::B64, 0));
  builder.assign(done, done + kUnit);
  builder.jump(test);
  builder.move_to(after);
}

void store(Instruction& in) {
  if (in.take("bulk")) return store_zeros(in);
  const bool uses_mbarrier = in.take("async") && in.take(kCompletesBytes);
  const Transfer transfer(in);
  ir::Instruction access = transfer.access(Op::Store, transfer.space.read(in, 0));
  const std::vector<Term> values = in.read_vector(1, transfer.type, transfer.length);
  for (const Term value : transfer.length == 8 ? join(values, transfer.type.bits) : values) {
    access.operands.push_back(value.value);
  }
  in.builder.emit(std::move(access));
  if (uses_mbarrier)
    complete_bytes(transfer.space.read(in, 2),
                   in.builder.word(transfer.type.bytes() * transfer.length));
}

/// Caches are not modelled, and none of these changes a value that a program may rely on.
void manage_cache(Instruction& in) {
  const ir::Space space = in.take_space();
  in.take_all("L1 L2 tensormap");
  take_cache_hints(in);
  in.read_address(0, space);
  if (is_among(in.mnemonic(), "applypriority discard")) in.read_constant(1);
}

/// A policy is opaque, and whatever takes one ignores it.
void create_policy(Instruction& in) {
  in.take_all("range fractional cvt global L2");
  take_cache_hints(in);
  const Type type = in.take_type("b64");
  for (size_t i = 1; i < in.operand_count(); ++i) in.operand(i);
  in.write(0, type, in.builder.constant(ir::Type::B64, 0));
}

void copy(Instruction& in) {
  const bool only_whole = in.take_one("ca cg") == "cg";
  in.take_one("shared shared::cta");
  in.take_one("global");
  const size_t hints = take_cache_hints(in);
  const Address target = in.read_address(0, ir::Space::Shared);
  const Address source = in.read_address(1, ir::Space::Global);
  const uint64_t bytes = in.read_constant(2);
  if (target.space != ir::Space::Shared || source.space != ir::Space::Global ||
      (bytes != 4 && bytes != 8 && bytes != 16)) {
    in.reject(in.position(), "cp.async copies 4, 8 or 16 bytes from global to shared memory");
  }
  if (only_whole && bytes != 16) in.reject(in.position(), "cp.async.cg copies 16 bytes");
  Term to_read = in.builder.word(bytes);
  if (in.operand_count() > 3 + hints) {
    if (in.is_predicate(3)) in.require({80, 75}, "cp.async with ignore-src");
    to_read = in.is_predicate(3) ? select(in.read(3, kPred), 0, to_read) : in.read(3, kU32);
  }
  in.builder.emit({.op = Op::CopyAsync,
                   .operands = {target.sum().value, source.sum().value, to_read.value},
                   .element_bytes = static_cast<uint8_t>(bytes)});
}

void copy_async(Instruction& in) {
  const bool reduces = in.take("reduce");
  in.take_one("async");
  if (in.take("bulk")) return bulk_copy(in, reduces);
  if (reduces) in.refuse();
  if (in.take("commit_group")) return in.builder.emit({.op = Op::CopyCommit});
  if (in.take("wait_all")) return in.builder.emit({.op = Op::CopyWait, .immediate = -1});
  if (in.take("wait_group")) {
    return in.builder.emit(
        {.op = Op::CopyWait, .immediate = static_cast<uint32_t>(in.read_constant(0))});
  }
  if (in.take("mbarrier")) return arrive_after_copies(in);
  copy(in);
}

}  // namespace

Rules memory_rules() {
  return {{"ld ldu", load},
          {"st", store},
          {"prefetch prefetchu applypriority discard", manage_cache},
          {"createpolicy", create_policy},
          {"cp", copy_async}};
}

}  // namespace softwarp::ptx
