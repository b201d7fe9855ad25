#include "device/modules/library.h"

#include <algorithm>
#include <cstring>

#include "device/context.h"
#include "device/memory/process_memory.h"
#include "device/modules/kernel.h"
#include "device/modules/linker.h"
#include "device/modules/module.h"
#include "device/process.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

std::shared_ptr<const ptx::Module> read_code(const ptx::Image& image, int sm) {
  auto code = std::make_shared<const ptx::Module>(split_linked(image.select_ptx(sm)));
  // nvcc has checked what is in a fatbin. Text comes from anywhere, and a card would compile it.
  if (image.is_ptx_text()) check_for_card(*code, sm);
  return code;
}

}  // namespace

Library::Library(std::string name, const void* image)
    : handle_(static_cast<CUlibrary>(new_handle())), name_(std::move(name)), image_(image) {}

Library::~Library() {
  if (Process::forked()) return;
  for (const auto& [name, storage] : managed_) {
    Process::get().memory().space().release(storage.address, storage.id);
  }
}

void Library::prepare(const ptx::Image& image, int sm) {
  const std::scoped_lock lock(mutex_);
  Code& code = code_[sm];
  if (code.module || code.failure) return;
  try {
    code.module = read_code(image, sm);
  } catch (const Error& error) {
    code.failure = error;
  }
}

void Library::require_well_formed(int sm) {
  const std::scoped_lock lock(mutex_);
  const auto& failure = code_[sm].failure;
  if (failure && failure->status() != Status::NoKernelImage) throw Error(*failure);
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
    if (image_ == nullptr) throw Error(Status::InvalidHandle);
    try {
      code.module = read_code(ptx::Image::at(image_, name_), sm);
    } catch (const Error& error) {
      code.failure = error;
    }
  }
  if (!code.failure) return code.module;

  const Error& failure = *code.failure;
  const std::string subject =
      user.empty() ? name_ : fmt::format("{} '{}' in {}", kind, demangle(user), name_);
  const char* link = failure.status() == Status::NoKernelImage ? " " : " cannot be loaded: ";
  throw Error(failure.status(), "{}{}{}", subject, link, failure.message());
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
  const Allocation storage = Process::get().memory().space().allocate(
      request, std::max<uint64_t>(variable.alignment, AddressSpace::kGranule));
  std::memset(to_pointer(storage.address), 0, storage.size);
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
