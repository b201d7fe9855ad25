#include "device/modules/library.h"

#include <algorithm>

#include "device/base/dry_run.h"
#include "device/base/handle_table.h"
#include "device/base/listener.h"
#include "device/base/process_state.h"
#include "device/contexts/context.h"
#include "device/memory/host_pages.h"
#include "device/memory/process_memory.h"
#include "device/modules/kernel.h"
#include "device/modules/linker.h"
#include "device/modules/module.h"
#include "support/message.h"
#include "support/refusal.h"

namespace softwarp::device {

Library::Library(std::string name, const void* image, std::string ptxas_options)
    : handle_(static_cast<CUlibrary>(new_handle())),
      name_(std::move(name)),
      image_(image),
      ptxas_options_(std::move(ptxas_options)) {}

Library::~Library() {
  if (forked()) return;
  for (const auto& [name, storage] : managed_) {
    process_memory().space().release(storage.address, storage.id);
  }
}

void Library::read_code(Code& code, const ptx::Image& image, int sm) const {
  code.has_machine_code = image.machine_code_sm(sm) != 0;
  std::vector<ptx::Source> sources;
  try {
    sources = select_units(image, sm, ptxas_options_);
  } catch (const Error& error) {
    if (error.status() == Status::NoKernelImage && dry_run())
      code.machine_code_only_sm = image.machine_code_sm(sm);
    if (code.machine_code_only_sm == 0) throw;
  }
  auto module = std::make_shared<const ptx::Module>(std::move(sources));
  // nvcc has already validated a fatbin's PTX. Plain text is validated here, as a card's JIT would.
  if (image.is_ptx_text()) check_for_card(*module, sm);
  if (module->target_sm() > sm) {
    notify(
        &Listener::noted,
        fmt::format("{} has no PTX for sm_{}, so its PTX for sm_{} stands in for its machine code",
                    name_, sm, module->target_sm()));
  }
  code.module = std::move(module);
}

void Library::prepare(const ptx::Image& image, int sm) {
  const std::scoped_lock lock(mutex_);
  Code& code = code_[sm];
  if (code.module || code.failure) return;
  try {
    read_code(code, image, sm);
  } catch (const Error& error) {
    code.failure = error;
  }
}

void Library::require_well_formed(int sm) {
  const std::scoped_lock lock(mutex_);
  const auto& failure = code_[sm].failure;
  if (!failure || failure->status() == Status::NoKernelImage) return;
  throw_for_code(*failure, code_[sm].has_machine_code);
}

std::shared_ptr<const ptx::Module> Library::code(int sm, std::string_view kind,
                                                 std::string_view user) {
  const std::scoped_lock lock(mutex_);
  return code_locked(sm, kind, user);
}

std::shared_ptr<const ptx::Module> Library::code_locked(int sm, std::string_view kind,
                                                        std::string_view user) {
  Code& code = code_[sm];
  if (!code.module && !code.failure) {
    require(image_ != nullptr, Status::InvalidHandle, "{} has been unloaded", name_);
    try {
      read_code(code, ptx::Image::at(image_, name_), sm);
    } catch (const Error& error) {
      code.failure = error;
    }
  }
  if (!code.failure) return code.module;

  const Error& failure = *code.failure;
  const std::string subject =
      user.empty() ? name_ : fmt::format("{} '{}' in {}", kind, demangle(user), name_);
  const char* link = failure.status() == Status::NoKernelImage ? " " : " cannot be loaded: ";
  throw_for_code(Error(failure.status(), "{}{}{}", subject, link, failure.message()),
                 code.has_machine_code, kind == "kernel" ? user : "");
}

bool Library::has_machine_code(int sm) {
  const std::scoped_lock lock(mutex_);
  return code_[sm].has_machine_code;
}

bool Library::lacks_ptx(int sm) {
  const std::scoped_lock lock(mutex_);
  return code_[sm].machine_code_only_sm != 0;
}

const ptx::KernelInfo* Library::find_kernel(int sm, std::string_view name) {
  const std::scoped_lock lock(mutex_);
  const ptx::KernelInfo* declared = code_locked(sm, "kernel", name)->find_kernel(name);
  Code& code = code_[sm];
  if (code.machine_code_only_sm == 0) return declared;
  const auto [entry, fresh] = code.placeholders.try_emplace(std::string(name));
  if (fresh) {
    entry->second.name = name;
    entry->second.target_sm = code.machine_code_only_sm;
  }
  return &entry->second;
}

void Library::throw_no_such_kernel(std::string_view name) const {
  throw Error(Status::NotFound, "{} has no kernel '{}'", name_, name).quiet();
}

std::shared_ptr<Module> Library::module(Context& context, std::string_view kind,
                                        std::string_view user) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = modules_.find(context.id()); found != modules_.end()) {
    if (auto module = found->second.lock()) return module;
  }
  const auto sm = static_cast<int>(context.device().profile().sm());
  auto module = std::make_shared<Module>(context, shared_from_this(), code_locked(sm, kind, user));
  handles<Module>().insert(module->handle(), module);
  std::erase_if(modules_, [](const auto& entry) { return entry.second.expired(); });
  modules_[context.id()] = module;
  return module;
}

std::optional<Variable> Library::variable(Context& context, const ptx::VariableInfo& declared) {
  const auto loaded = module(context, "variable", declared.name);
  const std::scoped_lock lock(mutex_);
  if (code_[static_cast<int>(context.device().profile().sm())].machine_code_only_sm == 0) {
    return loaded->variable(declared.name);
  }
  return loaded->placeholder(declared);
}

std::shared_ptr<Kernel> Library::kernel(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<Kernel>& known = kernels_[std::string(name)];
  auto kernel = known.lock();
  if (!kernel) {
    known = kernel = std::make_shared<Kernel>(shared_from_this(), std::string(name));
    handles<Kernel>().insert(kernel->handle(), kernel);
  }
  return kernel;
}

std::pair<uint64_t, bool> Library::managed_storage(const ptx::VariableInfo& variable, int device) {
  if (const auto found = managed_.find(variable.name); found != managed_.end()) {
    return {found->second.address, false};
  }
  Allocation request;
  request.size = std::max<uint64_t>(variable.size, 1);
  request.kind = MemoryKind::Managed;
  request.origin = Origin::Internal;
  request.device = device;
  const Allocation storage = process_memory().space().allocate(
      request, std::max<uint64_t>(variable.alignment, AddressSpace::kGranule));
  clear({storage.address, storage.address + storage.size});
  managed_[variable.name] = storage;
  return {storage.address, true};
}

void Library::unload() {
  const std::scoped_lock lock(mutex_);
  image_ = nullptr;
  for (const auto& [name, known] : kernels_) {
    if (const auto kernel = known.lock()) handles<Kernel>().erase(kernel->handle());
  }
  for (const auto& [id, known] : modules_) {
    if (const auto module = known.lock()) module->unload();
  }
  handles<Library>().erase(handle_);
}

void Library::unload_from(const Context& context) {
  const std::scoped_lock lock(mutex_);
  const auto known = modules_.extract(context.id());
  if (const auto module = known ? known.mapped().lock() : nullptr) module->unload();
}

}  // namespace softwarp::device
