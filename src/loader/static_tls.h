#pragma once

#include <link.h>

#include <cstddef>
#include <string_view>

// Without an audit library, glibc sizes static thread-local storage (TLS) to fit the libraries
// that a program links to. With one, it fixes the size before it loads them, so those that use the
// initial-exec model must fit in a reserve, or the program fails to start. Every thread's stack
// pays for the reserve, so it starts small and grows only for a program that needs more.
namespace softwarp::loader {

class ObjectFile;

/// The reserve's entry in GLIBC_TUNABLES.
inline constexpr std::string_view kStaticTlsTunable = "glibc.rtld.optional_static_tls=";
/// Enough for jemalloc.
inline constexpr size_t kDefaultStaticTlsReserve = 4096;

/// For la_objopen, with each object. If the program is still being loaded and the reserve no
/// longer suffices, executes it again with a larger one. None of its code has run by then.
void reserve_static_tls(const link_map& object, const ObjectFile& file);

}  // namespace softwarp::loader
