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
#include "device/modules/ptxas.h"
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
/// lowered does not affect the others in its module. Thread-safe.
class Function {
 public:
  static constexpr const char* kHandleKind = "function";

  Function(std::shared_ptr<Module> module, std::shared_ptr<Kernel> kernel,
           const ptx::KernelInfo& info);

  [[nodiscard]] CUfunction handle() const { return handle_; }
  [[nodiscard]] Module& module() const { return *module_; }
  [[nodiscard]] Context& context() const { return module_->context(); }
  /// The context-independent CUkernel.
  [[nodiscard]] Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] const ptx::KernelInfo& info() const { return info_; }
  /// "kernel 'k' in ./app", for messages.
  [[nodiscard]] std::string title() const;

  /// Throws Error(NotSupported) or Error(InvalidPtx), naming the kernel and the cause.
  [[nodiscard]] const engine::Program& program(Dim3 cluster = {});
  /// program()'s resources. In a dry run, a kernel that lacks PTX or is unsupported gets defaults.
  [[nodiscard]] const engine::Resources& resources();
  [[nodiscard]] bool loaded() const;

  /// What a block uses of a multiprocessor, except registers and barriers. Like all that follow,
  /// it needs resources().
  [[nodiscard]] BlockResources block_resources(
      CUsharedMemoryMode mode = CU_SHARED_MEMORY_MODE_DEFAULT);
  /// Runs ptxas, which may take seconds. The next four do so only if their answer depends on it.
  [[nodiscard]] const ResourceUsage& usage();
  /// The largest block, up to `wanted` threads, for which the card has the registers.
  [[nodiscard]] uint32_t threads_with_registers(uint32_t wanted);
  /// How many such blocks one multiprocessor holds, counting no further than `wanted`.
  [[nodiscard]] uint32_t occupancy(BlockResources demand, uint64_t threads,
                                   uint64_t dynamic_shared_bytes, uint32_t wanted = UINT32_MAX);
  /// The stack that a thread needs on the card, or `at_least`.
  [[nodiscard]] uint32_t stack_bytes(uint32_t at_least);
  /// For engine::Launch: room to recurse as deep as a card does with this cudaLimitStackSize.
  [[nodiscard]] uint32_t recursion_bytes(uint32_t limit);

  [[nodiscard]] int attribute(CUfunction_attribute which);
  /// Throws Error(InvalidValue) if the attribute cannot be set to this value.
  void check_setting(CUfunction_attribute which, int value);
  void set(CUfunction_attribute which, int value);
  [[nodiscard]] int setting(CUfunction_attribute which, int otherwise) const;

  /// Not thread-safe, as in CUDA.
  StagedLaunch staged;

 private:
  CUfunction handle_;
  std::shared_ptr<Module> module_;
  std::shared_ptr<Kernel> kernel_;
  const ptx::KernelInfo& info_;
  uint32_t register_limit_;  ///< The most that ptxas may give it.

  std::once_flag asked_ptxas_;
  ResourceUsage usage_;

  mutable std::mutex mutex_;
  std::map<std::array<uint32_t, 3>, engine::Program> programs_;  ///< By the shape of the cluster.
  std::optional<Error> failure_;
  std::atomic<bool> not_lowered_{false};
  std::atomic<bool> unbounded_stack_{false};
  std::map<CUfunction_attribute, int> settings_;
};

}  // namespace softwarp::device
