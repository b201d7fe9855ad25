#pragma once

#include <link.h>

namespace softwarp::loader {

/// If `object` holds a statically linked CUDA runtime, or is NVIDIA's copy of one of Softwarp's
/// libraries, points its API functions at Softwarp's, in memory. Softwarp's library is loaded by
/// the first call. None of the object's code may have run yet. Doing it again changes nothing.
void redirect(const link_map& object);

}  // namespace softwarp::loader
