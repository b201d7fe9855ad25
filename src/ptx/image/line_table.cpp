#include "ptx/image/line_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ptx/image/bytes.h"
#include "support/file_name.h"

// DWARF 2, "Line Number Information", which is the version that ptxas writes.

namespace softwarp::ptx {
namespace {

using Row = LineTable::Row;

enum Opcode : uint8_t {
  kExtended = 0,
  kCopy = 1,
  kAdvanceAddress = 2,
  kAdvanceLine = 3,
  kSetFile = 4,
  kAddConstant = 8,
  kAdvanceFixed = 9,
};
enum ExtendedOpcode : uint8_t { kEndSequence = 1, kSetAddress = 2, kInlinedCall = 0x90 };

constexpr int kMaxCallers = 16;

/// Past its end it reads zeros.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : bytes_(bytes) {}

  [[nodiscard]] size_t position() const { return position_; }
  [[nodiscard]] bool is_before(size_t end) const {
    return position_ < std::min(end, bytes_.size());
  }
  void move_to(size_t position) { position_ = std::max(position_, position); }

  uint64_t fixed(size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; ++i, ++position_) {
      if (position_ < bytes_.size()) value |= std::to_integer<uint64_t>(bytes_[position_]) << 8 * i;
    }
    return value;
  }
  uint64_t leb128(bool is_signed = false) {
    uint64_t value = 0;
    uint64_t byte = 0x80;
    int shift = 0;
    for (; (byte & 0x80) != 0 && shift < 64; shift += 7)
      value |= ((byte = fixed(1)) & 0x7f) << shift;
    return is_signed && (byte & 0x40) != 0 && shift < 64 ? value | ~uint64_t{0} << shift : value;
  }
  std::string_view string() {
    const std::string_view text = ElfFile::string(bytes_, position_);
    position_ += text.size() + 1;
    return text;
  }

 private:
  Bytes bytes_;
  size_t position_ = 0;
};

/// The index of the section, or one past the last.
size_t find_section(const ElfFile& file, std::string_view name) {
  size_t index = 0;
  while (index < file.section_count() && file.name(file.section(index)) != name) ++index;
  return index;
}

Bytes contents_of(const ElfFile& file, size_t index) {
  return file.contents(file.section(index)).value_or(Bytes());
}

using Relocations = std::map<uint64_t, Elf64_Rela>;

Relocations read_relocations(const ElfFile& file, std::string_view section) {
  Relocations found;
  const Bytes plain = contents_of(file, find_section(file, fmt::format(".rel{}", section)));
  for (size_t i = 0; i < plain.size() / sizeof(Elf64_Rel); ++i) {
    const auto entry = ElfFile::element<Elf64_Rel>(plain, i);
    found[entry.r_offset] = {entry.r_offset, entry.r_info, 0};
  }
  const Bytes with_addends = contents_of(file, find_section(file, fmt::format(".rela{}", section)));
  for (size_t i = 0; i < with_addends.size() / sizeof(Elf64_Rela); ++i) {
    const auto entry = ElfFile::element<Elf64_Rela>(with_addends, i);
    found[entry.r_offset] = entry;
  }
  return found;
}

/// Reads one unit's header and runs its program.
void read_unit(Cursor& in, const Relocations& relocations, LineTable::Program& program) {
  const uint64_t length = in.fixed(4);
  const size_t end = in.position() + length;
  const uint64_t version = in.fixed(2);
  const uint64_t header_length = in.fixed(4);
  const size_t start = in.position() + header_length;
  const uint64_t address_unit = in.fixed(1);
  in.fixed(1);
  const auto line_base = static_cast<int8_t>(in.fixed(1));
  const uint64_t line_range = in.fixed(1);
  const uint64_t first_special = in.fixed(1);
  if (version > 3 || line_range == 0) return in.move_to(end);
  std::vector<uint64_t> operand_counts{0};
  while (operand_counts.size() < first_special) operand_counts.push_back(in.fixed(1));
  while (!in.string().empty()) {  // The folders.
  }
  const auto first_file = static_cast<uint32_t>(program.files.size());
  for (std::string_view path = in.string(); !path.empty(); path = in.string()) {
    program.files.emplace_back(file_name(path));
    for (int i = 0; i < 3; ++i) in.leb128();
  }
  in.move_to(start);

  const Row fresh{0, 0, first_file, 1, 0};
  size_t first_row = program.rows.size();
  for (Row row = fresh; in.is_before(end);) {
    const uint64_t opcode = in.fixed(1);
    if (opcode >= first_special) {
      row.address += (opcode - first_special) / line_range * address_unit;
      row.line += line_base + (opcode - first_special) % line_range;
      program.rows.push_back(row);
      continue;
    }
    switch (opcode) {
      case kCopy: program.rows.push_back(row); break;
      case kAdvanceAddress: row.address += in.leb128() * address_unit; break;
      case kAdvanceLine: row.line += in.leb128(true); break;
      case kSetFile: row.file = first_file + in.leb128() - 1; break;
      case kAddConstant: row.address += (255 - first_special) / line_range * address_unit; break;
      case kAdvanceFixed: row.address += in.fixed(2); break;
      case kExtended: {
        const uint64_t size = std::min<uint64_t>(in.leb128(), length);
        const size_t next = in.position() + size;
        const uint64_t extended = in.fixed(1);
        if (extended == kEndSequence) {
          row = fresh;
          first_row = program.rows.size();
        } else if (extended == kSetAddress) {
          const auto found = relocations.find(in.position());
          const Elf64_Rela relocation = found != relocations.end() ? found->second : Elf64_Rela{};
          row.symbol = ELF64_R_SYM(relocation.r_info);
          row.address = in.fixed(8) + relocation.r_addend;
        } else if (extended == kInlinedCall) {  // NVIDIA's. It counts the sequence's rows from 1.
          const uint64_t caller = in.leb128();
          row.caller = caller != 0 ? first_row + caller : 0;
        }
        in.move_to(next);
        break;
      }
      default:
        for (uint64_t i = 0; i < operand_counts[opcode]; ++i) in.leb128();
    }
  }
}

LineTable::Program read_program(const ElfFile& file, std::string_view section) {
  const Bytes bytes = contents_of(file, find_section(file, section));
  const Relocations relocations = read_relocations(file, section);
  LineTable::Program program;
  for (Cursor in(bytes); in.is_before(bytes.size());) read_unit(in, relocations, program);
  return program;
}

}  // namespace

LineTable::LineTable(const ElfFile& cubin) : source_(read_program(cubin, ".debug_line")) {
  if (source_.files.empty()) return;
  std::map<std::pair<uint32_t, uint64_t>, uint32_t> by_address;
  for (uint32_t i = 0; i < source_.rows.size(); ++i)
    by_address[{source_.rows[i].symbol, source_.rows[i].address}] = i;

  const size_t table = find_section(cubin, ".symtab");
  const Bytes symbols = contents_of(cubin, table);
  const Bytes names = contents_of(cubin, cubin.section(table).sh_link);
  std::map<uint32_t, std::map<uint32_t, uint32_t>> by_symbol;
  const std::vector<Row> rows = read_program(cubin, ".nv_debug_line_sass").rows;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    // Of several rows at one address, the last is the instruction's.
    if (i + 1 < rows.size() && rows[i + 1].symbol == row.symbol &&
        rows[i + 1].address == row.address)
      continue;
    const auto after = by_address.upper_bound({row.symbol, row.address});
    if (after != by_address.begin() && std::prev(after)->first.first == row.symbol)
      by_symbol[row.symbol].try_emplace(row.line, std::prev(after)->second);
  }
  for (auto& [symbol, lines] : by_symbol) {
    if (symbol >= symbols.size() / sizeof(Elf64_Sym)) continue;
    const std::string_view name =
        ElfFile::string(names, ElfFile::element<Elf64_Sym>(symbols, symbol).st_name);
    functions_.emplace(name, std::move(lines));
  }
}

std::string LineTable::find(std::string_view function, uint32_t ptx_line) const {
  const auto lines = functions_.find(function);
  if (lines == functions_.end()) return {};
  const auto found = lines->second.find(ptx_line);
  if (found == lines->second.end()) return {};
  std::string text;
  size_t next = size_t{found->second} + 1;
  for (int i = 0; i < kMaxCallers && next != 0 && next <= source_.rows.size(); ++i) {
    const Row& row = source_.rows[next - 1];
    if (row.file >= source_.files.size() || row.line == 0) break;
    text += fmt::format("{}{}:{}", text.empty() ? "" : ", inlined at ", source_.files[row.file],
                        row.line);
    next = row.caller;
  }
  return text;
}

}  // namespace softwarp::ptx
