#include "support/error.h"

namespace softwarp {

void throw_error(Status status, fmt::string_view format, fmt::format_args args) {
  throw Error(status, "{}", fmt::vformat(format, args));
}

}  // namespace softwarp
