#include <memory>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/tensor_memory.h"
#include "engine/interpreter/tensor_product.h"

// PTX ISA, "tcgen05.mma". Its operands are decoded here when it is issued.

namespace softwarp::engine::interpreter {
namespace {

using ir::Accumulator;
using ir::Element;
using Kind = ir::TensorForm::Kind;

/// A bit field of the instruction descriptor (PTX ISA, "Instruction descriptor").
struct Field {
  uint32_t low;
  uint32_t bits;
};

constexpr Field kSelector{0, 2};
constexpr Field kSparse{2, 1};
constexpr Field kSaturate{3, 1};
constexpr Field kTypeD{4, 2};
constexpr Field kTypeA{7, 3};
constexpr Field kTypeB{10, 3};
constexpr Field kNegateA{13, 1};
constexpr Field kNegateB{14, 1};
constexpr Field kTransposeA{15, 1};
constexpr Field kTransposeB{16, 1};
constexpr Field kNOver8{17, 6};
constexpr Field kMOver16{24, 5};
constexpr uint32_t kReserved = 1 << 6 | 1 << 23 | 1 << 29;
// The block-scaled kinds have these in place of kTypeD and kMOver16.
constexpr Field kScaleIdB{4, 2};
constexpr Field kScaleIsUe8m0{23, 1};
constexpr Field kMOver128{27, 2};
constexpr Field kScaleIdA{29, 2};
constexpr Field kKIs96{31, 1};
constexpr uint32_t kReservedWithScales = 1 << 6 | 7 << 24;

/// The first operand after enable-input-d (ir::TensorForm::mma_words).
constexpr size_t kExtras = 5;

uint32_t lane_of(uint32_t address) { return address >> ir::kTensorLaneShift; }

class Decoder {
 public:
  Decoder(const Issuer& issuer, ir::TensorForm form)
      : issuer_(issuer), form_(form), descriptor_(word(3)) {}

  [[nodiscard]] TensorProduct decode() const {
    require_support((descriptor_ & (form_.scales != 0 ? kReservedWithScales : kReserved)) == 0,
                    "a reserved bit");
    require(is_set(kSparse) == form_.is_sparse, "the sparsity bit must be set for .sp alone");
    require(!is_k96() || (form_.allows_k96 && !form_.is_sparse),
            "K = 96 needs dense fp4 with .block16 or .block32, on sm_103a");
    require(!form_.a_in_tensor_memory || !is_set(kTransposeA),
            "A in tensor memory cannot be transposed");
    require(form_.kind != Kind::I8 || !(is_set(kNegateA) || is_set(kNegateB)),
            "integers cannot be negated");
    const uint32_t chunks = is_k96() ? 3 : 2;
    const auto a = issuer_.operand<uint64_t>(1);
    TensorProduct product{
        .issuer = issuer_,
        .form = form_,
        .a = factor(form_.a_in_tensor_memory ? 0 : a, kTypeA, kTransposeA, chunks),
        .b =
            factor(issuer_.operand<uint64_t>(2), kTypeB, kTransposeB, form_.is_sparse ? 4 : chunks),
        .accumulator = accumulator(),
        .accumulates = word(4) != 0,
        .negates = is_set(kNegateA) != is_set(kNegateB),
        .d_address = word(0),
        .a_address = form_.a_in_tensor_memory ? static_cast<uint32_t>(a) : word(0),
        .metadata_address = form_.is_sparse ? metadata_address() : word(0)};
    read_shape(product);
    if (form_.scales != 0) {
      read_scales(product);
    } else if (form_.is_weight_stationary) {
      read_zero_column_mask(product);
    } else {
      for (size_t i = 0; i < size_t{4} * form_.cta_group; ++i)
        product.disabled_lanes[i] = word(kExtras + i);
    }
    return product;
  }

 private:
  [[nodiscard]] uint32_t word(size_t index) const { return issuer_.operand<uint32_t>(index); }
  [[nodiscard]] uint32_t field(Field which) const {
    return descriptor_ >> which.low & ((1U << which.bits) - 1);
  }
  [[nodiscard]] bool is_set(Field which) const { return field(which) != 0; }
  [[nodiscard]] bool is_k96() const { return form_.scales != 0 && is_set(kKIs96); }

  void require(bool holds, std::string_view rule) const {
    if (holds) return;
    issuer_.fault(Status::IllegalInstruction,
                  fmt::format("invalid tcgen05.mma with the instruction descriptor {:#x}: {}",
                              descriptor_, rule));
  }
  void require_support(bool holds, std::string_view feature) const {
    if (holds) return;
    issuer_.fault(Status::NotSupported,
                  fmt::format("tcgen05.mma with {} is not supported (instruction descriptor {:#x})",
                              feature, descriptor_));
  }

  [[nodiscard]] TensorFactor factor(uint64_t descriptor, Field type, Field transpose,
                                    uint32_t chunks) const {
    const uint32_t code = field(type);
    const auto make = [&](bool is_known, Element element, uint32_t bytes, uint32_t packed_bits) {
      require(is_known, "this kind has no such type of A or B");
      return TensorFactor{element, packed_bits,
                          SharedMatrix(issuer_, descriptor, {chunks, is_set(transpose), bytes})};
    };
    switch (form_.kind) {
      case Kind::F16: return make(code <= 1, code == 0 ? Element::F16 : Element::Bf16, 2, 0);
      case Kind::Tf32: return make(code == 2, Element::Tf32, 4, 0);
      case Kind::I8: return make(code <= 1, code == 0 ? Element::U8 : Element::S8, 1, 0);
      case Kind::Mxf4:
        require(!is_set(transpose), ".kind::mxf4 and .kind::mxf4nvf4 cannot transpose");
        return make(code == 1, Element::E2m1, 1, 0);
      default:
        if (code <= 1) return make(true, code == 0 ? Element::E4m3 : Element::E5m2, 1, 0);
        return make(code >= 3 && code <= 5, code == 4 ? Element::E3m2 : Element::E2m3, 1,
                    code == 5 ? 4 : 6);
    }
  }

  [[nodiscard]] Accumulator accumulator() const {
    if (form_.scales != 0) return Accumulator::F32;
    const bool may_be_f16 = form_.kind == Kind::F8f6f4 ||
                            (form_.kind == Kind::F16 && !is_set(kTypeA) && !is_set(kTypeB));
    const uint32_t code = field(kTypeD);
    require(form_.kind == Kind::I8 ? code == 2 : code == 1 || (code == 0 && may_be_f16),
            "the type of D does not go with those of A and B");
    if (code == 2) return is_set(kSaturate) ? Accumulator::SaturatedS32 : Accumulator::S32;
    return code == 0 ? Accumulator::F16 : Accumulator::F32;
  }

  /// f16 and tf32 have one column of metadata, which the selector picks from a pair.
  [[nodiscard]] uint32_t metadata_address() const {
    const uint32_t address = word(2 + form_.mma_words());
    if (form_.scales != 0) return address;
    require(form_.kind <= Kind::Tf32 || !is_set(kSelector),
            "the sparsity selector must be 0 for this kind");
    require_support(field(kSelector) <= 1, "a sparsity selector above 1");
    return address + field(kSelector);
  }

  // PTX ISA, "Matrix Shape" and "Data Path Layout Organization".
  void read_shape(TensorProduct& product) const {
    const uint32_t blocks = form_.cta_group;
    const uint32_t rows =
        (form_.scales != 0 ? field(kMOver128) << 7 : field(kMOver16) << 4) / blocks;
    const uint32_t n = field(kNOver8) << 3;
    if (form_.is_weight_stationary) {
      require(rows == 32 || rows == 64 || rows == 128, ".ws needs an M of 32, 64 or 128");
      require(n == 64 || n == 128 || (n == 256 && !form_.is_sparse),
              ".ws needs an N of 64 or 128, or 256 if it is dense");
    } else {
      require(rows == 64 || rows == 128, "M must be 64 or 128 for each block");
      require(n != 0 && n <= kMaxTensorN && n % (8 * blocks) == 0,
              "N must be up to 256, and a multiple of 8 for each block");
    }
    const SharedMatrix::Shape& b = product.b.matrix.shape();
    require(!b.is_transposed || b.element_bytes > 1 || n % (16 * blocks) == 0,
            "a transposed 8-bit B needs a multiple of 16 columns in each block");
    require(rows == 128 || form_.scales == 0 || !(form_.is_sparse || is_k96()),
            "scales with .sp or K = 96 need 128 rows in each block");
    product.rows = rows;
    product.n = n;
    if (form_.is_weight_stationary || (blocks == 2 && !form_.is_sparse))
      product.parts = ir::kTensorLanes / rows;

    const uint32_t lane = lane_of(product.d_address);
    require(lane == 0 || (lane == 16 && product.uses_half_lanes()),
            "D must begin at lane 0, or at 16 if it takes half of the lanes");
    require(lane_of(product.a_address) == lane && lane_of(product.metadata_address) == lane,
            "A and the sparsity metadata must begin at the same lane as D");
    require(!form_.shifts || rows * blocks >= 128, ".ashift needs an M of 128 or 256");
    require_support(!form_.shifts || !product.uses_half_lanes(), ".ashift on half of the lanes");
  }

  void read_scales(TensorProduct& product) const {
    product.scale_blocks = is_k96() ? form_.scales * 3 / 2 : form_.scales;
    product.scales_are_ue8m0 = is_set(kScaleIsUe8m0);
    require(product.scales_are_ue8m0 || form_.scales == 4,
            "ue4m3 scales need .block16 or .scale_vec::4X");
    product.a_scales = {word(kExtras), field(kScaleIdA)};
    product.b_scales = {word(kExtras + 1), field(kScaleIdB)};
    const uint32_t alignment = is_k96() ? form_.scales / 2 : form_.scales;
    require((field(kScaleIdA) | field(kScaleIdB)) % alignment == 0,
            "a scale factor ID is not aligned to the scale vector");
  }

  /// PTX ISA, "Zero-Column Mask Descriptor". Its table has the two spans' meanings the other way
  /// round; this follows their names and its examples.
  void read_zero_column_mask(TensorProduct& product) const {
    const uint32_t starts = word(kExtras);
    const uint32_t high = word(kExtras + 1);
    product.column_shift = high >> 24 & 63;
    require(product.column_shift <= (product.rows == 32 ? 16 : kMaxColumnShift),
            "the column shift must be up to 32, or 16 if M is 32");
    if ((high >> 7 & 1) == 0) return;
    const uint32_t skipped = (high >> 8 & 255) + 1;
    const uint32_t used = (high >> 16 & 255) + 1;
    const uint32_t width = product.n / product.parts;
    for (uint32_t column = 0; column < product.n; ++column) {
      const uint32_t part = column / width;
      const uint32_t place = (column % width + (starts >> 8 * part & 255)) % (skipped + used);
      const bool skips_first = (high >> part & 1) != 0;
      if (skips_first ? place < skipped : place >= used)
        product.zero_columns[column / 64] |= uint64_t{1} << column % 64;
    }
  }

  Issuer issuer_;
  ir::TensorForm form_;
  uint32_t descriptor_;
};

}  // namespace

TensorProduct decode_tensor_mma(const Issuer& issuer) {
  return Decoder(issuer, ir::TensorForm::of(issuer.step->immediate)).decode();
}

const Step* run_tensor_mma(const Step* step, Warp& warp) {
  for_each_lane(warp.active, [&](uint32_t lane) {
    const Issuer issuer{step, &warp, lane};
    add_to_pipeline(issuer, [product = decode_tensor_mma(issuer)] {
      thread_local const auto workspace = std::make_unique<TensorWorkspace>();
      product.issuer.warp->block.code.simd().multiply_in_tensor_memory(product, *workspace);
    });
  });
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
