#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <bit>

#include "loader/object_file.h"

namespace softwarp::loader {

/// Points each function in a library's loaded symbol table at `choose(name, function)`, so that
/// linking and dlsym both find that. False, with errno set, if the system refuses.
bool repoint_exports(const link_map& object, const ObjectFile& file, const auto& choose) {
  constexpr auto kAll = [](const Elf64_Sym& /*symbol*/) { return true; };
  const Elf64_Addr address = file.address_of_table(SHT_DYNSYM);
  const uintptr_t start = object.l_addr + address;
  const size_t into_page = start % getpagesize();
  size_t bytes = into_page;
  file.for_each_symbol(SHT_DYNSYM, kAll, [&](std::string_view /*name*/, const Elf64_Sym& symbol) {
    bytes += sizeof(symbol);
  });
  if (bytes == into_page) return true;
  auto* const page = std::bit_cast<void*>(start - into_page);
  if (mprotect(page, bytes, PROT_READ | PROT_WRITE) != 0) return false;
  auto* loaded = std::bit_cast<Elf64_Sym*>(start);
  file.for_each_symbol(SHT_DYNSYM, kAll, [&](std::string_view name, const Elf64_Sym& symbol) {
    if (is_defined_function(symbol)) {
      const void* const function = std::bit_cast<const void*>(object.l_addr + loaded->st_value);
      loaded->st_value = std::bit_cast<uintptr_t>(choose(name, function)) - object.l_addr;
    }
    ++loaded;
  });
  return mprotect(page, bytes, file.protection(address)) == 0;
}

}  // namespace softwarp::loader
