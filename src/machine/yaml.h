#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// A YAML file as a tree, parsed by libyaml.
namespace softwarp::machine::yaml {

struct Node {
  enum class Kind : uint8_t { Null, Scalar, Sequence, Mapping };

  Kind kind = Kind::Null;
  int line = 0;  ///< Counted from 1.
  std::string scalar;
  /// A sequence's items, or a mapping's keys and values in turn. An alias shares its anchor's node.
  std::vector<std::shared_ptr<const Node>> children;
};

/// The root of each document in `bytes`, which may be UTF-8, UTF-16 or UTF-32. Throws an Error that
/// names `file` and the line.
[[nodiscard]] std::vector<std::shared_ptr<const Node>> parse(std::string_view bytes,
                                                             std::string_view file);

}  // namespace softwarp::machine::yaml
