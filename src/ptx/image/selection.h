#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ptx/image/fatbin.h"
#include "ptx/image/source.h"

namespace softwarp::ptx {

/// The PTX to run on a card of compute capability `sm`. Empty if there is none. In order:
/// the newest PTX that the card accepts; then, if there is machine code for the card, the PTX
/// embedded in that; then the oldest other PTX, which stands in for that machine code.
std::vector<Source> select_from(std::span<const FatbinEntry> entries, int sm,
                                std::string_view image);

/// The Error(NoKernelImage) for entries of which select_from() chose nothing.
Error no_usable_code(std::span<const FatbinEntry> entries, int sm);

}  // namespace softwarp::ptx
