#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/elf.h"

namespace softwarp::ptx {

/// The source lines of a cubin's copy of its PTX, from which ptxas has removed the .loc directives.
///
/// The cubin has two DWARF line tables, which give each address a line of the source and a line of
/// the PTX. They are joined by address; the machine code itself is not read. libdw reads neither
/// the second section nor a cubin's relocations.
class LineTable {
 public:
  /// Damaged tables give fewer lines, and no error.
  explicit LineTable(const ElfFile& cubin);

  [[nodiscard]] bool empty() const { return functions_.empty(); }
  /// "a.cuh:3, inlined at b.cu:20" for a line of PTX that is part of the function's code, or "".
  [[nodiscard]] std::string find(std::string_view function, uint32_t ptx_line) const;

  struct Row {
    uint32_t symbol;
    uint64_t address;
    uint32_t file;
    uint32_t line;
    uint32_t caller;  ///< One past the index of the row at which it is inlined, or 0.
  };
  struct Program {
    std::vector<std::string> files;
    std::vector<Row> rows;
  };

 private:
  Program source_;
  /// By symbol and line of the PTX: an index into the source's rows.
  std::map<std::string, std::map<uint32_t, uint32_t>, std::less<>> functions_;
};

}  // namespace softwarp::ptx
