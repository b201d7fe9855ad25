// fmt's compiled part, so that nothing installed needs the shared library.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include <locale>

template std::locale fmt::detail::locale_ref::get<std::locale>() const;

namespace {

// Naming these has them emitted here. CMakeLists.txt keeps them from being inlined.
[[gnu::used]] void use_fmt(std::FILE* file, fmt::string_view text, fmt::format_args arguments) {
  fmt::memory_buffer buffer;
  fmt::vformat_to(fmt::appender(buffer), text, arguments);
  fmt::vprint(file, fmt::vformat(text, arguments), arguments);
  fmt::vprint(text, arguments);
}

}  // namespace
