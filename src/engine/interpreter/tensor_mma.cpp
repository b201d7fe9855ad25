#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/tensor_memory.h"
#include "numerics/half.h"
#include "numerics/minifloat.h"

// PTX ISA, "tcgen05.mma". `mn` is the index of a row of A or of a column of B.

namespace softwarp::engine::interpreter {
namespace {

using ir::kTensorLanes;
using Kind = ir::TensorForm::Kind;

/// Every dense form reads this many bytes along K.
constexpr uint32_t kBytesAlongK = 32;
constexpr uint32_t kMaxK = 64;

/// A bit field of the instruction descriptor (PTX ISA, "Instruction descriptor").
struct Field {
  uint32_t low;
  uint32_t bits;
};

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
// The block-scaled kinds have these in place of kTypeD and kMOver16.
constexpr Field kScaleIdB{4, 2};
constexpr Field kScaleIsUe8m0{23, 1};
constexpr Field kMOver128{27, 2};
constexpr Field kScaleIdA{29, 2};
constexpr Field kKIs96{31, 1};

/// The values of all codes of a format of up to 8 bits.
template <const numerics::Format& Format>
const float* table_of() {
  static const auto kTable = [] {
    std::array<float, 256> values{};
    for (uint32_t code = 0; code < values.size(); ++code) values[code] = widen(code, Format);
    return values;
  }();
  return kTable.data();
}

/// Decodes the elements of A or B. `code` is the descriptor's atype or btype.
class Elements {
 public:
  Elements(const Issuer& issuer, Kind kind, uint32_t code) : kind_(kind), code_(code) {
    using namespace numerics;
    const bool known = kind == Kind::Tf32   ? code == 2
                       : kind == Kind::Mxf4 ? code == 1
                       : kind <= Kind::I8   ? code <= 1
                                            : code <= 5 && code != 2;
    if (!known)
      issuer.fault(
          Status::IllegalInstruction,
          fmt::format("invalid type code {} of A or B in the instruction descriptor", code));
    if (kind <= Kind::I8) {
      bits_ = kind == Kind::F16 ? 16 : kind == Kind::Tf32 ? 32 : 8;
    } else if (kind == Kind::Mxf4 || code == 5) {
      bits_ = 4;
      table_ = table_of<kE2M1>();
    } else if (code >= 3) {
      bits_ = 6;
      table_ = code == 3 ? table_of<kE2M3>() : table_of<kE3M2>();
    } else {
      table_ = code == 0 ? table_of<kE4M3>() : table_of<kE5M2>();
    }
  }

  [[nodiscard]] uint32_t bits() const { return bits_; }
  /// The elements in a 16-byte chunk. In the f8f6f4 kinds that is always 16: narrower elements are
  /// packed at the start of the chunk, and the rest is padding.
  [[nodiscard]] uint32_t per_chunk() const {
    return kind_ == Kind::Mxf4 ? 32 : 128 / std::max(bits_, 8U);
  }

  [[nodiscard]] float read(const std::byte* chunk, uint32_t index) const {
    __uint128_t all = 0;
    std::memcpy(&all, chunk, sizeof(all));
    const auto bits = static_cast<uint32_t>(all >> (index * bits_));
    if (table_ != nullptr) return table_[bits % 256];
    if (kind_ == Kind::Tf32) return std::bit_cast<float>(bits & ~0x1fffU);
    if (kind_ == Kind::I8) return static_cast<float>(code_ == 1 ? int8_t(bits) : int(bits % 256));
    return code_ == 0 ? numerics::f16_to_float(bits) : numerics::bf16_to_float(bits);
  }

 private:
  Kind kind_;
  uint32_t code_;
  uint32_t bits_ = 8;
  const float* table_ = nullptr;
};

/// One tcgen05.mma. The constructor reads its register operands, and operator() does the work
/// later.
class MmaOperation {
 public:
  MmaOperation(const Issuer& issuer, ir::TensorForm form)
      : issuer_(issuer),
        form_(form),
        d_(issuer.operand<uint32_t>(0)),
        a_(issuer.operand<uint64_t>(1)),
        b_(issuer.operand<uint64_t>(2)),
        descriptor_(issuer.operand<uint32_t>(3)),
        accumulates_(issuer.operand<uint32_t>(4) != 0),
        a_elements_(issuer, form.kind, field(kTypeA)),
        b_elements_(issuer, form.kind, field(kTypeB)),
        m_(form.scales != 0 ? field(kMOver128) << 7 : field(kMOver16) << 4),
        n_(field(kNOver8) << 3),
        k_(2 * a_elements_.per_chunk()) {
    for (size_t i = 0; i < (form.scales != 0 ? 2 : 4U * form.cta_group); ++i) {
      extra_[i] = issuer.operand<uint32_t>(5 + i);
    }
    check();
  }

  void operator()() const {
    // With .cta_group::2, each block holds half of the rows of A and half of the columns of B.
    std::vector<float> b(size_t{n_} * k_);
    const uint32_t share = n_ / form_.cta_group;
    for (uint32_t i = 0; i < form_.cta_group; ++i) {
      const TensorBlock block(issuer_, form_.cta_group, i);
      const MatrixLayout layout = read_descriptor(issuer_, b_);
      for (uint32_t column = 0; column < share; ++column) {
        read_along_k(block, layout, b_elements_, field(kTransposeB) != 0, column,
                     &b[size_t{i * share + column} * k_], 1);
      }
    }
    for (uint32_t i = 0; i < form_.cta_group; ++i) multiply({issuer_, form_.cta_group, i}, i, b);
  }

 private:
  using Column = std::array<float, kTensorLanes>;

  [[nodiscard]] uint32_t field(Field which) const {
    return descriptor_ >> which.low & ((1U << which.bits) - 1);
  }
  [[nodiscard]] uint32_t rows() const { return m_ / form_.cta_group; }

  void check() const {
    const uint32_t lane = d_ >> ir::kTensorLaneShift;
    const bool uses_half_lanes = form_.cta_group == 1 && m_ == 64;
    if ((rows() != 64 && rows() != 128) || n_ == 0 || n_ > 256 ||
        n_ % (8U * form_.cta_group) != 0 || (lane != 0 && (lane != 16 || !uses_half_lanes))) {
      issuer_.fault(
          Status::IllegalInstruction,
          fmt::format("invalid tcgen05.mma shape {} x {} at tensor memory lane {}", m_, n_, lane));
    }
    const bool narrow = a_elements_.bits() < 8;
    const bool transposes = (field(kTransposeA) != 0 && (narrow || form_.a_in_tensor_memory)) ||
                            (field(kTransposeB) != 0 && b_elements_.bits() < 8);
    if (field(kSparse) != 0 || transposes || (form_.kind == Kind::Mxf4 && field(kKIs96) != 0) ||
        (rows() == 64 && (form_.scales != 0 || form_.a_in_tensor_memory)) ||
        (form_.a_in_tensor_memory && narrow && form_.kind != Kind::Mxf4)) {
      issuer_.fault(
          Status::NotSupported,
          fmt::format("tcgen05.mma with the instruction descriptor {:#x} is not supported",
                      descriptor_));
    }
  }

  /// Element k of a row of A or a column of B goes to out[k * stride].
  void read_along_k(const TensorBlock& block, const MatrixLayout& layout, const Elements& elements,
                    bool transposed, uint32_t mn, float* out, size_t stride) const {
    const uint32_t count = elements.per_chunk();
    const std::byte* chunk = nullptr;
    for (uint32_t k = 0; k < k_; ++k) {
      if (transposed || k % count == 0) {
        chunk = block.chunk(transposed ? layout.mn_major_address(mn / count, k)
                                       : layout.k_major_address(mn, k / count));
      }
      out[k * stride] = elements.read(chunk, (transposed ? mn : k) % count);
    }
  }

  void read_a(const TensorBlock& block, Column* a) const {
    if (!form_.a_in_tensor_memory) {
      const MatrixLayout layout = read_descriptor(issuer_, a_);
      for (uint32_t row = 0; row < rows(); ++row) {
        read_along_k(block, layout, a_elements_, field(kTransposeA) != 0, row, &a[0][row],
                     kTensorLanes);
      }
      return;
    }
    const uint32_t* cells = block.columns(static_cast<uint32_t>(a_), kBytesAlongK / 4);
    const uint32_t per_word = k_ / (kBytesAlongK / 4);
    for (uint32_t k = 0; k < k_; ++k) {
      for (uint32_t row = 0; row < rows(); ++row) {
        const std::array<uint32_t, 4> chunk{cells[k / per_word * kTensorLanes + row]};
        a[k][row] = a_elements_.read(std::as_bytes(std::span(chunk)).data(), k % per_word);
      }
    }
  }

  /// Scale factor number `index` of row `mn` of A (`multiplicand` 0) or column `mn` of B (1). It is
  /// a byte of tensor-memory column mn / 32, in lane mn % 32 of each group of 32 lanes (PTX ISA,
  /// "Block Scaling").
  [[nodiscard]] double scale(const TensorBlock& block, size_t multiplicand, uint32_t mn,
                             uint32_t index) const {
    if (form_.scales == 0) return 1;
    const uint32_t cell = block.columns(extra_[multiplicand] + mn / kWarpSize,
                                        1)[multiplicand == 0 ? mn : mn % kWarpSize];
    const uint32_t code =
        cell >> (8 * ((field(multiplicand == 0 ? kScaleIdA : kScaleIdB) + index) % 4)) & 255;
    if (field(kScaleIsUe8m0) == 0) return table_of<numerics::kE4M3>()[code % 128];
    return code == 255 ? std::numeric_limits<double>::quiet_NaN()
                       : std::ldexp(1.0, static_cast<int>(code) - 127);
  }

  void multiply(const TensorBlock& block, uint32_t which, const std::vector<float>& b) const {
    std::vector<Column> a(kMaxK);
    read_a(block, a.data());
    const uint32_t parts = std::max<uint32_t>(form_.scales, 1);
    const double sign = field(kNegateA) != field(kNegateB) ? -1 : 1;
    std::array<std::array<double, kTensorLanes>, 4> row_scales{};
    for (uint32_t i = 0; i < parts * rows(); ++i) {
      row_scales[i / rows()][i % rows()] = sign * scale(block, 0, i % rows(), i / rows());
    }
    for (uint32_t column = 0; column < n_; ++column) {
      std::array<double, kTensorLanes> totals{};
      for (uint32_t part = 0; part < parts; ++part) {
        Column sums{};
        for (uint32_t k = part * k_ / parts; k < (part + 1) * k_ / parts; ++k) {
          const float b_element = b[column * k_ + k];
          for (uint32_t row = 0; row < kTensorLanes; ++row) sums[row] += a[k][row] * b_element;
        }
        const double column_scale = scale(block, 1, column, part);
        for (uint32_t row = 0; row < kTensorLanes; ++row) {
          totals[row] += sums[row] * row_scales[part][row] * column_scale;
        }
      }
      write_column(block, which, column, totals);
    }
  }

  /// Accumulates one column into D (PTX ISA, "Data Path Layout Organization"). With 128 rows for
  /// each block, row r is in lane r. With 64 rows and one block, each 16 rows take one half of a
  /// group of 32 lanes. With 64 rows and two blocks, the upper half of the columns goes to lanes 64
  /// to 127.
  void write_column(const TensorBlock& block, uint32_t which, uint32_t column,
                    const std::array<double, kTensorLanes>& totals) const {
    const bool splits_columns = form_.cta_group == 2 && rows() == 64;
    const uint32_t width = splits_columns ? n_ / 2 : n_;
    uint32_t* cells = block.columns(d_ + column % width, 1);
    for (uint32_t row = 0; row < rows(); ++row) {
      uint32_t lane = row + column / width * 64;
      if (rows() == 64 && !splits_columns)
        lane = row / 16 * 32 + row % 16 + (d_ >> ir::kTensorLaneShift);
      if (form_.scales == 0 && (extra_[4 * which + lane / 32] >> lane % 32 & 1) != 0) continue;
      cells[lane] = add(accumulates_ ? cells[lane] : 0, totals[row]);
    }
  }

  [[nodiscard]] uint32_t add(uint32_t old, double total) const {
    if (form_.kind == Kind::I8) {
      using Limits = std::numeric_limits<int32_t>;
      const int64_t sum = static_cast<int32_t>(old) + static_cast<int64_t>(total);
      return field(kSaturate) != 0 ? std::clamp<int64_t>(sum, Limits::min(), Limits::max()) : sum;
    }
    const bool is_f16 = form_.scales == 0 && field(kTypeD) == 0;
    const float before = is_f16 ? numerics::f16_to_float(old) : std::bit_cast<float>(old);
    const auto sum =
        static_cast<float>(before / static_cast<double>(1U << form_.scale_input_d) + total);
    if (is_f16) return numerics::float_to_f16(sum);
    return std::isnan(sum) ? 0x7fffffff : std::bit_cast<uint32_t>(sum);
  }

  Issuer issuer_;
  ir::TensorForm form_;
  uint32_t d_;
  uint64_t a_;
  uint64_t b_;
  uint32_t descriptor_;
  bool accumulates_;
  Elements a_elements_;
  Elements b_elements_;
  uint32_t m_;
  uint32_t n_;
  uint32_t k_;
  /// The tensor-memory addresses of the scale factors of A and B, or without scaling the mask
  /// disable-output-lane.
  std::array<uint32_t, 8> extra_{};
};

}  // namespace

const Step* run_tensor_mma(const Step* step, Warp& warp) {
  for_each_lane(warp.active, [&](uint32_t lane) {
    const Issuer issuer{step, &warp, lane};
    add_to_pipeline(issuer, MmaOperation(issuer, ir::TensorForm::of(step->immediate)));
  });
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
