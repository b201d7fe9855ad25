#pragma once

#include <string>

namespace softwarp::ptx {

/// One PTX translation unit.
struct Source {
  std::string name;  ///< Where it came from, for messages.
  std::string text;
};

}  // namespace softwarp::ptx
