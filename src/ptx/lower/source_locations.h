#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "ptx/lower/linked_units.h"
#include "ptx/syntax/body.h"

namespace softwarp::ptx {

/// Follows the .loc directives of a kernel's functions, and fills in ir::Kernel::origins.
class SourceLocations {
 public:
  SourceLocations(const LinkedUnits& units, std::vector<std::string>& texts)
      : units_(units), texts_(texts) {}

  void begin_function();
  void move_to(const Statement& location);
  /// The location of a statement of `function`, in the code of `kernel`.
  [[nodiscard]] uint32_t of(Position statement, std::string_view function, std::string_view kernel);

 private:
  uint32_t number_of(std::string text);

  const LinkedUnits& units_;
  std::vector<std::string>& texts_;
  std::unordered_map<std::string, uint32_t> numbers_;
  /// The latest location at each point, since `inlined_at` names only the innermost caller.
  std::map<SourcePoint, uint32_t> latest_;
  uint32_t current_ = 0;
};

}  // namespace softwarp::ptx
