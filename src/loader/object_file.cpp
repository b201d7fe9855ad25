#include "loader/object_file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace softwarp::loader {
namespace {

constexpr const char* kOwnProgram = "/proc/self/exe";

const char* file_of(const link_map& object) {
  if (*object.l_name != '\0') return object.l_name;
  // After `ld.so ./app` the kernel takes the dynamic linker for the program.
  const bool through_linker = getauxval(AT_BASE) == 0 && getauxval(AT_EXECFN) != 0;
  return through_linker ? reinterpret_cast<const char*>(getauxval(AT_EXECFN)) : kOwnProgram;
}

}  // namespace

ObjectFile::ObjectFile(const link_map& object) {
  const int file = open(file_of(object), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  struct stat status{};
  void* mapping = MAP_FAILED;
  if (fstat(file, &status) == 0) {
    mapping = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  }
  close(file);
  if (mapping == MAP_FAILED) return;

  mapping_ = mapping;
  size_ = status.st_size;
  elf_ = ElfFile::open({static_cast<const std::byte*>(mapping_), size_});
  if (object.l_addr + table(SHT_DYNAMIC).address != reinterpret_cast<Elf64_Addr>(object.l_ld)) {
    elf_.reset();
  }
}

ObjectFile::~ObjectFile() {
  if (mapping_ != nullptr) munmap(mapping_, size_);
}

ObjectFile::Table ObjectFile::table(Elf64_Word type) const {
  for (size_t index = 0; elf_ && index < elf_->section_count(); ++index) {
    const Elf64_Shdr section = elf_->section(index);
    if (section.sh_type != type) continue;
    const auto entries = elf_->contents(section);
    const auto strings = elf_->contents(elf_->section(section.sh_link));
    if (entries && strings) return {*entries, *strings, section.sh_addr};
  }
  return {};
}

bool ObjectFile::has_section(std::string_view name) const {
  for (size_t index = 0; elf_ && index < elf_->section_count(); ++index) {
    if (elf_->name(elf_->section(index)) == name) return true;
  }
  return false;
}

int ObjectFile::protection(Elf64_Addr address) const {
  int flags = PROT_READ;
  for_each_segment(PT_LOAD, [&](const Elf64_Phdr& segment) {
    if (address - segment.p_vaddr >= segment.p_memsz) return;
    if ((segment.p_flags & PF_W) != 0) flags |= PROT_WRITE;
    if ((segment.p_flags & PF_X) != 0) flags |= PROT_EXEC;
  });
  return flags;
}

size_t ObjectFile::distance_to_next_symbol(const Elf64_Sym& symbol) const {
  const Elf64_Shdr section = elf_ ? elf_->section(symbol.st_shndx) : Elf64_Shdr{};
  Elf64_Addr end = std::max(section.sh_addr + section.sh_size, symbol.st_value);
  const auto is_closer = [&](const Elf64_Sym& other) {
    return other.st_shndx == symbol.st_shndx && other.st_value > symbol.st_value &&
           other.st_value < end;
  };
  for_each_symbol(SHT_SYMTAB, is_closer,
                  [&](std::string_view /*name*/, const Elf64_Sym& next) { end = next.st_value; });
  return end - symbol.st_value;
}

size_t ObjectFile::static_tls_bytes() const {
  size_t bytes = 0;
  for_each_dynamic_entry(DT_FLAGS, [&](uint64_t flags, ElfFile::Bytes /*strings*/) {
    if ((flags & DF_STATIC_TLS) == 0) return;
    for_each_segment(PT_TLS, [&](const Elf64_Phdr& tls) { bytes = tls.p_memsz + tls.p_align; });
  });
  return bytes;
}

const Library* ObjectFile::declared_library() const {
  const Library* library = nullptr;
  for_each_dynamic_name(DT_SONAME, [&](std::string_view name) { library = find_library(name); });
  return library;
}

const Library* ObjectFile::replacement() const {
  bool ours = false;
  for_each_dynamic_name(DT_NEEDED,
                        [&](std::string_view name) { ours = ours || name == "libsoftwarp.so"; });
  return ours ? nullptr : declared_library();
}

bool ObjectFile::may_hold_runtime() const {
  bool opens_libraries = false;
  bool makes_pipes = false;
  for_each_symbol(
      SHT_DYNSYM, [](const Elf64_Sym& symbol) { return symbol.st_shndx == SHN_UNDEF; },
      [&](std::string_view name, const Elf64_Sym&) {
        opens_libraries = opens_libraries || name == "dlopen";
        makes_pipes = makes_pipes || name == "mkfifo";
      });
  return opens_libraries && makes_pipes;
}

const Library* ObjectFile::static_runtime() const {
  if (!may_hold_runtime()) return nullptr;
  bool any = false;
  bool twelve = false;
  bool before_thirteen = false;
  for_each_symbol(SHT_SYMTAB, is_defined_function, [&](std::string_view name, const Elf64_Sym&) {
    any = any || name == "cudaGetDeviceCount";
    twelve = twelve || name == "cudaGetDeviceProperties_v2";
    before_thirteen = before_thirteen || name == "cudaThreadSynchronize";
  });
  if (twelve) return find_library("libcudart.so.12");
  return any && !before_thirteen ? find_library("libcudart.so.13") : nullptr;
}

Path path_of(const link_map& object) {
  Path path{};
  const char* file = file_of(object);
  if (file != kOwnProgram || readlink(file, path.data(), path.size() - 1) < 0) {
    std::snprintf(path.data(), path.size(), "%s", file);
  }
  return path;
}

const link_map* object_at(const void* address) {
  Dl_info info{};
  void* object = nullptr;
  if (dladdr1(address, &info, &object, RTLD_DL_LINKMAP) == 0) return nullptr;
  return static_cast<const link_map*>(object);
}

}  // namespace softwarp::loader
