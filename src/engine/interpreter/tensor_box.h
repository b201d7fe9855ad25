#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "engine/interpreter/async_work.h"
#include "ir/tensor_map.h"

namespace softwarp::engine::interpreter {

/// The elements of a tensor that one tensor copy accesses, as a sequence of rows. A row lies along
/// the innermost dimension; in the im2col modes it is the channels of one pixel.
class TensorBox {
 public:
  /// Consecutive rows of the box, pitch() bytes apart, that are all inside or all outside the
  /// tensor.
  struct Rows {
    uint32_t first;
    uint32_t count;
    bool inside;
    uint64_t address;  ///< Of the first row's first element that is inside the tensor.
  };
  using Visitor = std::function<void(const Rows&)>;

  /// The bytes of a row that are within the tensor's innermost dimension.
  struct Columns {
    uint32_t offset;
    uint32_t size;
  };

  /// Reads the map and the coordinates from a TensorCopy's operands. Faults if they are invalid.
  TensorBox(const Issuer& issuer, ir::BulkForm form);

  [[nodiscard]] const ir::TensorMap& map() const { return map_; }
  [[nodiscard]] uint64_t rows() const { return rows_; }
  [[nodiscard]] Columns columns() const { return columns_; }
  [[nodiscard]] uint64_t pitch() const { return map_.strides[0] * map_.steps[1]; }

  /// Programming Guide, "TMA Swizzle": a narrower row still takes the swizzle's whole width.
  [[nodiscard]] uint32_t shared_pitch() const {
    return map_.swizzle == 0 ? map_.row_bytes() : map_.swizzle_bytes();
  }
  /// Visits all rows, in their order in shared memory.
  void for_each_run(const Visitor& visit) const;

 private:
  using Position = std::array<int64_t, ir::TensorMap::kMaxRank>;

  void check_map(const Issuer& issuer) const;
  void read_im2col_operands(const Issuer& issuer);
  /// In the im2col modes, the filter's base stays in [lower(axis), upper(axis)).
  [[nodiscard]] int64_t lower(uint32_t axis) const { return map_.lower_corner[axis - 1]; }
  [[nodiscard]] int64_t upper(uint32_t axis) const {
    return int64_t{map_.sizes[axis]} + map_.upper_corner[axis - 1];
  }
  /// The last of the axes W, H and D along which the filter's base moves.
  [[nodiscard]] uint32_t last_moving_axis() const {
    return form_.mode == ir::TensorMode::Im2col ? form_.rank - 2 : 1;
  }

  /// Visits `count` rows along axis 1 from `start` on, which are the box's rows from `first` on.
  void visit_line(const Position& start, uint32_t first, uint32_t count,
                  const Visitor& visit) const;
  void visit_tile(const Visitor& visit) const;
  void visit_pixels(const Visitor& visit) const;

  ir::BulkForm form_;
  ir::TensorMap map_{};  ///< Dimensions past its rank have one element.
  std::array<int32_t, ir::TensorMap::kMaxRank> coordinates_{};
  std::array<uint32_t, ir::TensorMap::kMaxRank> offsets_{};  ///< From the filter's base, by axis.
  uint64_t rows_ = 1;
  Columns columns_{};
};

}  // namespace softwarp::engine::interpreter
