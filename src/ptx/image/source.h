#pragma once

#include <memory>
#include <string>

namespace softwarp::ptx {

class LineTable;

/// One PTX translation unit.
struct Source {
  std::string name;  ///< Where it came from, for messages.
  std::string text;
  std::shared_ptr<const LineTable> lines{};  ///< If it is a cubin's copy, which lacks .loc.
};

}  // namespace softwarp::ptx
