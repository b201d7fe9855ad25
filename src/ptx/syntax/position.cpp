#include "ptx/syntax/position.h"

#include <string>

#include "support/error.h"

namespace softwarp::ptx {
namespace {

std::string describe(Position where) {
  const size_t line_break =
      std::string_view(where.source->text).substr(0, where.offset).rfind('\n');
  return fmt::format("{}, line {}, column {}", where.source->name, where.line,
                     where.offset - line_break);  // npos is -1, as the first line needs.
}

}  // namespace

void malformed(Position where, std::string_view cause) {
  throw Error(Status::InvalidPtx, "malformed PTX in {}: {}", describe(where), cause);
}

void unsupported(Position where, std::string_view what) {
  throw Error(Status::NotSupported, "{} is not supported (PTX of {})", what, describe(where));
}

}  // namespace softwarp::ptx
