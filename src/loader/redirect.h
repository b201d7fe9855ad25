#pragma once

#include <link.h>

#include "loader/libraries.h"
#include "loader/object_file.h"

// Patches NVIDIA's API functions in memory, so that they jump to Softwarp's. It goes by symbols
// alone, and never decodes their instructions.
namespace softwarp::loader {

/// Returns a handle for dlsym, or ends the process.
using Opener = void* (*)(const Library& library);

/// Redirects the functions of `library`'s API in one symbol table of `object` to the library that
/// `open` returns. The first call binds them. Ends the process, with a message, if the system
/// refuses or if a function that is not exported is too small to patch.
void redirect_functions(const link_map& object, const ObjectFile& file, const Library& library,
                        Elf64_Word table, Opener open);

/// If `object` holds a statically linked CUDA runtime, or is NVIDIA's copy of one of Softwarp's
/// libraries, points its API functions at Softwarp's, in memory. Softwarp's library is loaded by
/// the first call. None of the object's code may have run yet. Doing it again changes nothing.
void redirect(const link_map& object, const ObjectFile& file);

/// The same, and errno is preserved.
void redirect(const link_map& object);

}  // namespace softwarp::loader
