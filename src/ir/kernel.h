#pragma once

#include <string>

namespace softwarp::ir {

struct Kernel {
  std::string name;
};

}  // namespace softwarp::ir
