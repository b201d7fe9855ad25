#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "ptx/legality/requirement.h"
#include "ptx/lower/function_lowering.h"
#include "ptx/syntax/body.h"

namespace softwarp::ptx {

/// One instruction while it is lowered. A rule takes the modifiers that it understands, then reads
/// and writes operands. Whatever it leaves gets the instruction refused, so nothing is ignored.
class Instruction {
 public:
  Instruction(FunctionLowering& owner, const Statement& statement);

  [[nodiscard]] std::string_view mnemonic() const { return statement_.name; }
  [[nodiscard]] Position position() const { return statement_.position; }

  // Modifiers. To take one is to consume it. `choices` is a list with spaces between.
  [[nodiscard]] bool has(std::string_view modifier) const;
  /// Takes one of the list if present, and says whether it did.
  bool take(std::string_view modifier);
  /// Takes and returns the first that is present, or returns "".
  std::string_view take_any(std::string_view choices);
  /// The same, but refuses the instruction if none is present.
  std::string_view take_one(std::string_view choices);
  void take_all(std::string_view choices);
  /// The next type, which must be one of `choices`.
  Type take_type(std::string_view choices);
  [[nodiscard]] std::optional<Type> last_type() const;
  /// .rn, .rz, .rm or .rp.
  std::optional<ir::Rounding> take_rounding();
  /// .ftz, which the sm_1x targets imply for f32.
  bool take_flush();
  /// 1, or the length from .v2, .v4 or .v8.
  size_t take_vector();
  /// Generic if there is none.
  ir::Space take_space();

  // Operands. Integers under 32 bits are read extended, except by read_bits; in a register their
  // upper bits mean nothing.
  [[nodiscard]] size_t operand_count() const { return statement_.operands.size(); }
  const Operand& operand(size_t index);
  /// Whether an operand is a predicate register.
  bool is_predicate(size_t index);
  ir::Term read(size_t index, Type type) { return read(operand(index), type); }
  ir::Term read(const Operand& source, Type type);
  ir::Term read_bits(const Operand& source, Type type);
  /// The elements of "{a, b}", of a vector register, or of a lone scalar; b128 gives two.
  std::vector<ir::Term> read_vector(size_t index, Type type, size_t length);
  /// How many components an operand has, if it is a whole vector register, and else 1.
  uint32_t components(const Operand& name);
  uint64_t read_constant(size_t index);
  Address read_address(size_t index, ir::Space space);
  /// A 32-bit address with its upper bits kept, as in shared::cluster.
  ir::Term read_cluster_address(size_t index);

  /// Writes take effect when the rule has finished. A wider register gets the value extended.
  void write(size_t index, Type type, ir::Term value) { write(operand(index), type, value); }
  void write(const Operand& target, Type type, ir::Term value);
  void write_vector(size_t index, Type type, const std::vector<ir::Term>& values) {
    write_vector(operand(index), type, values);
  }
  void write_vector(const Operand& target, Type type, const std::vector<ir::Term>& values);
  /// For "d" or "d|p".
  void write_pair(size_t index, Type type, ir::Term value, ir::Term predicate);

  /// Says that the one register that is written will hold this product.
  void note_product(HalfFmaContraction::Product product) { product_ = std::move(product); }

  /// Checks that all was used, and makes the writes.
  void finish();

  /// For a feature that only the operands show, which the table of instructions cannot see.
  void require(const Requirement& requirement, std::string_view feature) const;
  /// Throws Error(NotSupported), naming the instruction.
  [[noreturn]] void refuse() const;
  /// Throws Error(InvalidPtx). If modifiers remain untaken it refuses instead, since one of them
  /// may make the form valid.
  [[noreturn]] void reject(Position where, std::string_view cause) const;

  FunctionLowering& function;
  ir::Builder& builder;

 private:
  /// The registers that an operand names, or none.
  std::vector<ir::Value> registers_of(const Operand& name);
  /// Rejects an operand that ptxas does not take for a `type`.
  void check_type(const Operand& operand, Type type);
  /// The same for the address of an access to `space`, and the variable that it names, if any.
  void check_address(const Operand& address, ir::Space space,
                     const std::optional<Address>& variable);
  [[nodiscard]] bool is_whole_operand(const Operand& operand) const;
  [[noreturn]] void reject_unknown_name(const Operand& name);
  Address read_raw_address(size_t index, ir::Space space);
  ir::Term read_name(const Operand& source, Type type);
  void write_register(ir::Value target, Position where, Type type, ir::Term value);

  const Statement& statement_;
  std::vector<std::string_view> modifiers_;
  size_t operands_used_ = 0;
  std::vector<std::pair<ir::Value, ir::Term>> writes_;
  std::optional<HalfFmaContraction::Product> product_;
};

/// Whether `word` is in a list with spaces between.
bool is_among(std::string_view word, std::string_view choices);

}  // namespace softwarp::ptx
