#pragma once

#include <map>
#include <vector>

#include "ptx/image/source.h"
#include "ptx/image/target.h"
#include "ptx/syntax/declaration.h"

namespace softwarp::ptx {

/// Versions are written as 78 for 7.8. A newer minor one passes: what it adds is refused by name.
inline constexpr int kNewestKnownVersion = 95;

struct Alias {
  Token name;
  Token target;
};

/// The top level of one source, which it refers to. Bodies and initializers are only located.
struct Unit {
  Position position{};  ///< Of its .version.
  int version = 0;
  Target target{};
  std::vector<Variable> variables;
  std::vector<Variable> function_variables;  ///< The .global and .const ones in functions.
  std::vector<Signature> functions;
  std::vector<Alias> aliases;
  std::vector<std::string_view> declarations;  ///< The whole text of each, in order.
  std::map<uint32_t, std::string_view> files;  ///< From .file, by number.
};

Unit parse_unit(const Source& source);

/// From "90a" and its like.
Target target_named(std::string_view name);

}  // namespace softwarp::ptx
