#pragma once

#include <link.h>

#include <optional>
#include <string_view>

#include "loader/libraries.h"
#include "support/elf.h"

namespace softwarp::loader {

/// The ELF file of a loaded program or library, for the parts that are not loaded, such as .symtab.
class ObjectFile {
 public:
  /// A file that cannot be read, or is no longer the one that was loaded, seems empty.
  explicit ObjectFile(const link_map& object);
  ObjectFile(const ObjectFile&) = delete;
  ObjectFile& operator=(const ObjectFile&) = delete;
  ~ObjectFile();

  [[nodiscard]] bool has_section(std::string_view name) const;

  /// Where a table such as SHT_DYNSYM is loaded, from the object's base.
  [[nodiscard]] Elf64_Addr address_of_table(Elf64_Word type) const { return table(type).address; }
  /// The PROT_ flags with which such an address is loaded.
  [[nodiscard]] int protection(Elf64_Addr address) const;

  /// The bytes from a symbol of SHT_SYMTAB to the next one, or to the end of its section.
  [[nodiscard]] size_t distance_to_next_symbol(const Elf64_Sym& symbol) const;

  /// The thread-local storage of a library that uses the initial-exec model, or else 0.
  [[nodiscard]] size_t static_tls_bytes() const;

  /// The library whose soname it has, or null.
  [[nodiscard]] const Library* declared_library() const;

  /// The library that replaces all of this one, if it is NVIDIA's copy of one of Softwarp's.
  [[nodiscard]] const Library* replacement() const;

  /// A cheap filter: whether it imports both dlopen and mkfifo, as the static CUDA runtime does.
  [[nodiscard]] bool may_hold_runtime() const;

  /// The library that replaces a runtime linked into it. Null if it holds none, or is stripped,
  /// or if the runtime is from neither CUDA 12 nor 13.
  [[nodiscard]] const Library* static_runtime() const;

  /// Calls visit(name, symbol) for each symbol of the table SHT_SYMTAB or SHT_DYNSYM for which
  /// wanted(symbol) holds. Names that are not wanted are never paged in.
  template <class Filter, class Visitor>
  void for_each_symbol(Elf64_Word table_type, Filter wanted, Visitor visit) const {
    const Table symbols = table(table_type);
    for (size_t index = 0; index < symbols.entries.size() / sizeof(Elf64_Sym); ++index) {
      const auto symbol = ElfFile::element<Elf64_Sym>(symbols.entries, index);
      if (wanted(symbol)) visit(ElfFile::string(symbols.strings, symbol.st_name), symbol);
    }
  }

 private:
  struct Table {
    ElfFile::Bytes entries;
    ElfFile::Bytes strings;
    Elf64_Addr address = 0;
  };

  [[nodiscard]] Table table(Elf64_Word type) const;

  template <class Visitor>
  void for_each_segment(Elf64_Word type, Visitor visit) const {
    if (!elf_) return;
    const Elf64_Ehdr& header = elf_->header();
    const auto segments = elf_->range(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
    for (size_t index = 0; segments && index < header.e_phnum; ++index) {
      const auto segment = ElfFile::element<Elf64_Phdr>(*segments, index);
      if (segment.p_type == type) visit(segment);
    }
  }

  /// Calls visit(value, string table) for each entry of the dynamic section with this tag.
  template <class Visitor>
  void for_each_dynamic_entry(Elf64_Sxword tag, Visitor visit) const {
    const Table dynamic = table(SHT_DYNAMIC);
    for (size_t index = 0; index < dynamic.entries.size() / sizeof(Elf64_Dyn); ++index) {
      const auto entry = ElfFile::element<Elf64_Dyn>(dynamic.entries, index);
      if (entry.d_tag == tag) visit(entry.d_un.d_val, dynamic.strings);
    }
  }

  template <class Visitor>
  void for_each_dynamic_name(Elf64_Sxword tag, Visitor visit) const {
    for_each_dynamic_entry(tag, [&](uint64_t offset, ElfFile::Bytes strings) {
      visit(ElfFile::string(strings, offset));
    });
  }

  void* mapping_ = nullptr;
  size_t size_ = 0;
  std::optional<ElfFile> elf_;
};

inline bool is_defined_function(const Elf64_Sym& symbol) {
  return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
}

/// The path of a loaded object, for messages and for opening it.
Path path_of(const link_map& object);

/// The loaded object that holds `address`, or null.
const link_map* object_at(const void* address);

}  // namespace softwarp::loader
