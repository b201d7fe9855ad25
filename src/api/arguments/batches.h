#pragma once

#include <cstddef>
#include <vector>

#include "api/arguments/handles.h"

// The arguments that CUDA's batched copies, prefetches and discards have in common.
namespace softwarp::api {

inline std::shared_ptr<device::Stream> batch_stream(device::Context& context, CUstream handle) {
  auto stream = to_stream(context, handle);
  if (stream->kind() == device::StreamKind::Legacy) {
    throw Error(Status::InvalidValue,
                "a batch cannot use the legacy default stream; create a stream");
  }
  return stream;
}

/// Consecutive operations of a batch share attributes, in `groups` groups that start at the
/// indices `firsts`. Returns the group of each of the `count` operations.
inline std::vector<size_t> expand_groups(const size_t* firsts, size_t groups, size_t count) {
  require(firsts != nullptr, "the array of first indices is null");
  require(groups != 0 && groups <= count,
          "a batch of {0} needs 1 to {0} attributes or locations, not {1}", count, groups);
  require(firsts[0] == 0, "the first indices must start at 0, not {}", firsts[0]);
  std::vector<size_t> result;
  for (size_t group = 0; group < groups; ++group) {
    const size_t end = group + 1 < groups ? firsts[group + 1] : count;
    require(end > firsts[group] && end <= count,
            "the first indices must increase, and be less than the count, {}", count);
    result.resize(end, group);
  }
  return result;
}

}  // namespace softwarp::api
