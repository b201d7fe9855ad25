#include "device/base/listener.h"

#include <array>
#include <cstddef>

namespace softwarp::device {
namespace {

// Constant-initialised, so that the order of constructors does not matter.
constinit std::array<Listener*, 8> added{};
constinit size_t count = 0;

}  // namespace

void add_listener(Listener& listener) { added.at(count++) = &listener; }

std::span<Listener* const> listeners() { return {added.data(), count}; }

}  // namespace softwarp::device
