#pragma once

#include <cstdint>
#include <optional>

#include "ir/analysis/range.h"
#include "ir/analysis/thread_table.h"

namespace softwarp::ir {

/// How a value differs from thread to thread. It decides whether compiled code holds the value in a
/// scalar or in a vector, and how it accesses memory through it.
///
/// Unless it is varying, thread t holds base + offsets[t]. The offsets are known at compile time,
/// and are simply what the kernel computes from %tid, however it spells that.
struct Shape {
  /// Which threads have the same base, from most to least specific.
  enum class Scope : uint8_t {
    Constant,  ///< All, and it is known.
    Block,     ///< It is the value of the block's first thread.
    Warp,      ///< It is the value of the warp's lane 0.
    Varying,   ///< There is no base.
  };
  /// A guessed shape is right in most warps, and a flag at run time says whether it is in this one.
  enum class Guess : uint8_t {
    None,
    NoOverflow,  ///< It is wrong only where an index wraps around.
    Interior,    ///< It is also wrong at an edge, where an index is clamped or starts a new row.
  };
  /// What the bits of a 32-bit value mean if they are a NaN. Compiled code canonicalises a NaN only
  /// when something reads its bits.
  enum class Nan : uint8_t {
    Absent,    ///< It is never a NaN.
    Deferred,  ///< Any NaN stands for the canonical one.
    Exact,     ///< The bits are the value.
  };

  Range range;  ///< Of the base, or of a varying value.
  Scope scope = Scope::Varying;
  const ThreadTable* offsets = nullptr;
  Guess guess = Guess::None;
  Nan nan = Nan::Exact;
  bool from_memory = false;  ///< Whether it depends on data, which no guess is made about.

  static Shape of(Value constant);
  static Shape any(Type type, Scope scope) { return {Range::any(type), scope}; }

  [[nodiscard]] Type type() const { return range.type; }
  [[nodiscard]] bool varies() const { return scope == Scope::Varying; }
  [[nodiscard]] bool is_guessed() const { return guess != Guess::None; }
  /// Whether base and offsets give the value for certain.
  [[nodiscard]] bool is_affine() const { return !varies() && !is_guessed(); }
  [[nodiscard]] bool is_uniform_in_block() const {
    return is_affine() && scope != Scope::Warp && offsets == nullptr;
  }
  [[nodiscard]] bool is_uniform_in_warps() const {
    return is_affine() && (offsets == nullptr || offsets->within_warps == nullptr);
  }
  [[nodiscard]] std::optional<uint64_t> constant() const {
    return scope == Scope::Constant && offsets == nullptr ? range.constant() : std::nullopt;
  }
  /// One thread's value, if the scope is Constant.
  [[nodiscard]] uint64_t at(uint32_t thread) const {
    return (range.residue + offset_at(offsets, thread)) & low_mask(bits_of(type()));
  }
  /// What holds of every thread's value.
  [[nodiscard]] Range values() const;

  /// The same value, in a scope that is at least this wide.
  [[nodiscard]] Shape widened(Scope wider) const;

  bool operator==(const Shape&) const = default;
};

/// The most specific shape that describes both.
Shape join(const Shape& a, const Shape& b);

}  // namespace softwarp::ir
