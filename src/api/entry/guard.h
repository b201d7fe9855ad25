#pragma once

// What the generated wrappers in the thin libraries need of the core library. It includes no
// header, which keeps them quick to compile.
namespace softwarp::api::entry {

/// A group of libraries that share one status enumeration, such as CUresult or cublasStatus_t.
enum class Family : unsigned char {
#include "api/entry/families.inc"
};

/// Reports the exception being handled and returns its code. Only a thread's cancellation passes.
int fail(Family family, const char* function);

/// Reports that `function` is not implemented and returns the code for that. `successor` is a
/// newer version of it that is implemented, or null.
int refuse(Family family, const char* function, const char* successor);

/// Tells the listeners of a call into a library above the driver and the runtime.
void note_call(const char* function);

/// Makes a failure the thread's last runtime error. Returns `status`.
int record_runtime_status(int status);

/// Sets a flag for the length of a call.
class FlagScope {
 public:
  explicit FlagScope(bool* flag) : flag_(flag), previous_(*flag) { *flag = true; }
  FlagScope(const FlagScope&) = delete;
  FlagScope& operator=(const FlagScope&) = delete;
  ~FlagScope() { *flag_ = previous_; }

 private:
  bool* flag_;
  bool previous_;
};

struct PerThreadStreamScope : FlagScope {
  PerThreadStreamScope();
};

struct Cuda12Scope : FlagScope {
  Cuda12Scope();
};

}  // namespace softwarp::api::entry
