#pragma once

#include <cstdint>

namespace softwarp::ir {

/// Which of a block's threads compiled code puts in each of its lanes, counted through all warps.
///
/// With one row, that is the card's order. Otherwise the threads are seen as rows of equal length,
/// and lanes run down the columns.
struct ThreadOrder {
  uint32_t rows = 1;
  uint32_t row_length = 1;
  /// Whether threads run one after another, each to its end, in scalar code.
  uint32_t is_serial = 0;

  [[nodiscard]] bool is_transposed() const { return rows > 1; }
  [[nodiscard]] bool is_default() const { return !is_transposed() && is_serial == 0; }
  [[nodiscard]] uint32_t thread_at(uint32_t lane) const {
    return is_transposed() ? lane % rows * row_length + lane / rows : lane;
  }
};

}  // namespace softwarp::ir
