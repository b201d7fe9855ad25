#include <charconv>
#include <utility>

#include "ir/tensor_memory.h"
#include "ptx/instructions/access.h"
#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"

// PTX ISA, "TensorCore 5th Generation Family Instructions".

namespace softwarp::ptx {
namespace {

using ir::TensorForm;
using Kind = TensorForm::Kind;

TensorForm take_group(Instruction& in) {
  return {.cta_group = static_cast<uint8_t>(in.take_one("cta_group::1 cta_group::2").back() - '0')};
}

// alloc, dealloc and relinquish_alloc_permit. With .cta_group::2, a warp of each block does the
// same for its own block, and so gets the same address.
void allocate_or_free(Instruction& in, std::string_view action) {
  take_group(in);
  converge(in);
  if (action == "relinquish_alloc_permit") return;
  in.take_type("b32");
  const ir::Value count = in.read(1, kU32).value;
  if (action == "dealloc") {
    return in.builder.emit({.op = Op::TensorFree, .operands = {in.read(0, kU32).value, count}});
  }
  const Address place = in.read_address(0, in.take_space());
  in.builder.store(place.space, place.base, place.offset,
                   in.builder.emit({.op = Op::TensorAllocate, .operands = {count}}, ir::Type::B32));
}

/// tcgen05.ld and tcgen05.st: which 32-bit cell of tensor memory each register of each thread
/// stands for. A shape such as 16x64b is tensor-memory lanes by bits, and .xN repeats it along the
/// columns. `first_` is the cell of the thread's first register.
class TensorMemoryAccess {
 public:
  TensorMemoryAccess(Instruction& in, bool loads)
      : shape_(in.take_one("32x32b 16x32bx2 16x64b 16x128b 16x256b")),
        columns_per_register_(in.take(loads ? "pack::16b" : "unpack::16b") ? 2 : 1) {
    converge(in);
    const std::string_view repeats = in.take_one("x1 x2 x4 x8 x16 x32 x64 x128");
    std::from_chars(repeats.data() + 1, repeats.data() + repeats.size(), count_);
    count_ *= shape_ == "16x256b" ? 4 : shape_ == "16x128b" ? 2 : 1;
    in.take_type("b32");
    const Term lane = in.builder.special(ir::SpecialRegister::Lane);
    first_ = in.read_cluster_address(loads ? 1 : 0);
    const auto add = [&](Term row, Term column) {
      first_ = first_ + (row << ir::kTensorLaneShift) + column;
    };
    if (shape_ == "32x32b") {
      add(lane, in.builder.word(0));
    } else if (shape_ == "16x32bx2") {
      add(lane & 15, (lane >> 4) * in.read_constant(loads ? 2 : 1));
    } else if (shape_ == "16x64b") {
      add((lane & 1) * 8 + (lane >> 2), (lane >> 1 & 1) * columns_per_register_);
    } else {
      add(lane >> 2,
          (lane & 3) * (shape_ == "16x256b" ? 2 * columns_per_register_ : columns_per_register_));
    }
  }

  void load(Instruction& in) const {
    Terms values;
    for (uint32_t i = 0; i < count_; ++i) {
      const auto cell = [&](int64_t next) {
        return in.builder.emit(
            {.op = Op::TensorLoad, .operands = {first_.value}, .immediate = offset(i) + next},
            ir::Type::B32);
      };
      values.push_back(columns_per_register_ == 1 ? cell(0) : join({cell(0), cell(1)}, 16)[0]);
    }
    in.write_vector(0, kU32, values);
  }

  void store(Instruction& in) const {
    const Terms values = in.read_vector(shape_ == "16x32bx2" ? 2 : 1, kU32, count_);
    for (uint32_t i = 0; i < count_ * columns_per_register_; ++i) {
      const Term value =
          columns_per_register_ == 1 ? values[i] : extract(values[i / 2], i % 2 * 16, 16);
      in.builder.emit({.op = Op::TensorStore,
                       .operands = {first_.value, value.value},
                       .immediate = offset(i / columns_per_register_) + i % columns_per_register_});
    }
  }

 private:
  /// The tensor-memory address of a thread's register i, relative to that of its first.
  [[nodiscard]] int64_t offset(uint32_t i) const {
    const auto at = [&](uint32_t row, uint32_t column) {
      return (row << ir::kTensorLaneShift) + column * columns_per_register_;
    };
    if (shape_ == "16x256b") return at(i / 2 % 2 * 8, i % 2 + i / 4 * 8);
    if (shape_ == "16x128b") return at(i % 2 * 8, i / 2 * 4);
    return at(0, shape_ == "16x64b" ? 2 * i : i);
  }

  std::string_view shape_;
  uint32_t columns_per_register_;  ///< 2 with .pack::16b or .unpack::16b, else 1.
  uint32_t count_ = 1;
  Term first_;
};

void copy_from_shared(Instruction& in) {
  TensorForm form = take_group(in);
  const std::string_view shape = in.take_one("128x256b 128x128b 64x128b 32x128b");
  form.chunks = shape == "128x256b" ? 2 : 1;
  if (shape == "32x128b") {
    in.take_one("warpx4");
  } else if (shape == "64x128b") {
    const bool alternates = in.take_one("warpx2::02_13 warpx2::01_23") == "warpx2::02_13";
    form.row_groups = alternates ? 0b01'00'01'00 : 0b01'01'00'00;
  } else {
    form.row_groups = 0b11'10'01'00;
  }
  in.builder.emit({.op = Op::TensorMemoryCopy,
                   .operands = {in.read_cluster_address(0).value, in.read(1, kU64).value},
                   .immediate = form.immediate()});
}

void take_kind(Instruction& in, TensorForm& form) {
  if (!in.take("block_scale")) {
    const std::string_view kind = in.take_one("kind::f16 kind::tf32 kind::i8 kind::f8f6f4");
    form.kind = kind == "kind::f16"    ? Kind::F16
                : kind == "kind::tf32" ? Kind::Tf32
                : kind == "kind::i8"   ? Kind::I8
                                       : Kind::F8f6f4;
  } else if (in.take("kind::mxf8f6f4")) {
    in.take("scale_vec::1X block32");
    form.kind = Kind::Mxf8f6f4;
    form.scales = 1;
  } else {
    const bool may_be_finer = in.take_one("kind::mxf4 kind::mxf4nvf4") == "kind::mxf4nvf4";
    form.kind = Kind::Mxf4;
    form.scales = may_be_finer && in.take("scale_vec::4X block16") ? 4 : 2;
    if (form.scales == 2) in.take("scale_vec::2X block32");
  }
}

void multiply(Instruction& in) {
  TensorForm form = take_group(in);
  take_kind(in, form);
  // These only let the tensor core cache A, which changes no result.
  in.take("collector::a::fill collector::a::use collector::a::lastuse collector::a::discard");
  form.a_in_tensor_memory = in.operand(1).kind == Operand::Kind::Address;
  const Term a = form.a_in_tensor_memory ? resize(in.read_cluster_address(1), ir::Type::B64)
                                         : in.read(1, kU64);
  Terms extra(size_t{4} * form.cta_group, in.builder.word(0));
  size_t next = 4;
  if (form.scales != 0) {
    extra = {in.read_cluster_address(4), in.read_cluster_address(5)};
    next = 6;
  } else if (in.operand(next).kind == Operand::Kind::Vector) {
    extra = in.read_vector(next++, kU32, extra.size());
  }
  const Term accumulates = select(in.read(next++, kPred), 1, 0);
  if (next < in.operand_count()) {
    if (form.kind > Kind::Tf32) in.refuse();
    form.scale_input_d = in.read_constant(next) % 16;
  }
  ir::Instruction mma{
      .op = Op::TensorMma,
      .operands = {in.read_cluster_address(0).value, a.value, in.read(2, kU64).value,
                   in.read(3, kU32).value, accumulates.value},
      .immediate = form.immediate()};
  for (const Term each : extra) mma.operands.push_back(each.value);
  in.builder.emit(std::move(mma));
}

void commit(Instruction& in) {
  TensorForm form = take_group(in);
  in.take_one("mbarrier::arrive::one");
  form.multicast = in.take("multicast::cluster");
  in.take_type("b64");
  const Term mbarrier = read_cluster_address(in, 0, in.take_any("shared::cluster"));
  const Term mask = form.multicast ? in.read(1, kU16) : in.builder.word(0);
  in.builder.emit({.op = Op::TensorCommit,
                   .operands = {mbarrier.value, mask.value},
                   .immediate = form.immediate()});
}

void tcgen05(Instruction& in) {
  const std::string_view action = in.take_one(
      "alloc dealloc relinquish_alloc_permit ld st cp mma commit wait::ld wait::st "
      "fence::before_thread_sync fence::after_thread_sync");
  if (action == "ld") return TensorMemoryAccess(in, true).load(in);
  if (action == "st") return TensorMemoryAccess(in, false).store(in);
  if (action == "cp") return copy_from_shared(in);
  if (action == "mma") return multiply(in);
  if (action == "commit") return commit(in);
  if (action.starts_with("wait")) return converge(in);  // Loads and stores are done at once.
  if (action == "fence::before_thread_sync") return in.builder.emit({.op = Op::TensorDrain});
  if (action != "fence::after_thread_sync") allocate_or_free(in, action);
}

}  // namespace

Rules tcgen05_rules() { return {{"tcgen05", tcgen05}}; }

}  // namespace softwarp::ptx
