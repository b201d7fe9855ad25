#pragma once

#include <cstdint>
#include <string>

#include "engine/shadow/access_history.h"
#include "observe/check/findings_log.h"
#include "observe/check/memory_map.h"

namespace softwarp::observe {

/// Reports two unordered accesses to global memory. The finding is the same whichever came first.
void report_race(FindingsLog& log, const MemoryMap& memory, engine::RaceSide one,
                 engine::RaceSide other, uint64_t address);

/// For a stream-ordered allocation: reports work that uses it without being ordered with its
/// cudaMallocAsync or its cudaFreeAsync. Returns whether it has.
bool report_misuse(FindingsLog& log, const MemoryMap& memory, const TrackedAllocation& block,
                   const engine::Operation& work, const std::string* source, uint64_t address);

/// A block's or a thread's index: "(1,0,0)"
[[nodiscard]] std::string text_of(Dim3 place);

/// What keeps the findings of different operations apart: a name, and for all but a kernel, whose
/// lines do that, the place in the program.
[[nodiscard]] std::string key_of(const engine::Operation& operation);

/// A finding in `operation`, with the fields that say which it is.
[[nodiscard]] Finding finding_in(const engine::Operation& operation, std::string kind,
                                 std::string message);

}  // namespace softwarp::observe
