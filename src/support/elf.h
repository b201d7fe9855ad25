#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

namespace softwarp {

/// A bounds-checked view of a 64-bit little-endian ELF file. It neither throws nor allocates,
/// because the loader uses it where there is no C++ runtime.
class ElfFile {
 public:
  using Bytes = std::span<const std::byte>;

  /// Nothing, unless the header and the section table lie within `bytes`.
  static std::optional<ElfFile> open(Bytes bytes) {
    ElfFile file(bytes);
    if (bytes.size() < sizeof(Elf64_Ehdr)) return std::nullopt;
    const Elf64_Ehdr& header = file.header_ = element<Elf64_Ehdr>(bytes, 0);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
      return std::nullopt;
    }
    if (header.e_shoff == 0) return file;

    auto table = file.range(header.e_shoff, sizeof(Elf64_Shdr));
    if (!table || header.e_shentsize != sizeof(Elf64_Shdr)) return std::nullopt;
    // Numbers too large for the header are kept in the first section's entry.
    const auto first = element<Elf64_Shdr>(*table, 0);
    const uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size;
    if (count > bytes.size() / sizeof(Elf64_Shdr)) return std::nullopt;
    table = file.range(header.e_shoff, count * sizeof(Elf64_Shdr));
    if (!table) return std::nullopt;
    file.table_ = *table;
    file.names_ = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
    return file;
  }

  /// Element `index` of an array of T, which need not be aligned.
  template <class T>
  static T element(Bytes array, size_t index) {
    T value;
    std::memcpy(&value, array.data() + index * sizeof(T), sizeof(T));
    return value;
  }

  /// The string at `offset` of a string table, with a NUL after it. Empty if there is none.
  static std::string_view string(Bytes table, uint64_t offset) {
    if (offset >= table.size()) return {};
    const auto* start = reinterpret_cast<const char*>(table.data() + offset);
    const size_t length = strnlen(start, table.size() - offset);
    return length < table.size() - offset ? std::string_view(start, length) : std::string_view();
  }

  [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
  [[nodiscard]] size_t section_count() const { return table_.size() / sizeof(Elf64_Shdr); }

  /// An empty section for an index past the last.
  [[nodiscard]] Elf64_Shdr section(size_t index) const {
    return index < section_count() ? element<Elf64_Shdr>(table_, index) : Elf64_Shdr{};
  }

  [[nodiscard]] std::string_view name(const Elf64_Shdr& entry) const {
    return string(contents(section(names_)).value_or(Bytes()), entry.sh_name);
  }

  /// Nothing, if the section reaches past the end of the file.
  [[nodiscard]] std::optional<Bytes> contents(const Elf64_Shdr& entry) const {
    return entry.sh_type == SHT_NOBITS ? Bytes() : range(entry.sh_offset, entry.sh_size);
  }

  [[nodiscard]] std::optional<Bytes> range(uint64_t offset, uint64_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) return std::nullopt;
    return bytes_.subspan(offset, size);
  }

 private:
  explicit ElfFile(Bytes bytes) : bytes_(bytes) {}

  Bytes bytes_;
  Bytes table_;
  Elf64_Ehdr header_{};
  size_t names_ = 0;
};

}  // namespace softwarp
