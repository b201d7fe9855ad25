#pragma once

#include <string_view>

// Loads the third-party libraries that Softwarp ships, so that they never mix with a program's own
// copies. Paths are relative to lib/softwarp. Both functions return a handle for dlsym, or throw
// Error(NotInitialized). The libraries are never unloaded.
namespace softwarp {

/// For a module of ours that hides the symbols of the static library linked into it.
void* open_private_module(std::string_view path);

/// For an unmodified shared library. It and its dependencies get a link-map namespace of their own
/// (dlmopen), so neither its symbols nor its soname can meet the program's, and it may use another
/// libstdc++. Its static objects are never destroyed, so it stays usable during exit.
///
/// A thread must call that namespace's uselocale(LC_GLOBAL_LOCALE) before it enters the library.
/// That sets the thread's <ctype.h> tables, which are otherwise null there (glibc bug 19341).
void* open_isolated_library(std::string_view path);

}  // namespace softwarp
