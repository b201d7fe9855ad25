#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "device/memory/allocation.h"
#include "ptx/image/image.h"
#include "ptx/module.h"
#include "support/error.h"

namespace softwarp::device {

class Context;
class Kernel;
class Module;
struct Variable;

/// Device code, independent of any context: a fatbin that nvcc registered, or an image that the
/// program loaded. Each context that uses it gets a Module; cards of one kind share the parsed PTX.
class Library : public std::enable_shared_from_this<Library> {
 public:
  static constexpr const char* kHandleKind = "library";

  /// `image` is read when a kind of card first needs it, so it must stay valid until unload().
  /// Null is for a library whose prepare() is called for every card that will use it.
  /// `ptxas_options` are those that the program gave the driver's compiler.
  explicit Library(std::string name, const void* image = nullptr, std::string ptxas_options = {});
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  [[nodiscard]] CUlibrary handle() const { return handle_; }
  /// The file that holds it, for messages.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Reads the image now, for cards of compute capability `sm`. A failure is kept for later.
  void prepare(const ptx::Image& image, int sm);
  /// Throws that failure, unless it is only that the image has no PTX for such cards.
  void require_well_formed(int sm);
  /// The PTX for cards of compute capability `sm`. `kind` ("kernel" or "variable") and `user` name
  /// what needs it, for the error message.
  [[nodiscard]] std::shared_ptr<const ptx::Module> code(int sm, std::string_view kind = {},
                                                        std::string_view user = {});

  /// Whether this is a dry run and the image has only machine code for `sm`. Then code() is
  /// empty, and any kernel name is accepted.
  [[nodiscard]] bool lacks_ptx(int sm);
  /// Whether the image, once read, has machine code for such cards. Then a card would run it,
  /// whatever is wrong with its PTX.
  [[nodiscard]] bool has_machine_code(int sm);
  /// The kernel's declaration for such cards, or null. Throws as code() does.
  [[nodiscard]] const ptx::KernelInfo* find_kernel(int sm, std::string_view name);
  /// Throws Error(NotFound). It is quiet, because programs look for a kernel in each module.
  [[noreturn]] void throw_no_such_kernel(std::string_view name) const;

  /// The library in this context, loaded on first use. The last two arguments are code()'s.
  [[nodiscard]] std::shared_ptr<Module> module(Context& context, std::string_view kind = {},
                                               std::string_view user = {});
  /// A variable of that module. Without PTX, `declared` supplies its size.
  [[nodiscard]] std::optional<Variable> variable(Context& context,
                                                 const ptx::VariableInfo& declared);
  /// Does not check that the kernel exists: that would take parsing.
  [[nodiscard]] std::shared_ptr<Kernel> kernel(std::string_view name);

  /// The address of a managed variable, which all contexts share, and whether this call allocated
  /// and zeroed it. Module calls this under the library's lock.
  [[nodiscard]] std::pair<uint64_t, bool> managed_storage(const ptx::VariableInfo& variable,
                                                          int device);

  /// Invalidates the handles of its kernels, modules and functions. Work in flight keeps what it
  /// needs.
  void unload();
  /// The same for its module in one context. The next use there loads a new one.
  void unload_from(const Context& context);

 private:
  struct Code {
    std::shared_ptr<const ptx::Module> module;
    std::optional<Error> failure;
    bool has_machine_code = false;
    int machine_code_only_sm = 0;  ///< The machine code's target, if lacks_ptx().
    std::map<std::string, ptx::KernelInfo> placeholders;
  };

  void read_code(Code& code, const ptx::Image& image, int sm) const;

  std::shared_ptr<const ptx::Module> code_locked(int sm, std::string_view kind,
                                                 std::string_view user);

  CUlibrary handle_;
  std::string name_;
  const void* image_;
  std::string ptxas_options_;

  std::mutex mutex_;
  std::map<int, Code> code_;
  std::map<uint64_t, std::weak_ptr<Module>> modules_;  ///< By context id.
  std::map<std::string, std::weak_ptr<Kernel>, std::less<>> kernels_;
  std::map<std::string, Allocation> managed_;
};

}  // namespace softwarp::device
