#include "device/modules/kernel.h"

#include "device/base/handle_table.h"
#include "device/contexts/context.h"
#include "device/modules/library.h"
#include "device/modules/module.h"
#include "support/message.h"

namespace softwarp::device {

Kernel::Kernel(std::shared_ptr<Library> library, std::string name)
    : handle_(static_cast<CUkernel>(new_handle())),
      library_(std::move(library)),
      name_(std::move(name)) {}

const ptx::KernelInfo& Kernel::info(const Device& device) const {
  const auto sm = static_cast<int>(device.profile().sm());
  const ptx::KernelInfo* info = library_->find_kernel(sm, name_);
  if (info == nullptr) library_->throw_no_such_kernel(name_);
  return *info;
}

std::span<const ptx::ParameterInfo> Kernel::parameters(const Device& device) const {
  const ptx::KernelInfo& declared = info(device);
  if (library_->lacks_ptx(static_cast<int>(device.profile().sm()))) {
    throw Error(Status::NotSupported, "kernel '{}' in {} has no PTX, so its parameters are unknown",
                demangle(name_), library_->name());
  }
  return declared.parameters;
}

std::shared_ptr<Function> Kernel::function(Context& context) const {
  return library_->module(context, "kernel", name_)->function(name_);
}

int Kernel::setting(int device, CUfunction_attribute attribute, int otherwise) const {
  const std::scoped_lock lock(mutex_);
  const auto found = settings_.find({device, attribute});
  return found == settings_.end() ? otherwise : found->second;
}

void Kernel::set(int device, CUfunction_attribute attribute, int value) {
  const std::scoped_lock lock(mutex_);
  settings_[{device, attribute}] = value;
}

}  // namespace softwarp::device
