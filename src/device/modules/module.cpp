#include "device/modules/module.h"

#include <algorithm>

#include "device/base/handle_table.h"
#include "device/contexts/context_state.h"
#include "device/memory/host_pages.h"
#include "device/modules/function.h"
#include "device/modules/library.h"

namespace softwarp::device {

Module::Module(Context& context, std::shared_ptr<Library> library,
               std::shared_ptr<const ptx::Module> code)
    : handle_(static_cast<CUmodule>(new_handle())),
      context_(context),
      state_(context.state()),
      library_(std::move(library)),
      code_(std::move(code)) {
  for (const ptx::VariableInfo& variable : code_->variables()) {
    if (variable.constant) constant_bytes_ += variable.size;
  }
  if (const uint32_t limit = context.device().profile().constant_bytes; constant_bytes_ > limit) {
    throw Error(Status::InvalidPtx, "{} has {} bytes of constant memory, and the card has {}",
                library_->name(), constant_bytes_, limit);
  }
  try {
    place_variables(*context_state());
  } catch (...) {
    free_variables();
    throw;
  }
}

Module::~Module() { free_variables(); }

std::shared_ptr<ContextState> Module::context_state() const {
  auto state = state_.lock();
  if (!state) {
    throw Error(Status::ContextIsDestroyed, "the kernel's context was destroyed or reset");
  }
  return state;
}

void Module::place_variables(ContextState& state) {
  // All contexts share a managed variable, so only the first may give it its initial value; the
  // others write theirs to scratch. No initialiser can hold a managed variable's address.
  std::vector<uint64_t> targets;
  std::vector<std::unique_ptr<std::byte[]>> scratch;
  for (const ptx::VariableInfo& variable : code_->variables()) {
    const uint64_t size = std::max<uint64_t>(variable.size, 1);
    if (variable.managed) {
      const auto [address, fresh] = library_->managed_storage(variable, state.memory.device());
      addresses_.push_back(address);
      if (!fresh) scratch.push_back(std::make_unique_for_overwrite<std::byte[]>(size));
      targets.push_back(fresh ? address : device::to_address(scratch.back().get()));
      continue;
    }
    const uint64_t address = state.memory.allocate_internal(
        size, MemoryKind::Device, std::max<uint64_t>(variable.alignment, AddressSpace::kGranule));
    owned_.push_back(address);
    clear({address, address + size});
    addresses_.push_back(address);
    targets.push_back(address);
  }
  code_->initialize_variables(targets);
}

void Module::free_variables() {
  if (const auto state = state_.lock()) {
    for (const uint64_t address : owned_) state->memory.free_internal(address);
  }
}

std::shared_ptr<Function> Module::function(std::string_view name) {
  std::unique_lock lock(mutex_);
  if (const auto found = functions_.find(name); found != functions_.end()) {
    if (auto function = found->second.lock()) return function;
  }
  lock.unlock();  // The library's lock comes first.
  const ptx::KernelInfo* info =
      library_->find_kernel(static_cast<int>(context_.device().profile().sm()), name);
  if (info == nullptr) library_->throw_no_such_kernel(name);
  auto kernel = library_->kernel(name);

  lock.lock();
  std::weak_ptr<Function>& known = functions_[info->name];
  auto function = known.lock();
  if (!function) {
    known = function = std::make_shared<Function>(shared_from_this(), std::move(kernel), *info);
    handles<Function>().insert(function->handle(), function);
  }
  return function;
}

std::optional<Variable> Module::variable(std::string_view name) const {
  const auto variables = code_->variables();
  const auto found = std::ranges::find(variables, name, &ptx::VariableInfo::name);
  if (found == variables.end()) return std::nullopt;
  return Variable{addresses_[found - variables.begin()], found->size, found->managed};
}

Variable Module::placeholder(const ptx::VariableInfo& variable) {
  uint64_t& address = placeholders_[variable.name];
  if (address == 0) {
    ContextMemory& memory = context_state()->memory;
    address = variable.managed ? library_->managed_storage(variable, memory.device()).first
                               : owned_.emplace_back(memory.allocate_internal(variable.size));
  }
  return {address, variable.size, variable.managed};
}

void Module::unload() {
  const auto self = handles<Module>().erase(handle_);
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, known] : functions_) {
    if (const auto function = known.lock()) handles<Function>().erase(function->handle());
  }
}

void Module::unload_all(const Context& context) {
  const auto here = [&](const auto& object) { return &object.context() == &context; };
  handles<Function>().erase_if(here);
  for (const auto& module : handles<Module>().erase_if(here)) {
    if (module->standalone) module->library().unload();
  }
}

}  // namespace softwarp::device
