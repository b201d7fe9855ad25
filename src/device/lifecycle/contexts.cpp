#include "device/lifecycle/contexts.h"

#include "device/base/handle_table.h"
#include "device/modules/module.h"
#include "device/streams/capture.h"
#include "device/streams/default_streams.h"
#include "device/streams/event.h"

namespace softwarp::device {
namespace {

void tear_down(Context& context) {
  abandon_captures(context);
  context.wait_for_work();
  context.output().flush();

  const auto belongs = [&](const auto& object) { return &object.context() == &context; };
  handles<Stream>().erase_if(belongs);
  handles<Event>().erase_if(belongs);
  Module::unload_all(context);
  destroy_legacy_stream(context);
}

}  // namespace

void synchronize_context(const Context& context) {
  refuse_if_capturing(context);
  context.wait_for_work();
  context.finish_synchronization();
}

void release_primary(Device& device) { device.release_primary(tear_down); }

void reset_primary(Device& device) { device.reset_primary(tear_down); }

void destroy_context(Context& context) { context.device().destroy_context(context, tear_down); }

}  // namespace softwarp::device
