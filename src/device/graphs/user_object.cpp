#include "device/graphs/user_object.h"

#include <climits>

#include "device/base/handle_table.h"
#include "device/base/process_state.h"
#include "device/graphs/graph.h"
#include "device/queues/queue.h"

namespace softwarp::device {
namespace {

struct Destructors {
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
};

void check_count(unsigned count) {
  require(count != 0 && count <= INT_MAX, "the reference count {} is not within 1 to {}", count,
          INT_MAX);
}

}  // namespace

UserObject::UserObject(HostCall destructor, unsigned references)
    : handle_(static_cast<CUuserObject>(new_handle())),
      destructor_(destructor),
      program_references_(references) {}

CUuserObject UserObject::create(HostCall destructor, unsigned references) {
  check_count(references);
  const std::shared_ptr<UserObject> object(new UserObject(destructor, references));
  handles<UserObject>().insert(object->handle_, object);
  return object->handle_;
}

void UserObject::retain(unsigned count) {
  check_count(count);
  const std::scoped_lock lock(mutex_);
  program_references_ += count;
}

void UserObject::release(unsigned count) {
  check_count(count);
  drop(program_references_, count);
}

void UserObject::retain_for(Graph& graph, unsigned count, bool move) {
  check_count(count);
  const std::scoped_lock lock(mutex_);
  require(!move || count <= program_references_, "cannot move {} references; the program has {}",
          count, program_references_);
  if (move) program_references_ -= count;

  Graph::Reference& reference = graph.references[this];
  reference.count += count;
  if (reference.hold) return;
  ++graph_holds_;
  reference.hold = std::shared_ptr<void>(
      this, [self = shared_from_this()](void*) { self->drop(self->graph_holds_, 1); });
}

void UserObject::release_for(Graph& graph, unsigned count) const {
  check_count(count);
  const auto found = graph.references.find(this);
  const uint64_t held = found != graph.references.end() ? found->second.count : 0;
  require(count <= held, "cannot release {} references; the graph has {}", count, held);
  found->second.count -= count;
  if (found->second.count == 0) graph.references.erase(found);
}

void UserObject::drop(uint64_t& counter, uint64_t count) {
  const std::scoped_lock lock(mutex_);
  require(count <= counter, "cannot release {} references; only {} are held", count, counter);
  counter -= count;
  if (program_references_ + graph_holds_ != 0) return;
  handles<UserObject>().erase(handle_);
  global<Destructors>().queue->push({{}, [destructor = destructor_] { destructor.run(); }});
}

}  // namespace softwarp::device
