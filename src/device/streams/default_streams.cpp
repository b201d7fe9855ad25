#include "device/streams/default_streams.h"

#include <map>
#include <mutex>

#include "device/base/process_state.h"
#include "device/contexts/context_state.h"

namespace softwarp::device {
namespace {

using StreamsByContext = std::map<const Context*, std::shared_ptr<Stream>>;

struct LegacyStreams {
  std::mutex mutex;
  StreamsByContext streams;
};

struct PerThreadStreams {
  StreamsByContext streams;
};

/// False if the stream has not been created, or dates from before a reset of the context.
bool is_current(const std::shared_ptr<Stream>& stream, const ContextState& state) {
  return stream && &stream->schedule() == state.schedule.get();
}

}  // namespace

std::shared_ptr<Stream> legacy_stream(const Context& context) {
  const auto state = context.state();
  auto& legacy = global<LegacyStreams>();
  const std::scoped_lock lock(legacy.mutex);
  std::shared_ptr<Stream>& stream = legacy.streams[&context];
  if (!is_current(stream, *state)) {
    stream = std::make_shared<Stream>(state->context, state->schedule, StreamKind::Legacy,
                                      state->legacy_stream_id);
  }
  return stream;
}

std::shared_ptr<Stream> per_thread_stream(const Context& context) {
  const auto state = context.state();
  std::shared_ptr<Stream>& stream = per_thread<PerThreadStreams>().streams[&context];
  if (!is_current(stream, *state)) {
    stream = std::make_shared<Stream>(state->context, state->schedule, StreamKind::Blocking);
  }
  return stream;
}

void destroy_legacy_stream(const Context& context) {
  auto& legacy = global<LegacyStreams>();
  const std::scoped_lock lock(legacy.mutex);
  legacy.streams.erase(&context);
}

}  // namespace softwarp::device
