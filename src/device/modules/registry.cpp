#include "device/modules/registry.h"

#include <dlfcn.h>
#include <link.h>

#include <string>

#include "device/base/handle_table.h"
#include "device/modules/library.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

std::string file_holding(const void* address) {
  Dl_info info{};
  const bool named = dladdr(address, &info) != 0 && info.dli_fname != nullptr;
  return named && info.dli_fname[0] != '\0' ? info.dli_fname : "the program";
}

bool in_main_program(const void* address) {
  // The first object that the loader lists is the program.
  const auto search = [](dl_phdr_info* object, size_t /*size*/, void* wanted) {
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uint64_t offset = to_address(wanted) - (object->dlpi_addr + segment.p_vaddr);
      if (segment.p_type == PT_LOAD && offset < segment.p_memsz) return 1;
    }
    return -1;
  };
  return dl_iterate_phdr(search, const_cast<void*>(address)) == 1;
}

Variable require_variable(Library& library, Context& context, const char* name, size_t size,
                          bool managed) {
  const ptx::VariableInfo declared{.name = name, .size = size, .managed = managed};
  if (const auto found = library.variable(context, declared)) return *found;
  throw Error(Status::InvalidSymbol, "the PTX in {} has no variable '{}'", library.name(),
              demangle(name));
}

}  // namespace

void** Registry::add_binary(const void* wrapper) {
  auto binary = std::make_unique<Binary>();
  binary->wrapper = wrapper;
  void** handle = const_cast<void**>(&binary->wrapper);
  const std::scoped_lock lock(mutex_);
  binary->serial = ++last_serial_;
  binaries_[static_cast<void*>(handle)] = std::move(binary);
  return handle;
}

void Registry::add_kernel(void** binary, const void* stub, const char* name) {
  add_symbol(binary, stub, {.name = name, .is_kernel = true});
}

void Registry::add_variable(void** binary, const void* shadow, const char* name, size_t size) {
  add_symbol(binary, shadow, {.name = name, .size = size});
}

void Registry::add_managed(void** binary, void** pointer, const char* name, size_t size) {
  add_symbol(binary, static_cast<void*>(pointer), {.name = name, .managed = true, .size = size});
  const std::scoped_lock lock(mutex_);
  if (Binary* owner = find_binary(binary)) owner->managed.push_back({pointer, name, size});
}

void Registry::remove_binary(void** binary) {
  std::unique_lock lock(mutex_);
  const Binary* owner = find_binary(binary);
  if (owner == nullptr) return;
  const void* wrapper = owner->wrapper;
  lock.unlock();
  // The program's own code stays mapped, and its static destructors may yet launch kernels.
  if (in_main_program(wrapper)) return;

  lock.lock();
  const auto removed = binaries_.extract(static_cast<void*>(binary));
  if (!removed) return;
  for (const void* address : owner->symbols) {
    auto [entry, end] = symbols_.equal_range(address);
    while (entry != end) entry = entry->second.binary == owner ? symbols_.erase(entry) : ++entry;
  }
  lock.unlock();
  if (owner->library) owner->library->unload();
}

std::shared_ptr<Kernel> Registry::find_kernel(const void* stub) {
  std::unique_lock lock(mutex_);
  Symbol* symbol = find_symbol(stub, true);
  if (symbol == nullptr) return nullptr;
  if (symbol->kernel) return symbol->kernel;

  const auto library = library_of(*symbol->binary, lock);
  lock.unlock();
  auto kernel = library->kernel(symbol->name);
  kernel->stub = stub;
  lock.lock();
  return symbol->kernel = std::move(kernel);
}

Variable Registry::variable(const void* symbol, Context& context) {
  std::unique_lock lock(mutex_);
  const Symbol* found = find_symbol(symbol, false);
  require(found != nullptr, Status::InvalidSymbol,
          "{} is not a __device__, __constant__ or __managed__ variable; pass the variable itself",
          symbol);
  const auto library = library_of(*found->binary, lock);
  lock.unlock();
  return require_variable(*library, context, found->name, found->size, found->managed);
}

void Registry::bind_managed(void** binary, Context& context) {
  std::unique_lock lock(mutex_);
  Binary* owner = find_binary(binary);
  require(owner != nullptr, Status::InvalidHandle, "the fatbin handle is not registered");
  const auto library = library_of(*owner, lock);
  const std::vector<Managed> variables = owner->managed;
  lock.unlock();
  for (const Managed& managed : variables) {
    void* address =
        to_pointer(require_variable(*library, context, managed.name, managed.size, true).address);
    *managed.pointer = address;
    // Host code names a managed variable by its real address.
    add_symbol(binary, address, {.name = managed.name, .managed = true, .size = managed.size});
  }
}

void Registry::unload_from(const Context& context) {
  std::vector<std::shared_ptr<Library>> libraries;
  std::unique_lock lock(mutex_);
  for (const auto& [handle, binary] : binaries_) {
    if (binary->library) libraries.push_back(binary->library);
  }
  lock.unlock();
  for (const auto& library : libraries) library->unload_from(context);
}

Registry::Binary* Registry::find_binary(void** handle) {
  const auto found = binaries_.find(static_cast<void*>(handle));
  return found == binaries_.end() ? nullptr : found->second.get();
}

void Registry::add_symbol(void** binary, const void* address, Symbol symbol) {
  const std::scoped_lock lock(mutex_);
  Binary* owner = find_binary(binary);
  if (owner == nullptr || symbol.name == nullptr) return;
  owner->symbols.push_back(address);
  symbol.binary = owner;
  symbols_.emplace(address, std::move(symbol));
}

Registry::Symbol* Registry::find_symbol(const void* address, bool is_kernel) {
  Symbol* first = nullptr;
  for (auto [entry, end] = symbols_.equal_range(address); entry != end; ++entry) {
    Symbol& symbol = entry->second;
    if (symbol.is_kernel != is_kernel) continue;
    if (first == nullptr || symbol.binary->serial < first->binary->serial) first = &symbol;
  }
  return first;
}

std::shared_ptr<Library> Registry::library_of(Binary& binary, std::unique_lock<std::mutex>& lock) {
  if (binary.library) return binary.library;
  // dladdr takes the loader's lock, under which another thread's dlopen may be registering.
  lock.unlock();
  auto library = std::make_shared<Library>(file_holding(binary.wrapper), binary.wrapper);
  lock.lock();
  if (!binary.library) {
    binary.library = library;
    handles<Library>().insert(library->handle(), library);
  }
  return binary.library;
}

}  // namespace softwarp::device
