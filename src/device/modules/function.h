#pragma once

#include <cuda.h>

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "device/modules/kernel.h"
#include "device/modules/module.h"
#include "device/modules/occupancy.h"
#include "engine/program.h"
#include "support/error.h"

namespace softwarp::device {

/// What cuFuncSetBlockShape, cuParamSetv and their relatives have set for cuLaunchGrid.
struct StagedLaunch {
  Dim3 block{0, 0, 0};
  size_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
  size_t parameter_bytes = 0;
};

/// A kernel in one context: CUfunction. It is lowered on first use, so a kernel that cannot be
/// does no harm to the others of its module. Thread-safe.
class Function {
 public:
  Function(std::shared_ptr<Module> module, std::shared_ptr<Kernel> kernel,
           const ptx::KernelInfo& info);

  [[nodiscard]] CUfunction handle() const { return handle_; }
  [[nodiscard]] Module& module() const { return *module_; }
  [[nodiscard]] Context& context() const { return module_->context(); }
  /// The same kernel apart from any context.
  [[nodiscard]] Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] const ptx::KernelInfo& info() const { return info_; }
  /// "kernel 'k' in ./app", for messages.
  [[nodiscard]] std::string title() const;

  /// Throws Error(NotSupported) or Error(InvalidPtx), naming the kernel and the cause.
  [[nodiscard]] const engine::Program& program(Dim3 cluster = {});
  /// Those of program(). In a dry run, a kernel that is opaque or unsupported gets typical ones.
  [[nodiscard]] const engine::Resources& resources();
  [[nodiscard]] bool loaded() const;

  /// What a block takes of a multiprocessor. Like all that follow, it needs resources().
  [[nodiscard]] Demand demand(CUsharedMemoryMode mode = CU_SHARED_MEMORY_MODE_DEFAULT);
  [[nodiscard]] int attribute(CUfunction_attribute which);
  /// Throws Error(InvalidValue) if the attribute cannot be set to this value.
  void check_setting(CUfunction_attribute which, int value);
  void set(CUfunction_attribute which, int value);
  [[nodiscard]] int setting(CUfunction_attribute which, int otherwise) const;

  /// Only one thread at a time can make use of it, in CUDA too.
  StagedLaunch staged;

 private:
  CUfunction handle_;
  std::shared_ptr<Module> module_;
  std::shared_ptr<Kernel> kernel_;
  const ptx::KernelInfo& info_;

  mutable std::mutex mutex_;
  std::map<std::array<uint32_t, 3>, engine::Program> programs_;  ///< By the shape of the cluster.
  std::optional<Error> failure_;
  std::atomic<bool> guessed_{false};
  std::map<CUfunction_attribute, int> settings_;
};

}  // namespace softwarp::device
