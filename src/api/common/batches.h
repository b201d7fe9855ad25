#pragma once

#include <cstddef>
#include <cstring>
#include <vector>

#include "api/common/handles.h"
#include "device/streams/schedule.h"

// What CUDA's batch calls have in common.
namespace softwarp::api {

/// Element `index` of an array of T, or of the other API's type with the same layout.
template <class T>
T element_of(const void* array, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(array) + index * sizeof(T), sizeof(T));
  return value;
}

inline std::shared_ptr<device::Stream> batch_stream(device::Context& context, CUstream handle) {
  auto stream = to_stream(context, handle);
  if (stream->kind() == device::StreamKind::Legacy) {
    throw Error(Status::InvalidValue, "the legacy default stream takes no batch; create a stream");
  }
  return stream;
}

/// For each of `count` operations, the group that it is in. `firsts` has each group's first.
inline std::vector<size_t> expand_groups(const size_t* firsts, size_t groups, size_t count) {
  require(firsts != nullptr && groups != 0 && groups <= count && firsts[0] == 0);
  std::vector<size_t> result;
  for (size_t group = 0; group < groups; ++group) {
    const size_t end = group + 1 < groups ? firsts[group + 1] : count;
    require(end > firsts[group] && end <= count);
    result.resize(end, group);
  }
  return result;
}

}  // namespace softwarp::api
